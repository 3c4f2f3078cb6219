"""What the benchmarks need from a runtime, and how to pick one by name."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

Array = NDArray[Any]
Feeds = dict[str, Array]

KINDS = ("minfer", "onnxruntime", "openvino", "ncnn", "mnn", "wasm", "wasm-relaxed")


class EngineError(Exception):
    """A runtime could not convert, open or run a model."""


@dataclass(frozen=True)
class Setup:
    kind: str
    model: Path
    threads: int = 1
    isa: str | None = None
    library: Path | None = None
    precision: str = "f32"


class Engine(Protocol):
    """A runtime whose code is loaded. Only `open` and what follows it count as its cost."""

    def open(self, example: Feeds) -> None:
        """Loads the model. Only minfer and ONNX Runtime then accept other shapes."""

    def bind(self, feeds: Feeds) -> None: ...

    def run(self) -> None:
        """Computes the outputs of the bound inputs, with no more copying than the API forces."""

    def outputs(self) -> list[Array]:
        """Copies of the last run's outputs, in the model's order."""

    def describe(self) -> dict[str, str]:
        """The "version" and, where the runtime tells, the "isa" that it chose."""


def load_engine(setup: Setup) -> Engine:
    """Imports only the runtime asked for, so that no other's libraries or threads get in."""
    name = setup.kind.partition("-")[0]
    runtime: Callable[[Setup], Engine] = importlib.import_module(f"engine_{name}").Runtime
    return runtime(setup)
