"""Holds `minfer FOLDER PHOTO`, with no flags, against each model's own Python pipeline.

The models are those that models/export_hub.py writes. The top class, or the set of objects, must be
the same, and each score within 0.02. An embedding must have a cosine of 0.999 with the pipeline's.
"""

import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
import transformers
from PIL import Image
from program import answers, photo_parser

TOLERANCE = 0.02
THRESHOLD = 0.5
LEAST_COSINE = 0.999


class Finding(NamedTuple):
    label: str | int
    score: float
    box: tuple[float, ...] = ()


Pipeline = Callable[[Image.Image], list[Finding]]


def timm_pipeline(name: str) -> Pipeline:
    network = timm.create_model(f"hf_hub:{name}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))

    def classify(photo: Image.Image) -> list[Finding]:
        with torch.no_grad():
            scores, indices = network(transform(photo)[None])[0].softmax(0).topk(5)
        return [*map(Finding, indices.tolist(), scores.tolist())]

    return classify


def transformers_pipeline(name: str, task: str, **options: float) -> Pipeline:
    pipeline = transformers.pipeline(task, model=name)
    return lambda photo: [
        Finding(found["label"], found["score"], tuple(found.get("box", {}).values()))
        for found in pipeline(photo, **options)
    ]


def open_pipeline(name: str) -> Pipeline:
    if name.startswith("timm/"):
        return timm_pipeline(name)
    if "detr" in name:
        return transformers_pipeline(name, "object-detection", threshold=THRESHOLD)
    return transformers_pipeline(name, "image-classification")


def score_error(expected: list[Finding], answer: dict[str, Any], key: str) -> float:
    """The largest difference in score, or infinity for another top class or other objects."""
    items = answer.get("classes") or answer["detections"]
    ours = [Finding(item[key], item["score"], tuple(item.get("box", ()))) for item in items]
    if "classes" in answer:
        if ours[0].label != expected[0].label:
            return math.inf
        return max(abs(a.score - b.score) for a, b in zip(ours, expected, strict=True))
    if len(ours) != len(expected):
        return math.inf
    error = 0.0
    for wanted in expected:
        nearest = min(ours, key=lambda found: math.dist(found.box, wanted.box))
        # The pipeline truncates its corners, and does not cut them to the photo.
        if nearest.label != wanted.label or math.dist(nearest.box, wanted.box) > 4:
            return math.inf
        ours.remove(nearest)
        error = max(error, abs(nearest.score - wanted.score))
    return error


def compare_embeddings(name: str, given: list[dict[str, Any]]) -> None:
    pipeline = transformers.pipeline("image-feature-extraction", model=name, pool=True)
    for answer in given:
        expected = torch.tensor(pipeline(answer["image"])[0])
        cosine = torch.cosine_similarity(expected, torch.tensor(answer["embedding"]), 0).item()
        print(f"{name:28} {Path(answer['image']).name:14} cosine {cosine:.6f}")
        if not cosine >= LEAST_COSINE:
            sys.exit("the embeddings differ")


def main() -> None:
    parser = photo_parser(__doc__)
    parser.add_argument("hub", type=Path, help="the folder that export_hub.py wrote")
    parser.add_argument("photos", type=Path, nargs="+")
    arguments = parser.parse_args()
    worst = 0.0
    folders = sorted(path.parent for path in arguments.hub.glob("*/*/onnx"))
    for folder in folders:
        name = folder.relative_to(arguments.hub).as_posix()
        given = answers(arguments.minfer, folder, arguments.photos)
        if "dino" in name:
            compare_embeddings(name, given)
            continue
        pipeline = open_pipeline(name)
        for answer in given:
            expected = pipeline(Image.open(answer["image"]).convert("RGB"))
            error = score_error(expected, answer, "index" if name.startswith("timm/") else "label")
            worst = max(worst, error)
            shown = expected if "detections" in answer else expected[:1]
            found = ", ".join(f"{finding.label} {finding.score:.3f}" for finding in shown)
            print(f"{name:28} {Path(answer['image']).name:14} off by {error:.4f}  {found}")
    if not folders or worst > TOLERANCE:
        sys.exit(f"a score is off by {worst:.4f}" if folders else "no model was found")


if __name__ == "__main__":
    main()
