"""Has Ultralytics export each kind of its models, offline, with seeded weights.

An untrained network gives the same for every photo, and finds nothing. So its batch norms take the
photos' statistics, and its last layers are scaled until a few boxes pass the threshold.
"""

import math
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

THRESHOLD = 0.25
BOXES_PER_GRID = 3
LOGIT_SPAN = 4  # from the threshold to the best score


class Kind(NamedTuple):
    config: str
    task: str
    options: dict[str, Any]

    def is_rt_detr(self) -> bool:
        return self.config.startswith("rtdetr")


KINDS = {
    "detect": Kind("yolo11n.yaml", "detect", {}),
    "segment": Kind("yolo11n-seg.yaml", "segment", {}),
    "pose": Kind("yolo11n-pose.yaml", "pose", {}),
    "obb": Kind("yolo11n-obb.yaml", "obb", {}),
    "classify": Kind("yolo11n-cls.yaml", "classify", {}),
    "depth": Kind("yolo26n-depth.yaml", "depth", {}),
    "end-to-end": Kind("yolo26n.yaml", "detect", {"nms": False}),
    "rt-detr": Kind("rtdetr-l.yaml", "detect", {}),
    "end-to-end-segment": Kind("yolo26n-seg.yaml", "segment", {"nms": False}),
    "end-to-end-pose": Kind("yolo26n-pose.yaml", "pose", {"nms": False}),
    "end-to-end-obb": Kind("yolo26n-obb.yaml", "obb", {"nms": False}),
    "with-nms": Kind("yolo11n.yaml", "detect", {"nms": True}),
    "dynamic": Kind("yolo11n.yaml", "detect", {"dynamic": True}),
    "semantic": Kind("yolo26n-sem.yaml", "semantic", {}),
}


def load(kind: Kind, source: str | Path) -> Any:
    """Ultralytics reads its switches on import: no usage reports, checks online or installs."""
    os.environ.update(
        YOLO_OFFLINE="1",
        YOLO_AUTOINSTALL="0",
        YOLO_VERBOSE="0",
        YOLO_CONFIG_DIR=tempfile.gettempdir(),
        ORT_DISABLE_TELEMETRY="1",
    )
    import ultralytics

    ultralytics.settings.update(sync=False)
    if kind.is_rt_detr():
        return ultralytics.RTDETR(str(source))
    return ultralytics.YOLO(str(source), task=kind.task)


def spread_outputs(layer: Any, deviation: float, passing: int = 0) -> Any:
    """At its next call, the layer is scaled to this deviation. With `passing`, it is scaled and
    shifted until so many logits of a typical photo pass the threshold, and none saturates."""

    def rescale(_: Any, inputs: tuple[Any, ...]) -> None:
        torch.nn.init.normal_(layer.weight)
        bias = layer.bias.clone()
        layer.bias.zero_()
        logits = layer.forward(*inputs)
        gain = deviation / logits.std()
        if passing:
            least = logits.flatten(1).topk(passing + 1).values[:, -2:].mean(1).median()
            gain = min(gain, LOGIT_SPAN / (logits.max() - least))
            bias.fill_(math.log(THRESHOLD / (1 - THRESHOLD)) - gain * least)
        layer.weight *= gain
        layer.bias.copy_(bias)

    return layer.register_forward_pre_hook(rescale)


def last_layers(head: Any) -> list[tuple[Any, float, int]]:
    """Each with the arguments for spread_outputs."""
    if hasattr(head, "dec_score_head"):
        return [(head.dec_score_head[-1], 1, 3 * BOXES_PER_GRID)] + [
            (boxes.layers[-1], 0.3, 0) for boxes in head.dec_bbox_head
        ]
    if hasattr(head, "linear"):
        return [(head.linear, 3, 0)]
    if hasattr(head, "refine"):
        return [(head.head[-1], 0.2, 0)]
    if hasattr(head, "classifier"):
        return [(head.classifier[-1], 2, 0)]
    branches = {"cv2": (0.5, 0), "cv3": (1.5, BOXES_PER_GRID), "cv4": (1, 0), "cv4_kpts": (1, 0)}
    layers = []
    for name, arguments in branches.items():
        for branch in [*getattr(head, name, []), *getattr(head, f"one2one_{name}", [])]:
            layer = branch[-1] if isinstance(branch, torch.nn.Sequential) else branch
            if isinstance(layer, torch.nn.Conv2d):
                layers.append((layer, *arguments))
    return layers


def batch_of(kind: Kind, photos: list[Path], size: tuple[int, int]) -> Any:
    """As the predictor prepares them, since a random network overshoots on anything new to it."""
    from ultralytics.data.augment import LetterBox

    stretches = kind.task in ("depth", "classify") or kind.is_rt_detr()
    fit = LetterBox(size, scale_fill=stretches)
    pixels = [fit(image=np.array(Image.open(path).convert("RGB"))) for path in photos]
    return torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2) / 255


def calibrate(network: Any, batch: Any) -> None:
    network.eval()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            # A smaller gain keeps a deep random network from magnifying every rounding error.
            layer.weight.data.fill_(0.25)
            layer.train()
    # Rounding decides which of two near ties becomes RT-DETR's last query. In a random network,
    # attention would let that move every other query's box.
    for name, weights in network.named_parameters():
        if "self_attn.out_proj" in name:
            weights.data *= 0.05
    with torch.no_grad():
        network(batch)
        network.eval()
        hooks = [spread_outputs(*layer) for layer in last_layers(network.model[-1])]
        network(batch)
    for hook in hooks:
        hook.remove()


def export(kind: Kind, size: tuple[int, int], photos: list[Path], path: Path) -> None:
    torch.manual_seed(0)
    model = load(kind, kind.config)
    if kind.options.get("nms") is False:
        model.model.end2end = True
    calibrate(model.model, batch_of(kind, photos, size))
    with tempfile.TemporaryDirectory() as folder:
        model.model.pt_path = f"{folder}/model.pt"
        shutil.move(model.export(format="onnx", imgsz=list(size), **kind.options), path)
