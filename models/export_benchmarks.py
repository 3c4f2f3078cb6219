"""Exports the models that tools/bench/race.py races: the twelve, and six that are held out."""

import argparse
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import timm
import torch
import torchvision
from torch import nn

from exporting import (
    export_static,
    fetch_minilm,
    make_lifelike,
    recipe,
    sentence_case,
    write_cases,
)


@dataclass(frozen=True)
class Network:
    """An image classifier: "hub" has pretrained weights, "torchvision" and "timm" seeded ones."""

    source: str
    name: str
    size: int = 224


BENCHMARKS = {
    "resnet18": Network("hub", "timm/resnet18.a1_in1k"),
    "resnet50": Network("hub", "timm/resnet50.a1_in1k"),
    "vgg16": Network("torchvision", "vgg16"),
    "squeezenet1_1": Network("torchvision", "squeezenet1_1"),
    "mobilenet_v2": Network("torchvision", "mobilenet_v2"),
    "mobilenet_v3_small": Network("torchvision", "mobilenet_v3_small"),
    "efficientnet_b0": Network("torchvision", "efficientnet_b0"),
    "convnext_tiny": Network("torchvision", "convnext_tiny"),
    "vit_small": Network("timm", "vit_small_patch16_224"),
}
HELD_OUT = {
    "densenet121": Network("torchvision", "densenet121"),
    "inception_v3": Network("timm", "inception_v3", 299),
    "regnet_y_800mf": Network("torchvision", "regnet_y_800mf", 256),
    "shufflenet_v2": Network("torchvision", "shufflenet_v2_x1_0", 320),
    "resnext50": Network("torchvision", "resnext50_32x4d", 192),
    "swin_tiny": Network("timm", "swin_tiny_patch4_window7_224"),
}
NETWORKS = BENCHMARKS | HELD_OUT
PUBLISHED = {"yolox_nano": "yolox_nano.onnx", "ppocr_det": "en_PP-OCRv3_det_infer.onnx"}
TWELVE = [*BENCHMARKS, "minilm", *PUBLISHED]


def build(network: Network) -> nn.Module:
    torch.manual_seed(0)
    if network.source == "hub":
        return timm.create_model(f"hf-hub:{network.name}", pretrained=True)
    if network.source == "timm":
        return make_lifelike(timm.create_model(network.name), network.size)
    return make_lifelike(torchvision.models.get_model(network.name), network.size)


def export(name: str, path: Path, batch: int, data: Path) -> None:
    if name in NETWORKS:
        network = NETWORKS[name]
        export_static(build(network), (batch, 3, network.size, network.size), path)
    elif name == "minilm":
        shutil.copyfile(fetch_minilm(), path)
        write_cases(path, [sentence_case(batch, tokens) for tokens in (128, 17, 200)])
    else:
        shutil.copyfile(data / "real-models" / PUBLISHED[name], path)
        if name == "yolox_nano":
            write_cases(path, [{"images": recipe((1, 3, 416, 416), 0, 255)}])
        else:
            sizes = [(640, 640), (96, 320), (352, 224)]
            write_cases(path, [{"x": recipe((batch, 3, *size))} for size in sizes])


def main() -> None:
    known = [*TWELVE, *HELD_OUT]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)} (default: the twelve)")
    parser.add_argument("--held-out", action="store_true", help="default to the six instead")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--data", type=Path, help="the test data folder, which has real-models/")
    args = parser.parse_intermixed_args()
    names = args.names or (list(HELD_OUT) if args.held_out else TWELVE)
    if unknown := [name for name in names if name not in known]:
        parser.error(f"unknown models: {', '.join(unknown)}")

    args.out_dir.mkdir(parents=True, exist_ok=True)
    for name in names:
        if name in PUBLISHED and args.data is None:
            print(f"skipped {name}: it comes from --data", file=sys.stderr)
        elif name == "yolox_nano" and args.batch != 1:
            print(f"skipped {name}: its batch size is fixed at 1", file=sys.stderr)
        else:
            path = args.out_dir / f"{name}.onnx"
            export(name, path, args.batch, args.data)
            print(path, flush=True)


if __name__ == "__main__":
    main()
