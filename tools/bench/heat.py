"""One heat of a race: several engines on one model at one thread count.

Each engine lives in a warmed process that is stopped while another is timed. They take short
turns in rotating order, so that all meet the same noise, and a ratio is taken within each round.
"""

import statistics
from contextlib import ExitStack
from dataclasses import dataclass, field

from compare import tolerance, worst_error
from engine import EngineError, Feeds, Setup
from worker import Host, Worker

TURN_SECONDS = 0.06
# A peer with rough exponentials stays in the race; only a mistaken conversion drops out.
PEER_TOLERANCE = 2e-2
# One rounding that falls the other way spreads through a quantised model, and without VNNI the
# peers' 8-bit products saturate. So their race only catches what is grossly wrong.
QUANTIZED_TOLERANCE = 0.3


@dataclass
class Entry:
    """One engine's results. With a `failure`, its times count for nothing."""

    failure: str | None = None
    about: dict[str, str] = field(default_factory=dict)
    error: float | None = None
    round_seconds: list[float] = field(default_factory=list)
    first_result_seconds: float = 0.0
    peak_bytes: float = 0.0


def start(entry: Entry, setup: Setup, feeds: Feeds, starts: int, stack: ExitStack) -> Worker:
    """Opens the model in this many fresh processes, and keeps the last of them for the race."""
    costs = []
    for _ in range(starts - 1):
        with Worker() as worker:
            costs.append(worker.call(Host.start, setup, feeds))
    worker = stack.enter_context(Worker())
    costs.append(worker.call(Host.start, setup, feeds))
    entry.first_result_seconds = statistics.median(seconds for seconds, _ in costs)
    entry.peak_bytes = statistics.median(peak for _, peak in costs)
    entry.about = worker.call(Host.describe)
    worker.call(Host.fastest_run, TURN_SECONDS)
    return worker


def check_outputs(
    entries: dict[str, Entry], workers: dict[str, Worker], feeds: Feeds, quantized: bool
) -> None:
    """Compares what the last timed runs computed with the most trusted engine's outputs."""
    # The original is another model. accuracy.py measures the distance from it.
    running = [name for name in workers if entries[name].failure is None and name != "original"]
    trusted = [name for name in ("onnxruntime", "openvino", "baseline") if name in running]
    if not running:
        return
    judge = (trusted or running)[0]
    expected = workers[judge].call(Host.outputs)
    for name in running:
        if name != judge:
            error = entries[name].error = worst_error(workers[name].call(Host.outputs), expected)
            ours = name in ("minfer", "baseline", "wasm", "wasm-relaxed")
            limit = tolerance(feeds, expected) if ours else PEER_TOLERANCE
            if error > (QUANTIZED_TOLERANCE if quantized else limit):
                entries[name].failure = f"differs from {judge} by {error:.1e}"


def run_heat(
    setups: dict[str, Setup], feeds: Feeds, rounds: int, starts: int, quantized: bool = False
) -> dict[str, Entry]:
    entries = {name: Entry() for name in setups}
    with ExitStack() as stack:
        workers = {}
        for name, setup in setups.items():
            try:
                workers[name] = start(entries[name], setup, feeds, starts, stack)
            except EngineError as error:
                entries[name].failure = str(error)
        order = list(workers)
        for _ in range(rounds):
            for name in order:
                entry = entries[name]
                try:
                    entry.round_seconds.append(workers[name].call(Host.fastest_run, TURN_SECONDS))
                except EngineError as error:
                    entry.failure = str(error)
            order = [name for name in order[1:] + order[:1] if entries[name].failure is None]
        check_outputs(entries, workers, feeds, quantized)
    return entries
