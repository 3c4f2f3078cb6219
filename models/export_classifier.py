"""Makes the bundled classifier.onnx from pretrained weights, and the bundled photo cat.jpg."""

import argparse
import os
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import skimage.data
import timm
from onnx import helper, numpy_helper
from PIL import Image
from timm.data.imagenet_info import ImageNetInfo

from exporting import export_static

WEIGHTS = "timm/resnet18.a1_in1k"


def imagenet_labels() -> list[str]:
    """The first of each class's names: "tabby" for "tabby, tabby cat"."""
    info = ImageNetInfo("imagenet-1k")
    return [info.index_to_description(index).split(",")[0] for index in range(info.num_classes())]


def store_weights_as_int8(graph: onnx.GraphProto) -> None:
    """Quarters the file: each weight becomes int8, scaled per output channel by DequantizeLinear.

    The arithmetic stays in f32, because a runtime folds these nodes when it loads the model.
    """
    for tensor in [tensor for tensor in graph.initializer if len(tensor.dims) > 1]:
        name = tensor.name
        weights = numpy_helper.to_array(tensor)
        rows = weights.reshape(len(weights), -1)
        # The floor keeps dead channels, whose weights are all but zero, from becoming denormal.
        scales = np.maximum(np.abs(rows).max(axis=1) / 127, np.float32(1e-12))
        levels = np.rint(rows / scales[:, None]).astype(np.int8).reshape(weights.shape)
        inputs = [f"{name}.int8", f"{name}.scale"]
        tensor.CopyFrom(numpy_helper.from_array(levels, inputs[0]))
        graph.initializer.append(numpy_helper.from_array(scales, inputs[1]))
        node = helper.make_node("DequantizeLinear", inputs, [name], f"{name}.dequantize", axis=0)
        graph.node.insert(0, node)


def export_classifier(path: Path) -> None:
    network = timm.create_model(f"hf-hub:{WEIGHTS}", pretrained=True)
    config = network.pretrained_cfg
    export_static(network, (1, *config["input_size"]), path)

    model = onnx.load(path)
    store_weights_as_int8(model.graph)
    metadata = {
        "minfer.task": "classify",
        "minfer.labels": "\n".join(imagenet_labels()),
        "minfer.mean": ",".join(map(str, config["mean"])),
        "minfer.std": ",".join(map(str, config["std"])),
        "minfer.scale": str(1 / 255),
        "minfer.channels": "rgb",
        "minfer.resize": "crop",
        "minfer.crop_fraction": str(config["crop_pct"]),
        "minfer.interpolation": config["interpolation"],
        "source": f"https://huggingface.co/{WEIGHTS}",
        "license": "Apache-2.0",
    }
    helper.set_model_props(model, metadata)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path, nargs="?", default=Path(__file__).parent)
    out_dir = parser.parse_args().out_dir
    out_dir.mkdir(parents=True, exist_ok=True)
    export_classifier(out_dir / "classifier.onnx")
    Image.fromarray(skimage.data.chelsea()).save(out_dir / "cat.jpg", quality=90)


if __name__ == "__main__":
    main()
