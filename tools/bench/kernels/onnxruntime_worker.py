"""ONNX Runtime's side of the kernel race, with the requests that worker.c describes.

A run is one MatMul or Gemm node on bound buffers. Its time includes the call from Python.
"""

import os
import sys
import time

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from onnx import TensorProto, helper


def make_model(batch: int, transposed: bool) -> bytes:
    flags = {"transA": 1, "transB": 1}
    if not transposed:
        node = helper.make_node("MatMul", ["a", "b"], ["c"])
    elif batch == 1:
        node = helper.make_node("Gemm", ["a", "b"], ["c"], None, None, None, None, **flags)
    else:
        domain = "com.microsoft"
        node = helper.make_node("FusedMatMul", ["a", "b"], ["c"], None, None, domain, None, **flags)
    a, b, c = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "abc")
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "product", [a, b], [c])
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


class Product:
    def __init__(self, threads: int, sizes: list[int]) -> None:
        batch, m, k, n, self.transposed = sizes
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        model = make_model(batch, bool(self.transposed))
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.binding = self.session.io_binding()
        # The runtime allocates the buffers, so they are aligned as it likes them.
        shapes = [[k, m], [n, k], [m, n]] if self.transposed else [[m, k], [k, n], [m, n]]
        self.values = []
        for shape in shapes:
            dims = [batch, *shape] if batch > 1 else shape
            value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(dims, np.float32)
            value.update_inplace(np.random.default_rng(1).random(dims, np.float32))
            self.values.append(value)
        self.binding.bind_ortvalue_input("a", self.values[0])
        self.binding.bind_ortvalue_input("b", self.values[1])
        self.binding.bind_ortvalue_output("c", self.values[2])

    def fastest_run(self, seconds: float) -> float:
        times: list[float] = []
        deadline = time.perf_counter() + seconds
        while len(times) < 2 or time.perf_counter() < deadline:
            begin = time.perf_counter()
            self.session.run_with_iobinding(self.binding)
            times.append(time.perf_counter() - begin)
        return min(times)

    def is_right(self) -> bool:
        a, b, c = (value.numpy() for value in self.values)
        if self.transposed:
            a, b = a.swapaxes(-1, -2), b.swapaxes(-1, -2)
        return bool(np.allclose(c[..., ::37, :], a[..., ::37, :] @ b, rtol=1e-4))


def main() -> None:
    for line in sys.stdin:
        request, *words = line.split()
        if request == "version":
            print(onnxruntime.__version__)
        elif request == "open":
            product = Product(int(sys.argv[1]), [int(word) for word in words])
            print("ok")
        elif request == "time":
            print(product.fastest_run(float(words[0])))
        else:
            print("ok" if product.is_right() else "error the result is wrong")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
