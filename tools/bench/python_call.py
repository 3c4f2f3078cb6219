"""Times one call of InferenceSession.run on small models, in minfer and in ONNX Runtime."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from python_sessions import VERSIONS, open_sessions, race_calls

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds mnist-8.onnx and silero_vad.onnx")
    parser.add_argument("--threads", type=int, default=1, help="0 for each engine's default")
    arguments = parser.parse_args()
    print(VERSIONS)
    for name, feed in feeds().items():
        sessions = open_sessions(str(arguments.folder / name), arguments.threads)
        for got, expected in zip(*(session.run(None, feed) for session in sessions), strict=True):
            np.testing.assert_allclose(got, expected, atol=1e-4 * np.abs(expected).max(), rtol=0)
        ours, theirs = race_calls(sessions, [feed] * CALLS, ROUNDS)
        print(f"{name}: minfer {ours:.1f} us, ONNX Runtime {theirs:.1f} us, {theirs / ours:.2f}x")


if __name__ == "__main__":
    main()
