"""Times minfer.exe under Wine against the Linux build, on one thread.

    wine.py MODELS --linux build/release/minfer --windows build/windows/minfer.exe

The two take turns at `minfer bench`. A ratio is the median over the rounds of Linux's fastest run
over Windows', so below 1 the Windows build is slower.
"""

import argparse
import json
import os
import statistics
import subprocess
from pathlib import Path

from arguments import existing, positive
from inputs import find_models, make_feeds


def fastest_run(program: list[str], model: Path, flags: list[str]) -> float:
    command = [*program, "bench", str(model), "--json", "--threads", "1", *flags]
    quiet = os.environ | {"WINEDEBUG": "-all"}
    result = subprocess.run(command, check=True, capture_output=True, env=quiet)
    return float(json.loads(result.stdout)["min_ms"])


def compare(model: Path, args: argparse.Namespace) -> float:
    flags = ["--runs", str(args.runs)]
    for name, array in make_feeds(model)[0].items():
        flags += ["--shape", f"{name}={'x'.join(map(str, array.shape))}"]
    linux, windows = [], []
    for _ in range(args.rounds):
        linux.append(fastest_run([str(args.linux.resolve())], model, flags))
        windows.append(fastest_run(["wine", str(args.windows)], model, flags))
    ratio = statistics.median(one / other for one, other in zip(linux, windows, strict=True))
    print(f"| {model.stem} | {min(linux):.2f} | {min(windows):.2f} | {ratio:.2f}x |", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", type=existing, nargs="+", help=".onnx files, or folders of them")
    add("--linux", type=existing, required=True)
    add("--windows", type=existing, required=True)
    add("--rounds", type=positive, default=3, help="default: 3")
    add("--runs", type=positive, default=5, help="in each round; default: 5")
    args = parser.parse_args()

    print("| Model | Linux, ms | Wine, ms | Ratio |\n| --- | ---: | ---: | ---: |")
    ratios = [compare(model, args) for model in find_models(args.models)]
    print(f"\nThe mean is {statistics.geometric_mean(ratios):.2f}x, the worst {min(ratios):.2f}x.")


if __name__ == "__main__":
    main()
