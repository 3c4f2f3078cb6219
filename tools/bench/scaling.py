"""How time and memory grow with the nodes of a graph, and with the size of its input.

    python tools/bench/scaling.py build/release/minfer

The figures are those of `minfer bench` on one thread. Each line grows tenfold from left to right.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from onnx import NodeProto, TensorProto
from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info

CLASSIFIER = Path(__file__).parents[2] / "models/classifier.onnx"


def chain(count: int) -> Iterator[NodeProto]:
    names = ["x", *(f"v{i}" for i in range(count - 1)), "y"]
    for i in range(count):
        yield make_node(("Sin", "Softmax")[i % 2], [names[i]], [names[i + 1]])


def backwards(count: int) -> Iterator[NodeProto]:
    return reversed(list(chain(count)))


def fan(count: int) -> Iterator[NodeProto]:
    """All results are alive at once, and none can lie in the Concat's output."""
    for i in range(count):
        yield make_node("LeakyRelu", ["x"], [f"v{i}"], alpha=float(i))
    yield make_node("Concat", [f"v{i}" for i in range(count)], ["y"], axis=1)


def shapes(count: int) -> Iterator[NodeProto]:
    """A third of the nodes are evaluated while planning."""
    names = ["x", *(f"v{i}" for i in range(count // 3 - 1)), "y"]
    for i in range(count // 3):
        yield make_node("Shape", [names[i]], [f"shape{i}"])
        yield make_node("Sin", [names[i]], [f"sine{i}"])
        yield make_node("Reshape", [f"sine{i}", f"shape{i}"], [names[i + 1]])


def save(nodes: Iterator[NodeProto], path: Path) -> None:
    x = make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 8])
    y = make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = make_graph(list(nodes), "scaling", [x], [y])
    onnx.save(make_model(graph, opset_imports=[make_opsetid("", 17)]), path)


def bench(minfer: str, model: Path, *flags: str) -> Any:
    command = [minfer, "bench", str(model), "--json", "--threads", "1", "--runs", "3", *flags]
    return json.loads(subprocess.check_output(command))


def report(what: str, milliseconds: list[float], results: list[Any]) -> None:
    small, large = milliseconds
    memory = " to ".join(f"{result['peak_memory_bytes'] / 2**20:.0f}" for result in results)
    print(f"{what:<24} {small:7.1f} to {large:7.1f} ms ({large / small:4.1f}x), {memory} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minfer", help="the command line's program")
    minfer = parser.parse_args().minfer
    print("Load, plan and first run, from 10,000 to 100,000 nodes:")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        for form in chain, backwards, fan, shapes:
            results = []
            for count in 10_000, 100_000:
                save(form(count), path)
                results.append(bench(minfer, path, "--shape", "x=2x8"))
            report(form.__name__, [r["load_ms"] + r["first_run_ms"] for r in results], results)

        print("One run of the bundled classifier:")
        model = onnx.load(CLASSIFIER)
        image = model.graph.input[0]
        for declared in image, *model.graph.output:
            declared.type.tensor_type.ClearField("shape")
        onnx.save(model, path)
        for larger in "10x3x224x224", "1x3x448x1120":
            sizes = "1x3x224x224", larger
            results = [bench(minfer, path, "--shape", f"{image.name}={size}") for size in sizes]
            report(f"to {larger}", [r["min_ms"] for r in results], results)


if __name__ == "__main__":
    main()
