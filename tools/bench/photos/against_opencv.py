"""Races the image library against OpenCV, on one thread, from a 1080p frame to a model's input.

OpenCV resizes, pads or crops, and makes the planar floats with blobFromImage or NumPy, whichever is
quicker. Its nearest match to an antialiased filter is INTER_AREA. Other formats than BGR first go
through cvtColor, after the resize where that can be done.
"""

import argparse
import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from library import ImageLibrary, echo_model

ROUNDS = 21
RUNS = 3
FILTERS = {"opencv-linear": cv2.INTER_LINEAR, "bilinear": cv2.INTER_AREA}
# The settings, the size that the frame is resized to, and the input's side.
GEOMETRIES: list[tuple[dict[str, str], tuple[int, int], int]] = [
    ({"resize": "letterbox"}, (640, 360), 640),
    ({"resize": "letterbox"}, (416, 234), 416),
    ({"resize": "stretch"}, (640, 640), 640),
    ({"resize": "crop"}, (455, 256), 224),
]
TO_BGR = {"bgra": cv2.COLOR_BGRA2BGR, "grey": cv2.COLOR_GRAY2BGR}


def with_blob(canvas: Any) -> Any:
    return cv2.dnn.blobFromImage(canvas, 1 / 255, swapRB=True)


def with_numpy(canvas: Any) -> Any:
    return np.multiply(np.stack(cv2.split(canvas)[::-1]), np.float32(1 / 255))[None]


def opencv_tensor(
    frame: Any, form: str, size: tuple[int, int], side: int, method: int, end: Callable[[Any], Any]
) -> Any:
    if form == "nv12":
        frame = cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_NV12)
    resized = cv2.resize(frame, size, interpolation=method)
    if form in TO_BGR:
        resized = cv2.cvtColor(resized, TO_BGR[form])
    left, top = round((size[0] - side) / 2), (size[1] - side) // 2
    if top < 0:
        return end(cv2.copyMakeBorder(resized, -top, -top, 0, 0, 0, value=(114, 114, 114)))
    return end(resized[top : top + side, left : left + side])


def keep_freed_memory() -> None:
    """Otherwise glibc gives large blocks back, and OpenCV's page faults would decide the race."""
    trim_threshold, mmap_threshold = -1, -3
    ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
    ctypes.CDLL(None).mallopt(mmap_threshold, 1 << 25)


def race(runners: list[Callable[[], Any]]) -> list[float]:
    """Milliseconds for each: the median over the rounds of the fastest run in each."""
    times: list[list[float]] = [[] for _ in runners]
    for _ in range(ROUNDS):
        for runner, found in zip(runners, times, strict=True):
            runs = []
            for _ in range(RUNS):
                start = time.perf_counter()
                runner()
                runs.append(time.perf_counter() - start)
            found.append(min(runs) * 1000)
    return [*map(statistics.median, times)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libminfer_image.so")
    parser.add_argument("photo", help="it is stretched to 1920x1080")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    keep_freed_memory()
    library = ImageLibrary(arguments.library)
    bgr: Any = cv2.resize(np.asarray(cv2.imread(arguments.photo)), (1920, 1080))
    luma, chroma = np.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420), [1080])
    frames = {
        "bgr": bgr,
        "bgra": cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA),
        "grey": cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY),
        "nv12": np.vstack([luma, chroma.reshape(2, -1).T.reshape(540, 1920)]),
    }
    for name, method in FILTERS.items():
        for settings, size, side in GEOMETRIES:
            given = {**settings, "interpolation": name, "mean": "0"}
            recipe = library.recipe(echo_model([1, 3, side, side]), None, given)
            for form, frame in frames.items():
                peer = partial(opencv_tensor, frame, form, size, side, method)
                error = np.abs(library.tensor(recipe, frame, form) - peer(with_blob)).mean() * 255
                if error > 2:
                    sys.exit(f"{name} from {form} is {error:.1f} levels from OpenCV's on average")
                ours, *theirs = race(
                    [
                        partial(library.prepare_and_free, recipe, frame, form),
                        partial(peer, with_blob),
                        partial(peer, with_numpy),
                    ]
                )
                print(
                    f"{name:13} {settings['resize']:9} {side} {form:4}  minfer {ours:5.2f} ms  "
                    f"OpenCV {min(theirs):5.2f} ms  {min(theirs) / ours:.2f}x  off by {error:.3f}"
                )


if __name__ == "__main__":
    main()
