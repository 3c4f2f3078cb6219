"""What a user would write with Pillow and ONNX Runtime: peer_script.py [--draft] MODEL PHOTO...

It preprocesses as timm's ResNet-18 does, and prints each photo's class and score. With --draft,
Pillow decodes a large JPEG at a fraction of its size.
"""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

SIDE, SHORT_SIDE = 224, 235
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)


def read_photo(path: str, draft: bool) -> Image.Image:
    file = Image.open(path)
    if draft:
        file.draft("RGB", (2 * SHORT_SIDE, 2 * SHORT_SIDE))
    ImageOps.exif_transpose(file, in_place=True)
    photo = file if file.mode == "RGB" else file.convert("RGB")
    width, height = (side * SHORT_SIDE // min(photo.size) for side in photo.size)
    left, top = round((width - SIDE) / 2), round((height - SIDE) / 2)
    resized = photo.resize((width, height), Image.Resampling.BICUBIC)
    return resized.crop((left, top, left + SIDE, top + SIDE))


def main() -> None:
    model, *paths = (argument for argument in sys.argv[1:] if argument != "--draft")
    session = onnxruntime.InferenceSession(model)
    for path in paths:
        pixels = np.asarray(read_photo(path, "--draft" in sys.argv), np.float32)
        tensor = ((pixels / 255 - MEAN) / STD).transpose(2, 0, 1)[None]
        logits = session.run(None, {session.get_inputs()[0].name: tensor})[0][0]
        print(logits.argmax(), 1 / np.exp(logits - logits.max()).sum())


if __name__ == "__main__":
    main()
