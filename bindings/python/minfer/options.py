"""Session and run options, under ONNX Runtime's names."""

from __future__ import annotations

import enum
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from minfer.devices import OrtEpDevice
from minfer.errors import NoSuchEntry
from minfer.ort_value import OrtValue
from minfer.runtime import accept, lacking


class GraphOptimizationLevel(enum.IntEnum):
    """Any level but the first switches all of minfer's passes on."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Accepted; operators always run one after another, each on all threads."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    """Accepted; minfer chooses the order."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _entry(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise NoSuchEntry(f"the options have no entry {key!r}")
    return entries[key]


@dataclass(slots=True)
class SessionOptions:
    """How a model is opened. `isa`, `precision` and `device` take the values in minfer.h."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_profiling: bool = False
    profile_file_prefix: str = "minfer_profile"
    isa: str = "auto"
    precision: str = "f32"

    # These tune parts of ONNX Runtime that minfer does not have, and change nothing, with one
    # exception: without enable_cpu_mem_arena, each run gives its memory back to the system.
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    log_severity_level: int = 2
    log_verbosity_level: int = 0
    logid: str = ""
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    use_per_session_threads: bool = True

    # No such file is written, and the session warns.
    optimized_model_filepath: str | os.PathLike[str] = ""

    device: str = "cpu"  # a list of providers overrides it

    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _free_dimensions: dict[str, int] = field(default_factory=dict, repr=False)
    _initializers: dict[str, OrtValue] = field(default_factory=dict, repr=False)
    _providers: list[tuple[str, Mapping[str, Any]]] = field(default_factory=list, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Sets the option of minfer.h that follows "minfer."; other keys are only remembered."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """The session's inputs and outputs then have that size, and a run with another fails."""
        self._free_dimensions[name] = size

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Replaces an initializer, which must be one that the model lists as an input."""
        self._initializers[name] = value

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        self._initializers.update(zip(names, values, strict=True))

    def add_provider(self, name: str, options: Mapping[str, Any] | None = None) -> None:
        self._providers.append((name, dict(options or {})))

    def add_provider_for_devices(
        self, devices: Sequence[OrtEpDevice], options: Mapping[str, Any] | None = None
    ) -> None:
        self._providers += [(device.ep_name, dict(options or {})) for device in devices]

    def has_providers(self) -> bool:
        return bool(self._providers)

    add_free_dimension_override_by_denotation = set_load_cancellation_flag = accept
    set_provider_selection_policy = set_provider_selection_policy_delegate = accept
    set_ep_context_data_read_func = clear_ep_context_data_read_func = accept
    register_custom_ops_library = lacking("libraries of custom operators")
    add_external_initializers_from_files_in_memory = lacking("external data in memory")

    def _for_library(self) -> dict[str, str]:
        own = {key: value for key, value in self._entries.items() if key.startswith("minfer.")}
        return {
            "threads": str(max(self.intra_op_num_threads, 0)),
            "optimize": "1" if self.graph_optimization_level else "0",
            "profile": "1" if self.enable_profiling else "0",
            "isa": self.isa,
            "precision": self.precision,
            "device": self.device,
        } | {key.removeprefix("minfer."): value for key, value in own.items()}


class RunOptions:
    """Setting `terminate`, from any thread, stops the runs that were given these options."""

    def __init__(self) -> None:
        self.log_severity_level = 2
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._entries: dict[str, str] = {}
        self._terminate = bytearray(1)  # runs read it between their steps
        self._shrinks = False  # whether a run gives its memory back

    @property
    def terminate(self) -> bool:
        return bool(self._terminate[0])

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate[0] = bool(value)

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Only the key for shrinking the arena has an effect. It lists devices: "cpu:0;gpu:0"."""
        self._entries[key] = value
        if key == "memory.enable_memory_arena_shrinkage":
            self._shrinks = any(device.partition(":")[0] == "cpu" for device in value.split(";"))

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    add_active_adapter = lacking("LoRA adapters")
