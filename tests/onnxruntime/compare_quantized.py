"""Follows the manual's recipe for quantising a model as it is printed, in a new FOLDER. Then holds
`minfer compare` to what ONNX Runtime's other converters write, with and without the tensors' names.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/quantization.md").read_text()
(SCRIPT,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
(COMMANDS,) = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
(DYNAMIC,) = re.findall(r"`(quantization\.quantize_dynamic.*?)`", PAGE)


def shell(lines):
    done = subprocess.run(["sh", "-ec", lines], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def float_classifier():
    """The bundled ResNet-18, whose weights are stored in 8 bits, as an exporter would write it."""
    model = onnx.load(ROOT / "models/classifier.onnx")
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in [node for node in model.graph.node if node.op_type == "DequantizeLinear"]:
        values, scales = (numpy_helper.to_array(stored.pop(name)) for name in node.input)
        weights = (values.T * scales).T.astype(np.float32)
        stored[node.output[0]] = numpy_helper.from_array(weights, node.output[0])
        model.graph.node.remove(node)
    del model.graph.initializer[:]
    model.graph.initializer.extend(stored.values())
    return model


def damage(model, convolution):
    """Reverses the order of a convolution's filters."""
    names = convolution.input[1], f"{convolution.input[1]}_quantized"
    (weights,) = (tensor for tensor in model.graph.initializer if tensor.name in names)
    weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights)[::-1], weights.name))


def rename(model):
    graph, names = model.graph, {"": ""}
    for value in (*graph.input, *graph.initializer, *graph.output):
        value.name = names.setdefault(value.name, f"t{len(names)}")
    for node in graph.node:
        for edges in (node.input, node.output):
            edges[:] = [names.setdefault(name, f"t{len(names)}") for name in edges]
    del graph.value_info[:]


def compare(model):
    onnx.save(model, "changed.onnx")
    return json.loads(shell("minfer compare model.onnx changed.onnx photos --json --runs 1"))


def main():
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    original = float_classifier()
    onnx.save(original, "model.onnx")
    for folder in ("calibration", "photos"):
        Path(folder).mkdir()
        shutil.copy(ROOT / "models/cat.jpg", folder)
    Path("quantize.py").write_text(SCRIPT)
    assert "the same for 1 of 1 photo" in shell(COMMANDS)

    convolution = [node for node in original.graph.node if node.op_type == "Conv"][8]
    relu = next(node for node in original.graph.node if convolution.output[0] in node.input)
    head = SCRIPT[: SCRIPT.index("quantization.quant_pre_process")]
    scripts = {
        "operators": SCRIPT.replace(
            "per_channel", "quant_format=quantization.QuantFormat.QOperator, per_channel"
        ),
        "dynamic": head + DYNAMIC,
    }
    for form, script in scripts.items():
        Path(f"{form}.py").write_text(script)
        shell(f"python {form}.py model.onnx calibration {form}.onnx")
    onnx.save(convert_float_to_float16(onnx.load("model.onnx")), "float16.onnx")

    for form in ("int8", "operators", "dynamic", "float16"):
        model = onnx.load(f"{form}.onnx")
        found = compare(model)
        assert found["answers"]["same"] == 1, form
        assert len(found["tensors"]) > 20, form
        # A Relu's input that is paired with its output is further off. Dynamic quantisation
        # renames nothing, and loses more than this by itself.
        worst = max(tensor["error"] for tensor in found["tensors"])
        assert worst > 0 and (worst < 0.3 or form == "dynamic"), form
        damage(model, convolution)
        named = compare(model)
        rename(model)
        for found in (named, compare(model)):
            rise = found["steepest_rise"]
            assert rise["node"] in (convolution.name, relu.name), (form, rise)
    print("ok: the manual's recipe works, and `minfer compare` finds a damaged layer in four forms")


if __name__ == "__main__":
    main()
