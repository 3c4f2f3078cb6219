"""The command-line arguments that the scripts here share."""

import argparse
from pathlib import Path


def positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive whole number")
    return int(text)


def existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).absolute()


def new_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser that already has --library."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--library",
        type=existing,
        default="build/release/libminfer.so",
        help="default: %(default)s",
    )
    return parser
