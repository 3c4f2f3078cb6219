"""Turns a race's results into ratios, Markdown tables and JSON. Above 1, the first engine wins."""

import math
import statistics
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from heat import Entry

# The headline ratio is against whichever of these is better on each model.
MAIN_PEERS = ("onnxruntime", "openvino")
BEST = "best peer"


@dataclass(frozen=True)
class Heat:
    model: str
    threads: int
    entries: dict[str, Entry]


@dataclass(frozen=True)
class Measure:
    title: str
    unit: float
    samples: Callable[[Entry], list[float]]


MEASURES = {
    "latency": Measure("Latency in ms", 1e-3, lambda entry: entry.round_seconds),
    "first_result": Measure(
        "Open to first result in ms", 1e-3, lambda entry: [entry.first_result_seconds]
    ),
    "peak_memory": Measure("Peak memory in MB", 1e6, lambda entry: [entry.peak_bytes]),
}


def ratios(heat: Heat, measure: Measure) -> dict[str, float]:
    """For each rival that finished, the median over the rounds of its cost over the first's."""
    (_, subject), *rivals = heat.entries.items()
    if subject.failure or min(measure.samples(subject)) <= 0:
        return {}
    found = {}
    for name, rival in rivals:
        if rival.failure is None:
            pairs = zip(measure.samples(rival), measure.samples(subject), strict=True)
            found[name] = statistics.median(theirs / ours for theirs, ours in pairs)
    if against_peers := [found[name] for name in MAIN_PEERS if name in found]:
        found[BEST] = min(against_peers)
    return found


def summarise(heats: list[Heat], measure: Measure) -> dict[str, dict[str, float]]:
    columns: dict[str, list[float]] = {}
    for heat in heats:
        for name, ratio in ratios(heat, measure).items():
            columns.setdefault(name, []).append(ratio)
    return {
        name: {
            "geometric_mean": math.prod(values) ** (1 / len(values)),
            "worst": min(values),
            "models": len(values),
        }
        for name, values in columns.items()
    }


def by_threads(heats: list[Heat]) -> dict[int, list[Heat]]:
    counts = sorted({heat.threads for heat in heats})
    return {count: [heat for heat in heats if heat.threads == count] for count in counts}


def cell(heat: Heat, name: str, measure: Measure) -> str:
    ratio = ratios(heat, measure).get(name)
    if name == BEST:
        return "" if ratio is None else f"**{ratio:.2f}x**"
    if heat.entries[name].failure:
        return "failed"
    cost = statistics.median(measure.samples(heat.entries[name])) / measure.unit
    text = f"{cost:.2f}" if cost < 100 else f"{cost:.0f}"
    return text if ratio is None else f"{text} ({ratio:.2f}x)"


def table(heats: list[Heat], measure: Measure) -> list[str]:
    summary = summarise(heats, measure)
    names = [*heats[0].entries, *([BEST] if BEST in summary else [])]
    rows = [["Model", *names], ["---", *("---:" for _ in names)]]
    rows += [[heat.model, *(cell(heat, name, measure) for name in names)] for heat in heats]

    def total(name: str, key: str) -> str:
        if name not in summary:
            return ""
        count = summary[name]["models"]
        return f"{summary[name][key]:.2f}x" + (f" (of {count})" if count < len(heats) else "")

    if len(heats) > 1:
        rows.append(["Geometric mean", *(total(name, "geometric_mean") for name in names)])
        rows.append(["Worst", *(total(name, "worst") for name in names)])
    return [f"| {' | '.join(row)} |" for row in rows]


def as_markdown(heats: list[Heat], machine: str, measures: list[str]) -> str:
    lines = []
    for measure in (MEASURES[key] for key in measures):
        for threads, group in by_threads(heats).items():
            heading = f"{measure.title}, {threads} thread{'s' if threads > 1 else ''}"
            lines += [heading, "", *table(group, measure), ""]
    entries = [(heat, name, entry) for heat in heats for name, entry in heat.entries.items()]
    engines = {name: " ".join([name, *e.about.values()]) for _, name, e in entries if e.about}
    lines.append(f"{machine}; {', '.join(engines.values())}.")
    errors: dict[str, float] = {}
    for _, name, entry in entries:
        if entry.error is not None and not entry.failure:
            errors[name] = max(entry.error, errors.get(name, 0))
    if errors:
        listed = ", ".join(f"{name} {error:.1e}" for name, error in errors.items())
        lines.append(f"Largest error, as a share of the output's largest magnitude: {listed}.")
    failures = [f"- {h.model}, {name}: {e.failure}" for h, name, e in entries if e.failure]
    return "\n".join([*lines, *dict.fromkeys(failures)])


def as_json(heats: list[Heat], machine: str) -> dict[str, Any]:
    def record(heat: Heat) -> dict[str, Any]:
        result = asdict(heat)
        for entry in result["entries"].values():
            if entry["error"] == math.inf:
                entry["error"] = None
        return result | {"ratios": {key: ratios(heat, m) for key, m in MEASURES.items()}}

    summaries = [
        {"threads": threads} | {key: summarise(group, m) for key, m in MEASURES.items()}
        for threads, group in by_threads(heats).items()
    ]
    return {"machine": machine, "heats": [record(heat) for heat in heats], "summary": summaries}
