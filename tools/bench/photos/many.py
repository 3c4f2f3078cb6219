"""Shows the command line's resident memory on its way through a folder of many photos."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from program import photo_parser

FORMATS = ["JPEG", "PNG", "WebP", "BMP", "GIF"]
SIZES = 20


def fill_folder(source: Path, folder: Path, count: int) -> None:
    """Sizes and formats vary, so that the allocator does not meet one pattern."""
    photo = Image.open(source).convert("RGB")
    kinds = SIZES * len(FORMATS)
    for number in range(count):
        path = folder / str(number)
        if number < kinds:
            step = number % SIZES
            resized = photo.resize((200 + 23 * step, 150 + 17 * (step * 7 % SIZES)))
            resized.save(path, FORMATS[number // SIZES])
        else:
            path.hardlink_to(folder / str(number % kinds))


def peak_megabytes(process: int) -> float:
    found = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[0]) * 1024 / 1e6


def main() -> None:
    parser = photo_parser(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--count", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # The extra photos keep the process alive for the last reading.
        fill_folder(arguments.photo, Path(folder), arguments.count + 500)
        call = [arguments.minfer.absolute(), arguments.model, folder, "--json"]
        with subprocess.Popen(call, stdout=subprocess.PIPE) as process:
            for done, _ in enumerate(process.stdout or (), 1):
                if done % (arguments.count // 10) == 0 and done <= arguments.count:
                    print(f"{done:6} photos: peak {peak_megabytes(process.pid):.1f} MB", flush=True)
    sys.exit(process.returncode)


if __name__ == "__main__":
    main()
