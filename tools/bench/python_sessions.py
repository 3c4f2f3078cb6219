"""Sessions of the Python packages of minfer and ONNX Runtime, side by side in one process."""

import os
import time
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

import minfer

VERSIONS = f"minfer {minfer.__version__}, ONNX Runtime {onnxruntime.__version__}"

Feed = dict[str, Any]


def open_sessions(model: str | bytes, threads: int) -> list[Any]:
    """minfer's, and then ONNX Runtime's."""
    sessions = []
    for engine in (minfer, onnxruntime):
        options = engine.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        sessions.append(engine.InferenceSession(model, options))
    return sessions


def time_calls(session: Any, feeds: list[Feed]) -> float:
    """The median call in microseconds, once the other engine's workers have stopped spinning."""
    time.sleep(0.06)
    times = []
    for feed in feeds:
        start = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - start)
    return float(np.median(times)) * 1e6


def race_calls(sessions: list[Any], feeds: list[Feed], rounds: int) -> list[float]:
    """Each session's median over rounds in which they take turns."""
    times = [[time_calls(session, feeds) for session in sessions] for _ in range(rounds)]
    return [float(median) for median in np.median(times, axis=0)]
