"""OpenVINO at its best settings: static shapes, the latency hint, and no silent bf16."""

import os
import sys

from engine import Array, Feeds, Setup


class Runtime:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        if setup.isa is not None:
            os.environ["ONEDNN_MAX_CPU_ISA"] = setup.isa.upper()
        # Importing OpenVINO reports usage over the network, unless this module is missing.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        self.openvino = openvino
        self.core = openvino.Core()
        # Loads the CPU plugin now: the other engines' code is loaded before the clock starts too.
        self.core.get_versions("CPU")

    def open(self, example: Feeds) -> None:
        model = self.core.read_model(self.setup.model)
        shapes = {name: self.openvino.PartialShape(array.shape) for name, array in example.items()}
        model.reshape(shapes)
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": self.setup.precision,
            "INFERENCE_NUM_THREADS": self.setup.threads,
            # Without this it uses one thread where the two CPUs are halves of one core.
            "ENABLE_HYPER_THREADING": True,
            "CPU_DENORMALS_OPTIMIZATION": True,
        }
        self.request = self.core.compile_model(model, "CPU", settings).create_infer_request()

    def bind(self, feeds: Feeds) -> None:
        for name, array in feeds.items():
            self.request.get_tensor(name).data[...] = array

    def run(self) -> None:
        self.request.infer(share_outputs=True)

    def outputs(self) -> list[Array]:
        return [tensor.data.copy() for tensor in self.request.output_tensors]

    def describe(self) -> dict[str, str]:
        return {"version": self.openvino.get_version().split("-")[0]}
