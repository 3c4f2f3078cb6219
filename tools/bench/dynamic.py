"""Checks minfer under changing shapes, on the files that models/export_coverage.py writes.

tokens   distilgpt2, with its cache fed back, picks the same 30 greedy tokens as ONNX Runtime
shapes   a run at a new shape costs at most 1.1x a repeated run, for MiniLM and a distilgpt2 step
memory   resident memory stays flat over 10,000 MiniLM runs of varying shapes
"""

import argparse
import statistics
import sys
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from arguments import existing, new_parser, positive
from engine import Array, EngineError, Feeds, Setup
from inputs import make_feeds
from worker import Host, Worker

DECODERS = ("distilgpt2_script", "distilgpt2_dynamo")
PROMPT = [464, 2106, 286, 262, 5417, 2540]  # "The history of the sea began", in GPT-2's tokens
NEW_TOKENS = 30
NEW_SHAPE_LIMIT = 1.1
# Room for the allocator's own settling. Over 10,000 runs a leak of 120 bytes a run exceeds it.
GROWTH_LIMIT_BYTES = 1 << 20


def verdict(passed: bool, text: str) -> bool:
    print(f"{'ok  ' if passed else 'FAIL'} {text}", flush=True)
    return passed


def setup_for(name: str, args: argparse.Namespace) -> Setup:
    return Setup("minfer", args.folder / f"{name}.onnx", args.threads, library=args.library)


def zero_cache(example: Feeds, length: int) -> Feeds:
    return {
        name: np.zeros((1, array.shape[1], length, array.shape[3]), array.dtype)
        for name, array in example.items()
        if name.startswith("past.")
    }


def decoder_feeds(tokens: list[int], cache: Feeds) -> Feeds:
    total = next(iter(cache.values())).shape[2] + len(tokens)
    mask = np.ones((1, total), np.int64)
    return {"input_ids": np.array([tokens], np.int64), "attention_mask": mask} | cache


def sentence_feeds(batch: int, tokens: int) -> Feeds:
    ids: Array = np.random.default_rng(tokens).integers(1000, 30000, (batch, tokens))
    mask, types = np.ones_like(ids), np.zeros_like(ids)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}


def generate(setup: Setup, example: Feeds) -> list[int]:
    cache = zero_cache(example, 0)
    chosen: list[int] = []
    with Worker() as worker:
        worker.call(Host.open, setup, example)
        for _ in range(NEW_TOKENS):
            logits, *present = worker.call(Host.infer, decoder_feeds(chosen[-1:] or PROMPT, cache))
            cache = dict(zip(cache, present, strict=True))
            chosen.append(int(logits[0, -1].argmax()))
    return chosen


def check_tokens(name: str, args: argparse.Namespace) -> bool:
    setup = setup_for(name, args)
    example = make_feeds(setup.model)[0]
    actual = generate(setup, example)
    expected = generate(replace(setup, kind="onnxruntime"), example)
    if actual != expected:
        return verdict(False, f"{name} generates {actual}, not {expected}")
    return verdict(True, f"{name} generates the same {NEW_TOKENS} tokens")


def new_shape_ratio(setup: Setup, warm_up: Feeds, unseen: Iterable[Feeds]) -> float:
    """The median, over growing shapes, of the first run's time over that of the runs after it."""
    with Worker() as worker:
        worker.call(Host.start, setup, warm_up)
        timings = worker.call(Host.time_runs, list(unseen), 4)
    return statistics.median(first / statistics.median(later) for first, *later in timings)


def check_shapes(name: str, args: argparse.Namespace) -> bool:
    setup = setup_for(name, args)
    if name in DECODERS:
        example = make_feeds(setup.model)[0]
        series = [decoder_feeds(PROMPT[:1], zero_cache(example, past)) for past in range(16, 58)]
    else:
        series = [sentence_feeds(1, tokens) for tokens in range(112, 144)]
    ratio = new_shape_ratio(setup, series[0], series[1:])
    return verdict(ratio <= NEW_SHAPE_LIMIT, f"{name} at a new shape costs {ratio:.3f}x")


def check_memory(name: str, args: argparse.Namespace) -> bool:
    shapes = [(batch, tokens) for batch in (1, 2) for tokens in range(1, 33 // batch)]
    order = np.random.default_rng(0).integers(len(shapes), size=args.runs)
    settling = args.runs // 10
    with Worker() as worker:
        worker.call(Host.open, setup_for(name, args), sentence_feeds(*shapes[0]))
        # Every shape comes before the first reading, so that no buffer has cause to grow after it.
        for index in [*range(len(shapes)), *order[:settling]]:
            worker.call(Host.infer, sentence_feeds(*shapes[index]))
        before = worker.call(Host.resident_bytes)
        for index in order[settling:]:
            worker.call(Host.infer, sentence_feeds(*shapes[index]))
        growth = worker.call(Host.resident_bytes) - before
    text = f"{name} grows by {growth / 1e6:.2f} MB from {before / 1e6:.0f} MB in {args.runs} runs"
    return verdict(growth <= GROWTH_LIMIT_BYTES, text)


CHECKS = {
    "tokens": (check_tokens, DECODERS),
    "shapes": (check_shapes, ("minilm", *DECODERS)),
    "memory": (check_memory, ("minilm",)),
}


def main() -> int:
    parser = new_parser(__doc__)
    parser.add_argument("folder", type=existing, help="what export_coverage.py wrote")
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=CHECKS, help="default: all")
    parser.add_argument("--threads", type=positive, default=1, help="default: 1")
    parser.add_argument("--runs", type=positive, default=10_000, help="for the memory check")
    args = parser.parse_args()

    verdicts = []
    for check, names in (CHECKS[key] for key in args.checks):
        for name in names:
            try:
                verdicts.append(check(name, args))
            except EngineError as error:
                verdicts.append(verdict(False, f"{name}: {error}"))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
