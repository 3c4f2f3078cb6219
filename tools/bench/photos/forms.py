"""Saves one photo in each form that Pillow writes, and classifies them all.

Each must give the class of the photo as it is, with a score within 0.05.
"""

import math
import sys
import tempfile
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image
from program import answers, photo_parser

TOLERANCE = 0.05

# What a camera stores with each orientation.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def save_forms(photo: Image.Image, folder: Path) -> None:
    def save(name: str, picture: Image.Image, **options: Any) -> None:
        picture.save(folder / name, **{"quality": 95, **options})

    def save_turned(name: str, picture: Image.Image, orientation: int) -> None:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        save(name, picture.transpose(STORED[orientation]), exif=exif)

    save("baseline.jpg", photo)
    save("progressive.jpg", photo, progressive=True)
    save("full-chroma.jpg", photo, subsampling=0)
    save("cmyk.jpg", photo.convert("CMYK"))
    for orientation in STORED:
        save_turned(f"orientation-{orientation}.jpg", photo, orientation)
    save_turned("orientation-6.png", photo, 6)
    save_turned("orientation-6.webp", photo, 6)
    save_turned("enlarged.jpg", photo.resize((photo.width * 9, photo.height * 9)), 6)
    save("palette.png", photo.quantize())
    save("alpha.png", photo.convert("RGBA"))
    save("plain.bmp", photo)
    save("alpha.bmp", photo.convert("RGBA"))
    save("palette.bmp", photo.quantize())
    save("still.gif", photo)
    save("animated.gif", photo, save_all=True, append_images=[Image.new("RGB", photo.size)])
    save("lossy.webp", photo)
    save("lossless.webp", photo.convert("RGBA"), lossless=True)
    save("animated.webp", photo, save_all=True, append_images=[Image.new("RGB", photo.size)])
    save("a PNG, 猫.jpg", photo, format="PNG")
    save("no ending", photo, format="JPEG")


def main() -> None:
    parser = photo_parser(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("photo", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        save_forms(Image.open(arguments.photo).convert("RGB"), Path(folder))
        photos = [arguments.photo, *sorted(Path(folder).iterdir())]
        found = answers(arguments.minfer, arguments.model, photos, "--top", "1")
    clean = found[0]["classes"][0]
    worst = 0.0
    for answer in found:
        best = answer["classes"][0]
        error = abs(best["score"] - clean["score"]) if best["index"] == clean["index"] else math.inf
        worst = max(worst, error)
        print(f"{Path(answer['image']).name:22} {best['label']} {best['score']:.3f}")
    print(f"{len(found) - 1} forms; the score moves by at most {worst:.4f}")
    sys.exit(worst > TOLERANCE)


if __name__ == "__main__":
    main()
