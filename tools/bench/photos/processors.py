"""Holds the image library's tensor against that of every image processor class in transformers.

Each class is tried with its defaults, in the file that transformers writes and in one that names
only the class, and then with other settings, one change at a time. Either the tensor has the same
shape and is within LEVELS of 255 everywhere, or the recipe's summary says what is not known.
Files name only the classes that use torchvision, so their twins for Pillow are left out.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import transformers
from library import ImageLibrary, echo_model
from PIL import Image

# torchvision resamples bytes with fewer bits than Pillow, and some classes resample floats.
LEVELS = 2.5
SHAPES = [(451, 300), (187, 333), (224, 224), (1023, 241)]
BOX = {"max_height": 200, "max_width": 280}
CHANGES: list[dict[str, Any]] = [
    {"size": 200},
    {"size": 200, "max_size": 300},
    {"size": [180, 260]},
    {"size": {"height": 180, "width": 260}},
    {"size": {"shortest_edge": 250}},
    {"size": {"shortest_edge": 250, "longest_edge": 401}},
    {"size": {"longest_edge": 301}},
    {"size": BOX},
    {"size": BOX, "do_pad": True, "pad_size": {"height": 288, "width": 320}},
    {"do_center_crop": True, "crop_size": {"height": 151, "width": 333}},
    {"do_center_crop": False},
    {"do_resize": False},
    {"do_rescale": False},
    {"do_normalize": False},
    {"do_normalize": True, "image_mean": [0.1, 0.2, 0.3], "image_std": [0.6, 0.5, 0.4]},
    {"rescale_factor": 1 / 127.5, "rescale_offset": True},
    {"do_pad": True},
    {"do_pad": False},
    {"do_pad": True, "size_divisor": 14},
    {"size_divisor": 20},
    {"keep_aspect_ratio": True, "ensure_multiple_of": 14},
    {"crop_pct": 0.8, "size": {"shortest_edge": 200}},
    {"do_thumbnail": False, "do_pad": False},
    {"do_flip_channel_order": False, "include_top": False},
    {"resample": 3},
    {"resample": 4},
]


def class_names() -> list[str]:
    names = [name for name in dir(transformers) if name.endswith("ImageProcessor")]
    return [name for name in names if not name.startswith(("Auto", "Base"))]


def files_of(name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Files to try, each with words for what is special about it."""
    bare = {"image_processor_type": name}
    yield "the name alone", bare
    try:
        whole = json.loads(getattr(transformers, name)().to_json_string())
    except (TypeError, ValueError, AttributeError, ImportError):
        whole = bare
    yield "defaults", whole
    for change in CHANGES:
        yield json.dumps(change), {**whole, **change}


def their_tensor(name: str, file: dict[str, Any], photo: Image.Image) -> Any:
    """None where the class refuses these settings."""
    try:
        processor = getattr(transformers, name).from_dict({**file, "apply_ocr": False})
        return processor(photo, return_tensors="pt")["pixel_values"].float().numpy()
    except (TypeError, ValueError, RuntimeError, AttributeError, KeyError):
        return None


def judge(library: ImageLibrary, name: str, file: dict[str, Any], photos: list[Any]) -> str:
    """Gives "not known", "refused" (by transformers), "match", or words for the difference."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "preprocessor_config.json").write_text(json.dumps(file))
        try:
            recipe = library.recipe(echo_model([1, 3, "height", "width"]), Path(folder), {})
        except RuntimeError as error:
            return "refused" if their_tensor(name, file, photos[0]) is None else str(error)
    if "not known" in library.summary(recipe):
        return "not known"
    verdict = "refused"
    for photo in photos:
        if (theirs := their_tensor(name, file, photo)) is None:
            continue
        ours = library.tensor(recipe, np.asarray(photo))
        if ours.shape != theirs.shape:
            return f"{ours.shape}, not {theirs.shape}, for a photo of {photo.size}"
        levels = np.abs(ours - theirs).max() / np.ptp(theirs, axis=(0, 2, 3)).max() * 255
        if not levels <= LEVELS:
            return f"off by {levels:.1f} levels, for a photo of {photo.size}"
        verdict = "match"
    return verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libminfer_image.so")
    parser.add_argument("photo", type=Path, help="one with black and white in it")
    parser.add_argument("classes", nargs="*", help="default: all")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    library = ImageLibrary(arguments.library)
    photos = [Image.open(arguments.photo).convert("RGB").resize(shape) for shape in SHAPES]
    classes: Counter[str] = Counter()
    files: Counter[str] = Counter()
    for name in arguments.classes or class_names():
        for words, file in files_of(name):
            verdict = judge(library, name, file, photos)
            if verdict not in ("match", "not known", "refused"):
                print(f"{name} with {words}: {verdict}", flush=True)
                verdict = "differ"
            files[verdict] += 1
            classes[verdict] += words == "defaults"
    print(
        f"transformers {transformers.__version__}\nclasses: {dict(classes)}\nfiles: {dict(files)}"
    )
    if files["differ"] or not files["match"]:
        sys.exit(1)


if __name__ == "__main__":
    main()
