"""Pipes a video from ffmpeg through the command and back, as JPEG and as PPM.

It fails if a frame is lost, among the answers or in the annotated video, and shows the command's
resident memory on the way.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from many import peak_megabytes
from program import photo_parser

FRAMES = 1000
FFMPEG = ["ffmpeg", "-v", "error", "-nostdin", "-y"]


def count_frames(video: Path) -> int:
    call = "ffprobe -v error -count_packets -show_entries stream=nb_read_packets -of csv=p=0"
    return int(subprocess.check_output([*call.split(), video]))


def pipe_through(minfer: Path, model: Path, video: Path, codec: str, annotated: Path) -> list[int]:
    """Gives the numbers of the frames that were answered."""
    decode = [
        *FFMPEG,
        "-i",
        str(video),
        "-frames:v",
        str(FRAMES),
        "-f",
        "image2pipe",
        "-c:v",
        codec,
        "-",
    ]
    encode = [*FFMPEG, "-f", "image2pipe", "-i", "-", "-preset", "ultrafast", str(annotated)]
    numbers = []
    with (
        subprocess.Popen(decode, stdout=subprocess.PIPE) as decoder,
        subprocess.Popen(encode, stdin=subprocess.PIPE) as encoder,
    ):
        assert encoder.stdin
        out = encoder.stdin.fileno()
        call = [str(minfer.absolute()), str(model), "-", "--json", "--frames", f"/dev/fd/{out}"]
        with subprocess.Popen(
            call, stdin=decoder.stdout, stdout=subprocess.PIPE, pass_fds=[out]
        ) as ours:
            for line in ours.stdout or ():
                numbers.append(json.loads(line)["frame"])
                if len(numbers) in (FRAMES // 10, FRAMES // 2, FRAMES * 9 // 10):
                    print(
                        f"{codec:5} {len(numbers)} frames: peak {peak_megabytes(ours.pid):.1f} MB"
                    )
    return numbers


def main() -> None:
    parser = photo_parser(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("video", type=Path, help=f"of {FRAMES} frames or more")
    arguments = parser.parse_args()
    for codec in ("mjpeg", "ppm"):
        with tempfile.TemporaryDirectory() as folder:
            annotated = Path(folder) / "annotated.mp4"
            numbers = pipe_through(
                arguments.minfer, arguments.model, arguments.video, codec, annotated
            )
            written = count_frames(annotated)
        print(f"{codec:5} {len(numbers)} frames answered, and {written} in the annotated video")
        if numbers != [*range(FRAMES)] or written != FRAMES:
            sys.exit("a frame was lost")


if __name__ == "__main__":
    main()
