"""Exports networks of many families with both of PyTorch's exporters, for tools/bench/agree.py.

NAME_script.onnx comes from the TorchScript exporter and NAME_dynamo.onnx from the torch.export
one. Sizes are dynamic where the architecture allows. No simplifier touches the files.
"""

import argparse
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import torch
import torchvision
import transformers
from torch import Tensor, nn

from exporting import (
    OPSET,
    Case,
    fetch_minilm,
    make_lifelike,
    recipe,
    sentence_case,
    write_cases,
)
from small_networks import UNet, Yolo

Axes = dict[int, str]
BATCH = {0: "batch"}
BATCH_AND_SIZE = {0: "batch", 2: "height", 3: "width"}


@dataclass(frozen=True)
class Subject:
    """A network to export. The first case is the example that it is traced with."""

    network: nn.Module
    dynamic_axes: dict[str, Axes]
    outputs: list[str]
    cases: list[Case]


class Adapter(nn.Module):
    """Gives a transformers model positional tensors in and a tuple of tensors out."""

    def __init__(self, model: nn.Module, call: Callable[..., tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.call(self.model, *inputs)


def image_subject(
    network: nn.Module, axes: Axes, outputs: list[str], sizes: list[tuple[int, int, int]]
) -> Subject:
    cases = [{"image": recipe((batch, 3, height, width))} for batch, height, width in sizes]
    return Subject(network, {"image": axes}, outputs, cases)


def vit() -> Subject:
    def call(model: Any, image: Tensor) -> tuple[Tensor, ...]:
        return (model(image, interpolate_pos_encoding=True).logits,)

    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    sizes = [(2, 96, 128), (1, 224, 224), (1, 160, 64)]
    return image_subject(Adapter(model, call), BATCH_AND_SIZE, ["logits"], sizes)


def detr() -> Subject:
    def call(model: Any, image: Tensor) -> tuple[Tensor, ...]:
        result = model(image)
        return result.logits, result.pred_boxes

    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    sizes = [(2, 128, 160), (1, 320, 256), (1, 150, 211)]
    return image_subject(Adapter(model, call), BATCH_AND_SIZE, ["logits", "boxes"], sizes)


def swin() -> Subject:
    network = make_lifelike(torchvision.models.swin_t(), 224)
    return image_subject(network, BATCH, ["logits"], [(2, 224, 224), (1, 224, 224), (3, 224, 224)])


def convnext() -> Subject:
    network = make_lifelike(torchvision.models.convnext_tiny(), 224)
    sizes = [(2, 96, 128), (1, 224, 224), (1, 171, 75)]
    return image_subject(network, BATCH_AND_SIZE, ["logits"], sizes)


def yolo() -> Subject:
    sizes = [(2, 128, 160), (1, 416, 416), (1, 96, 352)]
    return image_subject(make_lifelike(Yolo(), 256), BATCH_AND_SIZE, ["boxes", "scores"], sizes)


def unet() -> Subject:
    sizes = [(2, 67, 91), (1, 256, 256), (1, 50, 133)]
    return image_subject(make_lifelike(UNet(), 128), BATCH_AND_SIZE, ["logits"], sizes)


def whisper() -> Subject:
    def call(model: Any, features: Tensor, tokens: Tensor) -> tuple[Tensor, ...]:
        # With no mask the model calls torch.diff, which the TorchScript exporter lacks.
        decoder = {"decoder_input_ids": tokens, "decoder_attention_mask": torch.ones_like(tokens)}
        result = model(features, **decoder, use_cache=False)
        return result.logits, result.encoder_last_hidden_state

    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    cases = [
        {"features": recipe((1, 80, 3000), -1, 1), "input_ids": recipe((1, tokens), 0, 50000)}
        for tokens in (5, 1, 23)
    ]
    axes = {"features": {}, "input_ids": {1: "tokens"}}
    return Subject(Adapter(model, call), axes, ["logits", "encoded"], cases)


def distilgpt2() -> Subject:
    def call(model: Any, ids: Tensor, mask: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(key, value, layer)
        result = model(ids, attention_mask=mask, past_key_values=cache, use_cache=True)
        layers = result.past_key_values.layers
        return result.logits, *(part for layer in layers for part in (layer.keys, layer.values))

    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    config = model.config
    slots = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]

    def case(batch: int, tokens: int, past: int) -> Case:
        cache = recipe((batch, config.n_head, past, config.n_embd // config.n_head), -1, 1)
        return {
            "input_ids": recipe((batch, tokens), 0, 50000),
            "attention_mask": recipe((batch, past + tokens), 1, 1),
        } | {f"past.{slot}": cache for slot in slots}

    axes = {"input_ids": {0: "batch", 1: "tokens"}, "attention_mask": {0: "batch", 1: "total"}}
    axes |= {f"past.{slot}": {0: "batch", 2: "past"} for slot in slots}
    outputs = ["logits", *(f"present.{slot}" for slot in slots)]
    cases = [case(2, 3, 5), case(1, 9, 0), case(1, 1, 40)]
    return Subject(Adapter(model, call), axes, outputs, cases)


SUBJECTS = {
    make.__name__: make for make in (yolo, unet, convnext, swin, vit, detr, whisper, distilgpt2)
}


def export(subject: Subject, exporter: str, path: Path) -> None:
    example = tuple(
        torch.ones(made["shape"], dtype=torch.int64 if is_integer(name) else torch.float32)
        for name, made in subject.cases[0].items()
    )
    options: dict[str, Any] = {"input_names": [*subject.cases[0]], "output_names": subject.outputs}
    if exporter == "script":
        options |= {"dynamo": False, "opset_version": OPSET, "dynamic_axes": subject.dynamic_axes}
    else:
        shapes = tuple(subject.dynamic_axes.values())
        # An Adapter takes its inputs as one variadic argument.
        nested = (shapes,) if isinstance(subject.network, Adapter) else shapes
        options |= {"dynamo": True, "dynamic_shapes": nested, "verbose": False}
    torch.onnx.export(subject.network.eval(), example, path, **options)
    write_cases(path, subject.cases)


def is_integer(input_name: str) -> bool:
    return input_name in ("input_ids", "attention_mask")


def main() -> None:
    known = [*SUBJECTS, "minilm"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)} (default: all)")
    parser.add_argument("--exporter", choices=["script", "dynamo"], help="default: both")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.names if name not in known]:
        parser.error(f"unknown models: {', '.join(unknown)}")

    args.out_dir.mkdir(parents=True, exist_ok=True)
    for name in args.names or known:
        if name == "minilm":
            path = shutil.copyfile(fetch_minilm(), args.out_dir / "minilm.onnx")
            write_cases(path, [sentence_case(*size) for size in [(1, 128), (3, 17), (1, 1)]])
            print(path, flush=True)
            continue
        torch.manual_seed(0)
        subject = SUBJECTS[name]()
        for exporter in [args.exporter] if args.exporter else ["script", "dynamo"]:
            path = args.out_dir / f"{name}_{exporter}.onnx"
            export(subject, exporter, path)
            print(path, flush=True)


if __name__ == "__main__":
    main()
