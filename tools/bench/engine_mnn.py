"""MNN in true f32, for a model that convert.py has converted."""

import json

import MNN
import numpy as np

from engine import Array, Feeds, Setup

PRECISION_HIGH = 1


class Runtime:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def open(self, example: Feeds) -> None:
        output_names = json.loads(self.setup.model.with_suffix(".outputs").read_text())
        config = {"backend": 0, "precision": PRECISION_HIGH, "numThread": self.setup.threads}
        self.manager = MNN.nn.create_runtime_manager((config,))
        self.module = MNN.nn.load_module_from_file(
            str(self.setup.model),
            list(example),
            output_names,
            runtime_manager=self.manager,
            shape_mutable=False,
        )

    def bind(self, feeds: Feeds) -> None:
        self.inputs = []
        for array in feeds.values():
            integer = array.dtype.kind == "i"
            dtype = MNN.expr.int if integer else MNN.expr.float
            tensor = MNN.expr.placeholder(list(array.shape), MNN.expr.NCHW, dtype)
            tensor.write(array.astype(np.int32 if integer else np.float32))
            self.inputs.append(tensor)

    def run(self) -> None:
        self.results = self.module.forward(self.inputs)

    def outputs(self) -> list[Array]:
        plain = [MNN.expr.convert(result, MNN.expr.NCHW) for result in self.results]
        return [np.array(result.read()) for result in plain]

    def describe(self) -> dict[str, str]:
        return {"version": MNN.version()}
