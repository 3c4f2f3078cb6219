"""Times one call of InferenceSession.run on small models, in minfer and in ONNX Runtime."""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import minfer

ROUNDS = 15
CALLS = 200


def feeds() -> dict[str, dict[str, Any]]:
    random = np.random.default_rng(0)
    return {
        "mnist-8.onnx": {"Input3": random.uniform(0, 255, (1, 1, 28, 28)).astype(np.float32)},
        "silero_vad.onnx": {
            "input": random.uniform(-0.5, 0.5, (1, 576)).astype(np.float32),
            "state": np.zeros((2, 1, 128), np.float32),
            "sr": np.array(16000),
        },
    }


def open_session(engine: Any, path: Path, threads: int) -> Any:
    options = engine.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return engine.InferenceSession(str(path), options)


def time_calls(session: Any, feed: dict[str, Any]) -> float:
    """The median call, in microseconds, once the other engine's workers have stopped spinning."""
    time.sleep(0.06)
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds mnist-8.onnx and silero_vad.onnx")
    parser.add_argument("--threads", type=int, default=1, help="0 for each engine's default")
    arguments = parser.parse_args()
    print(f"minfer {minfer.__version__}, ONNX Runtime {onnxruntime.__version__}")
    for name, feed in feeds().items():
        path = arguments.folder / name
        sessions = [open_session(e, path, arguments.threads) for e in (minfer, onnxruntime)]
        for got, expected in zip(*(session.run(None, feed) for session in sessions), strict=True):
            np.testing.assert_allclose(got, expected, atol=1e-4 * np.abs(expected).max(), rtol=0)
        rounds = [[time_calls(session, feed) for session in sessions] for _ in range(ROUNDS)]
        ours, theirs = np.median(rounds, axis=0)
        print(f"{name}: minfer {ours:.1f} us, ONNX Runtime {theirs:.1f} us, {theirs / ours:.2f}x")


if __name__ == "__main__":
    main()
