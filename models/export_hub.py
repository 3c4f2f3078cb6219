"""Exports five pretrained vision models as the hub's own tools lay them out.

Each folder gets the model's configuration files, unchanged, and onnx/model.onnx with no metadata.
tools/bench/photos/pipelines.py holds `minfer MODEL PHOTO` against the Python pipelines on them.
"""

import argparse
import os
import shutil
from pathlib import Path
from typing import Any

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download

from exporting import OPSET, export_static

MODELS = [
    "timm/resnet18.a1_in1k",
    "microsoft/resnet-50",
    "google/vit-base-patch16-224",
    "facebook/detr-resnet-50",
    "facebook/dinov2-small",
]


def export_transformers(name: str, path: Path) -> None:
    axes = {0: "batch", 2: "height", 3: "width"}
    network: Any
    if "detr" in name:
        network = transformers.AutoModelForObjectDetection.from_pretrained(name)
        outputs = ["logits", "pred_boxes"]
    elif "dino" in name:
        network = transformers.AutoModel.from_pretrained(name)
        outputs = ["last_hidden_state"]
    else:
        network = transformers.AutoModelForImageClassification.from_pretrained(name)
        outputs = ["logits"]
    whole = network.forward
    network.forward = lambda pixel_values: tuple(map(whole(pixel_values).get, outputs))
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 3, 224, 224),),
        path,
        input_names=["pixel_values"],
        output_names=outputs,
        dynamic_axes={"pixel_values": axes},
        opset_version=OPSET,
        dynamo=False,
    )


def export(name: str, folder: Path) -> None:
    path = folder / "onnx" / "model.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(hf_hub_download(name, "config.json"), folder / "config.json")
    if name.startswith("timm/"):
        export_static(timm.create_model(f"hf_hub:{name}", pretrained=True), (1, 3, 224, 224), path)
    else:
        preprocessor = "preprocessor_config.json"
        shutil.copyfile(hf_hub_download(name, preprocessor), folder / preprocessor)
        export_transformers(name, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets OWNER/NAME/onnx/model.onnx")
    parser.add_argument("names", nargs="*", default=MODELS, help="default: all five")
    arguments = parser.parse_args()
    for name in arguments.names:
        export(name, arguments.folder / name)
        print(name, flush=True)


if __name__ == "__main__":
    main()
