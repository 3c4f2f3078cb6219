"""Calls the command line, for the scripts in this folder."""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any


def photo_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser that already has --minfer."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--minfer", type=Path, default=Path("build/release/minfer"), help="default: %(default)s"
    )
    return parser


def answers(minfer: Path, model: Path, photos: list[Path], *flags: str) -> list[dict[str, Any]]:
    """One answer for each photo, in order."""
    call = [minfer.absolute(), model, *photos, "--json", *flags]
    lines = subprocess.run([*map(str, call)], check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line) for line in lines.splitlines()]
