"""Compares minfer with ONNX Runtime on exports of scikit-learn, LightGBM and XGBoost.

`agree` checks their results. `race` times tree ensembles at 1 row and at 10,000.
"""

import argparse
import sys
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from classical_exports import Export, forests, on_tables, on_text
from python_sessions import VERSIONS, open_sessions, race_calls

ROUNDS = 5
TOLERANCE = 1e-4


def difference(got: Any, expected: Any) -> float:
    """Relative to the largest expected number. Labels, keys, types and shapes must be equal."""
    if isinstance(expected, list):
        if [sorted(row) for row in got] != [sorted(row) for row in expected]:
            return np.inf
        got, expected = (np.array([[r[k] for k in sorted(r)] for r in m]) for m in (got, expected))
    if got.dtype != expected.dtype or got.shape != expected.shape:
        return np.inf
    if expected.dtype.kind != "f":
        return 0 if np.array_equal(got, expected) else np.inf
    return float(np.abs(got - expected).max() / np.abs(expected).max())


def worst_difference(sessions: list[Any], feed: dict[str, Any]) -> float:
    results = [session.run(None, feed) for session in sessions]
    return float(np.max([difference(*pair) for pair in zip(*results, strict=True)]))


def agree(exports: Iterable[Export]) -> bool:
    worst = []
    for export in exports:
        worst.append(worst_difference(open_sessions(export.model, 1), export.feed))
        print(f"{'ok  ' if worst[-1] <= TOLERANCE else 'FAIL'} {worst[-1]:.1e}  {export.name}")
    passed = sum(each <= TOLERANCE for each in worst)
    print(f"{passed} of {len(worst)} agree; the largest difference is {np.max(worst):.1e}")
    return passed == len(worst)


def race(exports: Iterable[Export], threads: int) -> bool:
    """Single rows are timed both as one row again and again, and as a new row at each call."""
    agreed = True
    for export in exports:
        sessions, x = open_sessions(export.model, threads), export.feed["X"]
        # On more threads ONNX Runtime adds votes in another order, and so breaks ties otherwise.
        reference = open_sessions(export.model, 1)[1]
        agreed &= worst_difference([sessions[0], reference], export.feed) <= TOLERANCE
        workloads = {
            "same row": [{"X": x[:1]}] * 300,
            "new rows": [{"X": x[i : i + 1]} for i in range(300)],
            f"{len(x)} rows": [export.feed] * 3,
        }
        figures = []
        for name, feeds in workloads.items():
            ours, theirs = race_calls(sessions, feeds, ROUNDS)
            figures.append(f"{name} {ours:.1f} us, {theirs / ours:.2f}x")
        print(f"{export.name}: {'; '.join(figures)}", flush=True)
    return agreed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["agree", "race"])
    parser.add_argument("--threads", type=int, default=1, help="for the race")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the fits are short, and many do not converge
    print(VERSIONS)
    if arguments.task == "agree":
        agreed = agree([*on_tables(), *on_text()])
    else:
        agreed = race(list(forests()), arguments.threads)
    sys.exit(0 if agreed else "some results differ")


if __name__ == "__main__":
    main()
