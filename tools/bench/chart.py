"""Draws a race's JSON as an SVG chart: minfer's speed over the best peer's, for each model."""

import argparse
import json
from html import escape
from pathlib import Path

from report import BEST

WIDTH, LEFT, TOP = 720, 150, 56
BAR, GAP = 11, 8
COLOURS = ("#1f6feb", "#8bb8f8")


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR}" fill="{colour}"/>'


def draw(ratios: dict[str, dict[int, float]]) -> str:
    """`ratios` has each model's ratio at each thread count."""
    counts = sorted({count for model in ratios.values() for count in model})[: len(COLOURS)]
    scale = (WIDTH - LEFT - 60) / max(max(model.values()) for model in ratios.values())
    pitch = BAR * len(counts) + GAP
    height = TOP + pitch * len(ratios) + 24
    parts = [
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        text(LEFT, 20, "Speed against the faster of ONNX Runtime and OpenVINO"),
    ]
    for i, count in enumerate(counts):
        parts.append(bar(LEFT + 100 * i, 32, BAR, COLOURS[i]))
        parts.append(text(LEFT + 100 * i + 16, 42, f"{count} thread{'s' if count > 1 else ''}"))
    for row, name in enumerate(sorted(ratios, key=lambda name: -ratios[name][counts[0]])):
        top = TOP + row * pitch
        parts.append(text(LEFT - 8, top + pitch / 2, name, "end"))
        for i, count in enumerate(counts):
            ratio, y = ratios[name][count], top + i * BAR
            parts.append(bar(LEFT, y, ratio * scale, COLOURS[i]))
            parts.append(text(LEFT + ratio * scale + 4, y + BAR - 1, f"{ratio:.2f}x"))
    parts.append(f'<path d="M{LEFT + scale:.0f} {TOP - 4}V{height - 22}" stroke="black"/>')
    parts.append(text(LEFT + scale, height - 8, "the peer", "middle"))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("race", type=Path, help="what race.py --json wrote")
    parser.add_argument("chart", type=Path)
    args = parser.parse_args()
    ratios: dict[str, dict[int, float]] = {}
    for heat in json.loads(args.race.read_text())["heats"]:
        ratios.setdefault(heat["model"], {})[heat["threads"]] = heat["ratios"]["latency"][BEST]
    args.chart.write_text(draw(ratios))


if __name__ == "__main__":
    main()
