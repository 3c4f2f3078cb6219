"""Default threads on a busy machine, against one thread and against ONNX Runtime's default.

    python tools/bench/busy.py MODEL...

Each load is a few processes that spin. Under it the engines take turns, each running the model back
to back for some seconds. Nothing is picked as a best run: the rate is over all of the time.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from arguments import existing, new_parser, positive
from engine import Setup
from inputs import find_models, make_feeds
from worker import Host, Worker

DEFAULT_THREADS = 0

# The number of spinners, and whether they are all pinned to one CPU.
LOADS = {
    "idle": (0, False),
    "two spinners on one core": (2, True),
    "four spinners": (4, False),
    "one spinner": (1, False),
}

# A spinner ends when its parent does.
SPINNER = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**6))"


@contextmanager
def spinners(count: int, pinned: bool) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", SPINNER]) for _ in range(count)]
    try:
        for process in processes if pinned else []:
            os.sched_setaffinity(process.pid, {max(os.sched_getaffinity(0))})
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def race(model: Path, library: Path, loads: list[str], rounds: int, seconds: float) -> None:
    setups = [
        Setup("minfer", model, DEFAULT_THREADS, library=library),
        Setup("minfer", model, 1, library=library),
        Setup("onnxruntime", model, DEFAULT_THREADS),
    ]
    feeds = make_feeds(model)[0]
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker()) for _ in setups]
        for worker, setup in zip(workers, setups, strict=True):
            worker.call(Host.open, setup, feeds)
            worker.call(Host.infer, feeds)
        for load in loads:
            times: list[list[float]] = [[] for _ in workers]
            with spinners(*LOADS[load]):
                for turn in range(rounds * len(workers)):
                    index = (turn + turn // len(workers)) % len(workers)
                    times[index] += workers[index].call(Host.run_for, seconds)
            rates = [len(runs) / sum(runs) for runs in times]
            cells = [f"{rate:,.0f}" for rate in rates]
            cells += [f"{rates[0] / rate:.2f}x" for rate in rates[1:]]
            cells += [f"{1e3 * np.percentile(runs, 99):.3g}" for runs in times]
            print(f"| {model.stem} | {load} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("models", type=existing, nargs="+", help="ONNX files, or folders of them")
    parser.add_argument("--load", choices=LOADS, action="append", help="default: each in turn")
    parser.add_argument("--rounds", type=positive, default=3, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=2, help="of a turn; default: %(default)s")
    arguments = parser.parse_args()
    engines = ["default", "one thread", "ONNX Runtime"]
    titles = ["Model", "Load", *(f"{engine}, runs/s" for engine in engines)]
    titles += [f"Over {engine}" for engine in engines[1:]]
    titles += [f"{engine}, p99 ms" for engine in engines]
    print(f"| {' | '.join(titles)} |\n|{' --- |' * len(titles)}")
    for model in find_models(arguments.models):
        loads = arguments.load or list(LOADS)
        race(model, arguments.library, loads, arguments.rounds, arguments.seconds)


if __name__ == "__main__":
    main()
