"""ONNX Runtime at its best f32 settings."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

from engine import Array, Feeds, Setup

LOG_FATAL_ONLY = 4  # errors are raised anyway


class Runtime:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        onnxruntime.disable_telemetry_events()
        onnxruntime.set_default_logger_severity(LOG_FATAL_ONLY)

    def open(self, example: Feeds) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.setup.threads
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        self.session = onnxruntime.InferenceSession(
            self.setup.model, options, providers=["CPUExecutionProvider"]
        )

    def bind(self, feeds: Feeds) -> None:
        self.feeds = feeds

    def run(self) -> None:
        self.results = self.session.run(None, self.feeds)

    def outputs(self) -> list[Array]:
        return [result.copy() for result in self.results]

    def describe(self) -> dict[str, str]:
        return {"version": onnxruntime.__version__}
