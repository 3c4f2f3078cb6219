"""Compares minfer's com.microsoft operators with ONNX Runtime's, on seeded models of one node.

Each operator's attributes, optional inputs and optional outputs are drawn at random. A draw that
ONNX Runtime refuses is counted, and minfer must not crash on it. On any other, every output must
agree. The exit status is 1 if one does not, or if ONNX Runtime refuses all draws of an operator.
"""

import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np

from arguments import new_parser, positive
from compare import output_error
from contrib_cases import attention, others, quantized
from contrib_cases.case import Case, Draw, Generator
from engine import Array, Feeds, Setup, load_engine

GENERATORS: dict[str, Generator] = attention.ALL | quantized.ALL | others.ALL
CRASH = "the process died"


def infer(setup: Setup, feeds: Feeds) -> list[Array] | str:
    """The outputs, or the reason for which there are none."""
    try:
        engine = load_engine(setup)
        engine.open(feeds)
        engine.bind(feeds)
        engine.run()
        return engine.outputs()
    except Exception as error:  # each runtime has classes of its own
        return str(error).strip()


class Isolated:
    """Runs models in another process, and starts a new one after a crash."""

    def __init__(self) -> None:
        self.pool = ProcessPoolExecutor(1)

    def infer(self, setup: Setup, feeds: Feeds) -> list[Array] | str:
        try:
            return self.pool.submit(infer, setup, feeds).result()
        except BrokenProcessPool:
            self.pool = ProcessPoolExecutor(1)
            return CRASH


def difference(case: Case, ours: list[Array] | str, theirs: list[Array] | str) -> str | None:
    if isinstance(ours, str) or isinstance(theirs, str):
        return str(ours)
    for index, got, wanted in zip(case.outputs, ours, theirs, strict=True):
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"output {index} is {got.dtype} {got.shape}, not {wanted.dtype} {wanted.shape}"
        if index in case.specified:
            kept = np.broadcast_to(case.specified[index], got.shape)
            got, wanted = got[kept], wanted[kept]
        if case.steps and got.dtype.itemsize == 1:
            error, allowed = np.abs(got.astype(int) - wanted).max(initial=0), float(case.steps)
        else:
            error, allowed = output_error(got, wanted), case.tolerance
        if error > allowed:
            return f"output {index} differs by {error:.1e}"
    return None


def main() -> int:
    parser = new_parser(__doc__)
    parser.add_argument("operators", nargs="*", help="default: all of " + ", ".join(GENERATORS))
    parser.add_argument("--draws", type=positive, default=100, help="default: %(default)s")
    parser.add_argument("--isa", help="default: the best that this machine has")
    parser.add_argument("--refusals", action="store_true", help="print ONNX Runtime's reasons")
    args = parser.parse_args()
    minfer, peer, passed = Isolated(), Isolated(), True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        for name in args.operators or GENERATORS:
            agreed, refusals = 0, Counter[str]()
            for seed in range(args.draws):
                case = GENERATORS[name](Draw(seed))
                feeds = case.save(name, path)
                theirs = peer.infer(Setup("onnxruntime", path), feeds)
                ours = minfer.infer(Setup("minfer", path, 2, args.isa, args.library), feeds)
                if isinstance(theirs, str) and ours != CRASH:
                    refusals[theirs[-160:]] += 1
                    continue
                fault = difference(case, ours, theirs)
                agreed += fault is None
                if fault:
                    print(f"FAIL {name} {seed}: {fault}: {case}")
            failed = args.draws - agreed - refusals.total()
            print(
                f"{name}: {agreed} agree, {failed} differ, {refusals.total()} refused by the peer"
            )
            for reason, count in refusals.most_common() if args.refusals else []:
                print(f"    {count} x {reason}")
            passed &= agreed > 0 and failed == 0
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
