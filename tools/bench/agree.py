"""Checks that minfer agrees with ONNX Runtime, on each instruction set that this machine has.

Every output must lie within 1e-3 of its largest magnitude (1e-2 for an fp16 model), and have the
same bits on one thread and on two. A model's input sizes all run on one session, and then the
first again. The exit status is 1 if anything fails.
"""

import platform
import sys
from dataclasses import replace
from pathlib import Path

from arguments import existing, new_parser
from compare import output_error, same_bits, tolerance
from engine import Array, EngineError, Feeds, Setup
from inputs import find_models, make_feeds
from worker import Host, Worker

ISAS = {"x86_64": ["generic", "avx2", "avx512"], "aarch64": ["generic", "neon"]}

Results = list[list[Array]]


class Disagreement(Exception):
    pass


def run_cases(setup: Setup, cases: list[Feeds]) -> Results | None:
    """Each case's outputs, or None if the machine lacks the instruction set."""
    with Worker() as worker:
        if worker.call(Host.open, setup, cases[0]).get("isa") != setup.isa:
            return None
        return [worker.call(Host.infer, feeds) for feeds in cases]


def check_values(cases: list[Feeds], actual: Results, expected: Results) -> float:
    """Gives the largest error, if that is within the tolerance."""
    worst = 0.0
    for number, (feeds, ours, theirs) in enumerate(zip(cases, actual, expected, strict=True)):
        if len(ours) != len(theirs):
            raise Disagreement(f"{len(ours)} outputs, not {len(theirs)}")
        for index, (got, wanted) in enumerate(zip(ours, theirs, strict=True)):
            place = f"case {number}, output {index}"
            if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
                forms = f"{got.dtype} {got.shape}, not {wanted.dtype} {wanted.shape}"
                raise Disagreement(f"{place} is {forms}")
            error = output_error(got, wanted)
            if error > tolerance(feeds, theirs):
                raise Disagreement(f"{place} differs by {error:.1e}")
            worst = max(worst, error)
    return worst


def check_isa(setup: Setup, cases: list[Feeds], expected: Results) -> float | None:
    single = run_cases(setup, cases)
    if single is None:
        return None
    worst = check_values(cases, single, expected)
    if not same_bits(single[0], single[-1]):
        raise Disagreement("the first case gives other bits when it runs again")
    double = run_cases(replace(setup, threads=2), cases)
    if double is None or not all(map(same_bits, single, double)):
        raise Disagreement("one thread and two give different bits")
    return worst


def check_model(model: Path, library: Path, isas: list[str]) -> bool:
    """Prints a line for each instruction set. Passes if one was checked and none failed."""
    try:
        cases = make_feeds(model)
        cases.append(cases[0])
        expected = run_cases(Setup("onnxruntime", model), cases)
    except EngineError as error:
        print(f"FAIL {model.stem}: no reference: {error}", flush=True)
        return False
    assert expected is not None

    verdicts = []
    for isa in isas:
        try:
            worst = check_isa(Setup("minfer", model, isa=isa, library=library), cases, expected)
        except (EngineError, Disagreement) as error:
            print(f"FAIL {model.stem} on {isa}: {error}", flush=True)
            verdicts.append(False)
            continue
        if worst is None:
            print(f"skip {model.stem} on {isa}: not on this machine", flush=True)
        else:
            print(f"ok   {model.stem} on {isa}: error {worst:.1e}", flush=True)
            verdicts.append(True)
    return bool(verdicts) and all(verdicts)


def main() -> int:
    isas = ISAS.get(platform.machine(), ["generic"])
    parser = new_parser(__doc__)
    parser.add_argument("models", type=existing, nargs="+", help=".onnx files, or folders of them")
    parser.add_argument("--isa", nargs="+", choices=isas, default=isas, help="default: all")
    args = parser.parse_args()
    verdicts = [check_model(model, args.library, args.isa) for model in find_models(args.models)]
    print(f"{verdicts.count(True)} passed, {verdicts.count(False)} failed")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
