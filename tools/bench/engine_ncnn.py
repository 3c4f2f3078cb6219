"""ncnn in true f32, with Winograd on, for a model that convert.py has converted."""

import ncnn
import numpy as np

from engine import Array, EngineError, Feeds, Setup


def check(status: int, action: str) -> None:
    if status != 0:
        raise EngineError(f"ncnn cannot {action} the converted model")


class Runtime:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def open(self, example: Feeds) -> None:
        self.net = ncnn.Net()
        options = self.net.opt
        options.use_vulkan_compute = False
        options.use_fp16_packed = False
        options.use_fp16_storage = False
        options.use_fp16_arithmetic = False
        options.use_bf16_storage = False
        options.use_winograd_convolution = True
        options.num_threads = self.setup.threads
        check(self.net.load_param(str(self.setup.model.with_suffix(".param"))), "load")
        check(self.net.load_model(str(self.setup.model.with_suffix(".bin"))), "load")
        self.output_names = sorted(self.net.output_names(), key=lambda name: (len(name), name))

    def bind(self, feeds: Feeds) -> None:
        if any(array.shape[:1] != (1,) for array in feeds.values()):
            raise EngineError("ncnn is raced at batch 1 only")
        # Its tensors have no batch axis, and its integers have 32 bits.
        narrow = [a[0].astype(np.int32) if a.dtype.kind == "i" else a[0] for a in feeds.values()]
        self.inputs = [ncnn.Mat(array).clone() for array in narrow]

    def run(self) -> None:
        self.results = []
        with self.net.create_extractor() as extractor:
            for index, tensor in enumerate(self.inputs):
                extractor.input(f"in{index}", tensor)
            for name in self.output_names:
                status, result = extractor.extract(name)
                check(status, "run")
                self.results.append(result)

    def outputs(self) -> list[Array]:
        return [np.array(result)[None] for result in self.results]

    def describe(self) -> dict[str, str]:
        return {"version": ncnn.__version__}
