"""Races minfer against other runtimes, or against another build of itself. Linux only.

    race.py MODELS                                 against ONNX Runtime and OpenVINO
    race.py MODELS --peers ncnn mnn                against the small runtimes
    race.py MODELS --peers wasm wasm-relaxed       against its WebAssembly builds, in Node
    race.py MODELS --starts 3                      also time to first result, and peak memory
    race.py a.onnx --baseline old.so --rounds 7    before and after; the same file shows the noise
    race.py q.onnx --quantized --original a.onnx   also against minfer on the float model
    race.py MODELS --precision bf16                minfer and OpenVINO round; the others stay f32

A ratio is a rival's cost over minfer's, so above 1 minfer wins. Outputs are compared in the same
run. The exit status is 1 if minfer fails or differs, or if no rival finishes.
"""

import argparse
import json
import platform
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from arguments import existing, new_parser, positive
from convert import convert
from engine import KINDS, EngineError, Setup
from heat import Entry, run_heat
from inputs import find_models, make_feeds
from report import MAIN_PEERS, MEASURES, Heat, as_json, as_markdown


def cpu_info(field: str) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(field)), "")


def parse_arguments() -> argparse.Namespace:
    parser = new_parser(__doc__)
    add = parser.add_argument
    add("models", type=existing, nargs="+", help=".onnx files, or folders of them")
    add("--baseline", type=existing, help="a second libminfer.so to race")
    add(
        "--peers", nargs="+", choices=KINDS[1:], help="default: the first two; none with --baseline"
    )
    add("--threads", type=positive, nargs="+", default=[1, 2], help="default: 1 2")
    add("--rounds", type=positive, default=21, help="default: 21")
    add("--starts", type=positive, help="report start-up costs: the median of this many processes")
    add("--isa", choices=["avx2"], help="hold every engine to this, or leave it out")
    add("--quantized", action="store_true", help="the models are; see accuracy.py for their errors")
    add("--original", type=existing, help="the float model, for minfer to run in f32 as a rival")
    add("--precision", choices=["f32", "bf16"], default="f32", help="default: f32")
    add("--json", type=Path, metavar="FILE", help="also write every measurement to this file")
    args = parser.parse_args()

    args.models = find_models(args.models)
    if not args.models:
        parser.error("no .onnx file in the folders given")
    if args.peers is None:
        args.peers = [] if args.baseline else list(MAIN_PEERS)
    if args.isa and "avx512f" in cpu_info("flags").split():
        for peer in [peer for peer in args.peers if peer != "openvino"]:
            print(f"leaving out {peer}: it cannot be held to {args.isa}", file=sys.stderr)
            args.peers.remove(peer)
    return args


def race_model(model: Path, args: argparse.Namespace) -> list[Heat]:
    subject = Setup("minfer", model, isa=args.isa, library=args.library, precision=args.precision)
    setups = {"minfer": subject}
    if args.baseline:
        setups["baseline"] = replace(subject, library=args.baseline)
    if args.original:
        setups["original"] = replace(subject, model=args.original, precision="f32")
    rounded = args.quantized or args.precision != "f32"
    names = [*setups, *args.peers]
    feeds = make_feeds(model)[0]

    heats = []
    with tempfile.TemporaryDirectory() as folder:
        unconverted = {}
        for peer in dict.fromkeys(args.peers):
            try:
                converted = convert(peer, model, feeds, Path(folder))
                setups[peer] = replace(subject, kind=peer, model=converted)
            except EngineError as error:
                unconverted[peer] = Entry(failure=str(error))
        for threads in args.threads:
            threaded = {name: replace(setup, threads=threads) for name, setup in setups.items()}
            raced = run_heat(threaded, feeds, args.rounds, args.starts or 1, rounded)
            entries = unconverted | raced
            heats.append(Heat(model.stem, threads, {name: entries[name] for name in names}))
    return heats


def is_decided(heat: Heat) -> bool:
    subject, *rivals = heat.entries.values()
    return subject.failure is None and any(rival.failure is None for rival in rivals)


def main() -> int:
    args = parse_arguments()
    heats = []
    for number, model in enumerate(args.models, start=1):
        print(f"[{number}/{len(args.models)}] {model.stem}", file=sys.stderr)
        try:
            heats += race_model(model, args)
        except EngineError as error:
            print(f"{model}: {error}", file=sys.stderr)
            return 1

    machine = cpu_info("model name") or platform.machine()
    print(as_markdown(heats, machine, list(MEASURES) if args.starts else ["latency"]))
    if args.json:
        args.json.write_text(json.dumps(as_json(heats, machine), indent=1) + "\n")
    return 0 if all(map(is_decided, heats)) else 1


if __name__ == "__main__":
    sys.exit(main())
