"""Holds models on an OpenCL device against one CPU thread: their results, regions and speed."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from engine import Feeds
from inputs import find_models, make_feeds

# The largest difference that is allowed, as a share of the range of the CPU's output.
TOLERANCES = {"f32": 1e-3, "f16": 2e-2}


class Model:
    """Runs the command on one model and its inputs, which it keeps in a folder."""

    def __init__(self, minfer: Path, path: Path, feeds: Feeds, folder: Path) -> None:
        self.minfer, self.folder = minfer, folder
        self.operands = [str(path), "--threads", "1", "--json"]
        for index, (name, array) in enumerate(feeds.items()):
            np.save(folder / f"{index}.npy", array)
            self.operands += ["--input", f"{name}={folder / f'{index}.npy'}"]

    def call(self, command: str, *flags: str) -> Any:
        line = [str(self.minfer), command, *self.operands, *flags]
        return json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)

    def outputs(self, *flags: str) -> list[Any]:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        self.call("run", "--output", str(folder), *flags)
        return [np.load(path).astype(np.float64) for path in sorted(folder.iterdir())]

    def milliseconds(self, runs: int, *flags: str) -> float:
        return float(self.call("bench", "--runs", str(runs), *flags)["median_ms"])


def report(model: Model, name: str, args: argparse.Namespace) -> bool:
    expected, agrees = model.outputs(), True
    for precision, tolerance in TOLERANCES.items():
        flags = ["--device", args.device, "--precision", precision]
        pairs = zip(model.outputs(*flags), expected, strict=True)
        error = np.max([np.abs(got - want).max() / (np.ptp(want) or 1) for got, want in pairs])
        agrees &= bool(error <= tolerance)
        regions = model.call("info", *flags)["regions"]
        cells = [
            name,
            precision,
            f"{error:.1e}",
            sum(region["steps"] for region in regions if region["device"] == "cpu"),
            sum(region["uploads"] for region in regions),
            sum(region["downloads"] for region in regions),
        ]
        if args.rounds:
            times = [
                (model.milliseconds(args.runs, *flags), model.milliseconds(10))
                for _ in range(args.rounds)
            ]
            ratio = statistics.median(cpu / device for device, cpu in times)
            cells += [f"{statistics.median(device for device, _ in times):.2f}", f"{ratio:.1f}x"]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="files, or folders of them")
    parser.add_argument("--minfer", type=Path, required=True, help="the command")
    parser.add_argument("--device", default="opencl")
    parser.add_argument("--rounds", type=int, default=3, help="of timing; 0 only compares")
    parser.add_argument("--runs", type=int, default=100, help="on the device, in each round")
    args = parser.parse_args()

    columns = ["Model", "Type", "Error", "CPU steps", "Uploads", "Downloads"]
    columns += ["ms", "Over one CPU thread"] if args.rounds else []
    print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
    agree = True
    for path in find_models(args.models):
        with tempfile.TemporaryDirectory() as folder:
            model = Model(args.minfer, path, make_feeds(path)[0], Path(folder))
            agree &= report(model, path.stem, args)
    sys.exit(0 if agree else "Some results are too far from the CPU's.")


if __name__ == "__main__":
    main()
