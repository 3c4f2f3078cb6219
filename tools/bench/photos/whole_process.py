"""Times the whole process against peer_script.py: on one photo, and on 12-megapixel JPEGs.

The model is timm's ResNet-18: models/classifier.onnx, or the export from models/export_hub.py.
Both programs use every CPU. They run in turns, and a ratio is the median of the rounds' ratios.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from program import photo_parser

CAMERA_SIZE = (4000, 3000)
PEER = [sys.executable, str(Path(__file__).with_name("peer_script.py"))]


def save_camera_photos(source: Path, folder: Path, count: int) -> list[Path]:
    """Grain gives the files the size of a camera's, which decoding time depends on."""
    smooth = np.asarray(Image.open(source).convert("RGB").resize(CAMERA_SIZE), np.int16)
    grain = np.random.default_rng(0).integers(-10, 11, (*smooth.shape[:2], 1), np.int16)
    paths = [folder / f"{number}.jpg" for number in range(count)]
    Image.fromarray((smooth + grain).clip(0, 255).astype(np.uint8)).save(paths[0], quality=90)
    for path in paths[1:]:
        path.hardlink_to(paths[0])
    return paths


def timed(call: list[str]) -> tuple[float, list[str]]:
    start = time.perf_counter()
    result = subprocess.run(call, check=True, capture_output=True, text=True)
    return time.perf_counter() - start, result.stdout.splitlines()


def race(ours: list[str], theirs: list[str], rounds: int) -> str:
    times = []
    for _ in range(rounds + 1):
        (our_time, our_lines), (their_time, their_lines) = timed(ours), timed(theirs)
        times.append((our_time, their_time, their_time / our_time))
        for our_line, their_line in zip(our_lines, their_lines, strict=True):
            best, (index, score) = json.loads(our_line)["classes"][0], their_line.split()
            if best["index"] != int(index) or abs(best["score"] - float(score)) > 0.02:
                sys.exit(f"the answers differ: {best} against {their_line}")
    # The first round fills the file cache.
    our_time, their_time, ratio = map(statistics.median, zip(*times[1:], strict=True))
    return f"minfer {our_time * 1e3:.0f} ms, script {their_time * 1e3:.0f} ms, {ratio:.2f}x"


def main() -> None:
    parser = photo_parser(__doc__)
    parser.add_argument("model")
    parser.add_argument("photo", type=Path)
    parser.add_argument("--count", type=int, default=16, help="of large JPEGs; 0 for none")
    arguments = parser.parse_args()
    ours = [str(arguments.minfer.absolute()), arguments.model, "--json"]
    theirs = [*PEER, arguments.model]
    photo = str(arguments.photo)
    print("one photo:", race([*ours, photo], [*theirs, photo], 21), flush=True)
    if not arguments.count:
        return
    with tempfile.TemporaryDirectory() as folder:
        paths = save_camera_photos(arguments.photo, Path(folder), arguments.count)
        print(f"{len(paths)} JPEGs of {paths[0].stat().st_size / 1e6:.1f} MB:")
        for flags in ([], ["--draft"]):
            result = race([*ours, folder], [*theirs, *flags, *map(str, paths)], 3)
            print(" ", result, *flags, flush=True)


if __name__ == "__main__":
    main()
