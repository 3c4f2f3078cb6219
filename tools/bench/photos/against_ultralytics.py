"""Holds `minfer MODEL PHOTO --iou 0.7` against Ultralytics' predictor on the same export.

Each kind of model is exported at a square and an oblong size, into FOLDER unless it is there. Both
must find the same objects, with boxes, corners and keypoints within 1 pixel, and scores and depths
within 0.02. Masks must agree in 98% of the pixels. It needs the package ultralytics.
"""

import math
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from program import answers, photo_parser
from seeded_yolos import KINDS, export, load

SIZES = [(256, 256), (192, 320)]
PIXELS, SCORE, MASK_SHARE = 1, 0.02, 0.02
PREDICTOR_IOU = "0.7"


@dataclass
class Errors:
    """The largest differences over all photos."""

    compared: int = 0
    unmatched: int = 0
    pixels: float = 0
    score: float = 0
    mask_share: float = 0

    def passes(self) -> bool:
        close = self.pixels <= PIXELS and self.score <= SCORE and self.mask_share <= MASK_SHARE
        return close and self.compared > 0 and self.unmatched == 0


@dataclass
class Detection:
    index: int
    points: Any  # of the box or its corners, then the keypoints
    scores: Any  # its own, then the keypoints'

    def distance(self, other: "Detection") -> float:
        same = self.index == other.index
        return float(np.abs(self.points - other.points).max()) if same else math.inf


def detection(index: int, score: float, outline: Any, keypoints: Any) -> Detection:
    joints = np.reshape(keypoints, (-1, 3))
    points = np.concatenate([np.reshape(outline, (-1, 2)), joints[:, :2]])
    return Detection(int(index), points, np.append(score, joints[:, 2]))


def our_detections(answer: dict[str, Any]) -> list[Detection]:
    return [
        detection(it["index"], it["score"], it.get("corners", it["box"]), it.get("keypoints", []))
        for it in answer["detections"]
    ]


def their_detections(result: Any) -> list[Detection]:
    """As minfer gives them: upright boxes cut to the photo, and none that lies outside it."""
    rotated = result.obb is not None
    boxes = (result.obb if rotated else result.boxes).numpy()
    bounds = boxes.xyxy.reshape(-1, 2, 2).clip(0, result.orig_shape[::-1])
    return [
        detection(
            boxes.cls[i],
            boxes.conf[i],
            boxes.xyxyxyxy[i] if rotated else bounds[i],
            result.keypoints.data[i].numpy() if result.keypoints is not None else [],
        )
        for i in range(len(boxes))
        if (bounds[i, 1] > bounds[i, 0]).all()
    ]


def compare_detections(ours: list[Detection], theirs: list[Detection], errors: Errors) -> None:
    for expected in theirs:
        nearest = min(range(len(ours)), key=lambda i: expected.distance(ours[i]), default=None)
        if nearest is None or math.isinf(expected.distance(ours[nearest])):
            errors.unmatched += 1
            continue
        found = ours.pop(nearest)
        errors.compared += 1
        errors.pixels = max(errors.pixels, expected.distance(found))
        errors.score = max(errors.score, np.abs(expected.scores - found.scores).max())
    errors.unmatched += len(ours)


def saved(answer: dict[str, Any], ending: str) -> str:
    return str(next(path for path in answer["files"] if path.endswith(ending)))


def compare(task: str, answer: dict[str, Any], result: Any, errors: Errors) -> None:
    if task == "classify":
        scores = result.probs.data.numpy()
        errors.unmatched += answer["classes"][0]["index"] != scores.argmax()
        for found in answer["classes"]:
            errors.compared += 1
            errors.score = max(errors.score, abs(found["score"] - scores[found["index"]]))
    elif task == "depth":
        errors.compared += 1
        difference = np.load(saved(answer, ".npy")) - result.depth.data.numpy()
        errors.score = max(errors.score, np.abs(difference).max())
    elif task == "semantic":
        errors.compared += 1
        mask = np.array(Image.open(saved(answer, ".mask.png")))
        differing = mask != result.semantic_mask.data.numpy()
        errors.mask_share = max(errors.mask_share, differing.mean())
    else:
        compare_detections(our_detections(answer), their_detections(result), errors)
    if task == "segment" and result.masks is not None:
        covered = np.array(Image.open(saved(answer, ".mask.png"))) > 0
        differing = covered != result.masks.data.numpy().any(0)
        errors.mask_share = max(errors.mask_share, differing.mean())


def main() -> None:
    parser = photo_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    passed = True
    print(f"{'model':28} compared unmatched  pixels   score    mask")
    for name in arguments.kinds:
        kind = KINDS[name]
        for size in SIZES:
            path = arguments.folder / f"{name}-{size[0]}x{size[1]}.onnx"
            if not path.exists():
                export(kind, size, arguments.photos, path)
            predictor, errors = load(kind, path), Errors()
            with tempfile.TemporaryDirectory() as folder:
                flags = "--iou", PREDICTOR_IOU, "--save", folder
                ours = answers(arguments.minfer, path, arguments.photos, *flags)
                for photo, answer in zip(arguments.photos, ours, strict=True):
                    result = predictor(photo, imgsz=list(size), retina_masks=True)[0]
                    compare(kind.task, answer, result, errors)
            passed &= errors.passes()
            verdict = "" if errors.passes() else "  FAILS"
            print(
                f"{path.stem:28} {errors.compared:8} {errors.unmatched:9} {errors.pixels:7.3f} "
                f"{errors.score:7.4f} {errors.mask_share:7.2%}{verdict}",
                flush=True,
            )
    sys.exit(not passed)


if __name__ == "__main__":
    main()
