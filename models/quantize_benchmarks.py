"""Quantises benchmark models with ONNX Runtime's own tools, as their users would.

    quantize_benchmarks.py OUT --photos PHOTOS MODELS/resnet50.onnx MODELS/minilm.onnx ...

An image model is calibrated on crops of the photos, and written in QDQ form (NAME_qdq) and in
operator form (NAME_qop), with uint8 activations and int8 weights for each channel; and with the
quantiser's defaults (NAME_default), which are QDQ, int8 and one scale for each tensor. Any other
model gets dynamic int8 (NAME_dynamic) and 4-bit weights (NAME_q4).
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from PIL import Image

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
BY_CHANNEL = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8}
FORMS = {
    "qdq": BY_CHANNEL | {"quant_format": quantization.QuantFormat.QDQ},
    "qop": BY_CHANNEL | {"quant_format": quantization.QuantFormat.QOperator},
    "default": {},
}


def crops(photos: Path, size: int, each: int, seed: int) -> Iterator[NDArray[np.float32]]:
    """Random squares of the photos, prepared as for ImageNet."""
    random = np.random.default_rng(seed)
    for path in sorted(path for path in photos.iterdir() if path.suffix in (".jpg", ".png")):
        photo = Image.open(path).convert("RGB")
        for _ in range(each):
            side = int(min(photo.size) * random.uniform(0.6, 1))
            left, top = (int(random.integers(length - side + 1)) for length in photo.size)
            square = photo.crop((left, top, left + side, top + side)).resize((size, size))
            pixels = (np.asarray(square) / 255 - MEAN) / DEVIATION
            yield np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


class Calibration:
    def __init__(self, name: str, images: Iterator[NDArray[np.float32]]) -> None:
        self.feeds = ({name: image} for image in images)

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self.feeds, None)


def quantize_images(model: Path, out_dir: Path, photos: Path) -> None:
    image = onnx.load(model).graph.input[0]
    size = image.type.tensor_type.shape.dim[-1].dim_value
    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder) / model.name
        quantization.quant_pre_process(model, prepared, skip_symbolic_shape=True)
        for suffix, settings in FORMS.items():
            quantization.quantize_static(
                prepared,
                out_dir / f"{model.stem}_{suffix}.onnx",
                Calibration(image.name, crops(photos, size, each=3, seed=0)),
                **settings,
            )


def quantize_text(model: Path, out_dir: Path) -> None:
    dynamic, small = (out_dir / f"{model.stem}_{suffix}.onnx" for suffix in ("dynamic", "q4"))
    quantization.quantize_dynamic(model, dynamic, weight_type=quantization.QuantType.QInt8)
    quantizer = MatMulNBitsQuantizer(str(model), block_size=32, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    quantizer.model.save_model_to_file(str(small))
    for path in (dynamic, small):
        shutil.copyfile(model.with_suffix(".json"), path.with_suffix(".json"))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--photos", type=Path, required=True, help="a folder to calibrate on")
    args = parser.parse_intermixed_args()
    args.out_dir.mkdir(parents=True, exist_ok=True)
    for model in args.models:
        first = onnx.load(model, load_external_data=False).graph.input[0]
        if first.type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
            quantize_images(model, args.out_dir, args.photos)
        else:
            quantize_text(model, args.out_dir)


if __name__ == "__main__":
    main()
