"""Races minfer's f32 matrix product against oneDNN, OpenBLAS, libxsmm and ONNX Runtime.

    cmake -S tools/bench/kernels -B build/race -DCMAKE_PREFIX_PATH=PEERS && cmake --build build/race
    tools/bench/kernels/race_kernels.py build/race --threads 1

Each library lives in one process, which is stopped while another is timed. They take turns in
rotating order. A ratio is the median over the rounds of a peer's time over minfer's, against the
peer that comes out best on that shape. B changes, so nobody packs it outside the timing.
"""

import argparse
import math
import os
import signal
import statistics
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

PEERS = ["onednn", "openblas", "libxsmm", "onnxruntime"]


class Worker:
    def __init__(self, name: str, folder: Path, threads: int) -> None:
        self.name = name
        script = Path(__file__).with_name(f"{name}_worker.py")
        command = [sys.executable, str(script)] if script.exists() else [str(folder / name)]
        # A forced core type would keep OpenBLAS from its best kernels.
        settings = {key: value for key, value in os.environ.items() if "OPENBLAS" not in key}
        settings["OMP_NUM_THREADS"] = str(threads)
        settings["OPENBLAS_NUM_THREADS"] = str(threads if name == "openblas" else 1)
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [*command, str(threads)], stdin=pipe, stdout=pipe, text=True, env=settings
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def ask(self, request: str) -> str:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(request, file=self.process.stdin, flush=True)
        reply: str = self.process.stdout.readline().strip()
        if not reply:
            sys.exit(f"{self.name} ended on '{request}'")
        self.process.send_signal(signal.SIGSTOP)
        return reply


@dataclass
class Result:
    gflops: dict[str, float]
    best_peer: str
    ratio: float
    share_of_peak: float


def race(workers: list[Worker], sizes: str, transposed: bool, args: argparse.Namespace) -> Result:
    minfer = workers[0]
    order = [worker for worker in workers if worker.ask(f"open {sizes} {transposed:d}") == "ok"]
    if minfer not in order or len(order) < 2:
        sys.exit(f"no race on {sizes}: only {[worker.name for worker in order]} can run it")
    flops = 2 * math.prod(map(int, sizes.split()))
    rates = defaultdict(list)
    peaks = []
    for _ in range(args.rounds):
        for worker in order:
            rates[worker.name].append(flops / float(worker.ask(f"time {args.turn / 1000}")))
            if worker is minfer:
                peaks.append(float(worker.ask("peak")))
        order = order[1:] + order[:1]
    for worker in order:
        if (reply := worker.ask("verify")) != "ok":
            sys.exit(f"{worker.name} on {sizes}: {reply}")

    def ratio_to(others: list[float]) -> float:
        return statistics.median(a / b for a, b in zip(rates["minfer"], others, strict=True))

    ratio, best_peer = min((ratio_to(rates[name]), name) for name in rates if name != "minfer")
    gflops = {name: statistics.median(rate) / 1e9 for name, rate in rates.items()}
    return Result(gflops, best_peer, ratio, ratio_to(peaks))


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("workers", type=Path, help="the folder that the workers were built in")
    add("--threads", type=int, default=1)
    add("--rounds", type=int, default=21)
    add("--turn", type=float, default=60, help="milliseconds for a library in a round")
    add("--peers", nargs="+", choices=PEERS, default=PEERS)
    add("--families", nargs="+", help="default: all")
    add("--forms", nargs="+", choices=["plain", "transposed"], default=["plain", "transposed"])
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    names = ["minfer", *args.peers]
    ratios = defaultdict(list)
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(name, args.workers, args.threads)) for name in names]
        for worker in workers:
            print(f"{worker.name}: {worker.ask('version')}")
        print_header("Batch, M, K, N", "Form", *names, "Best peer", "Ratio", "Of peak")
        for shape in workers[0].ask("shapes").rstrip(",").split(","):
            family, sizes = shape.split(":")
            for form in args.forms if family in (args.families or [family]) else []:
                result = race(workers, sizes, form == "transposed", args)
                ratios[f"{family}, {form}"].append(result.ratio)
                rates = (f"{result.gflops.get(name, math.nan):.1f}" for name in names)
                verdict = result.best_peer, f"{result.ratio:.2f}", f"{result.share_of_peak:.0%}"
                print_row(sizes, form, *rates, *verdict)
    print_header("Family", "Geometric mean", "Worst")
    everything = [ratio for family in ratios.values() for ratio in family]
    for family, values in [*ratios.items(), ("all", everything)]:
        print_row(family, f"{statistics.geometric_mean(values):.2f}", f"{min(values):.2f}")


if __name__ == "__main__":
    main()
