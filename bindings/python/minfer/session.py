"""InferenceSession, with ONNX Runtime's methods."""

from __future__ import annotations

import copy
import functools
import json
import os
import threading
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minfer import _native
from minfer.devices import PROVIDER, OrtEpDevice, OrtMemoryInfo
from minfer.errors import InvalidArgument, Unsupported
from minfer.io_binding import IOBinding
from minfer.model import Model
from minfer.options import RunOptions, SessionOptions
from minfer.ort_value import OrtValue
from minfer.providers import OPENCL_PROVIDER, Providers, choose_device
from minfer.runtime import accept, lacking
from minfer.values import Array, NodeArg

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

ModelSource = str | os.PathLike[str] | bytes | bytearray | memoryview


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


@functools.cache
def _background_threads(process: int) -> Executor:
    """Each process needs its own, since a fork keeps no threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(thread_name_prefix="minfer")


class InferenceSession:
    """An ONNX model, from a path or from bytes. Any number of threads may run it at once.

    Other keywords, such as ONNX Runtime's `disabled_optimizers`, change nothing.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        **keywords: Any,
    ) -> None:
        options = copy.deepcopy(sess_options) or SessionOptions()
        if providers := providers or options._providers:
            options.device = choose_device(providers, provider_options)
        if options.optimized_model_filepath:
            warnings.warn("minfer writes no optimized_model_filepath", stacklevel=2)
        if isinstance(path_or_bytes, str | os.PathLike):
            self._open(Path(os.fsdecode(path_or_bytes)), options)
        elif isinstance(path_or_bytes, bytes | bytearray | memoryview):
            self._open(bytes(path_or_bytes), options)
        else:
            raise TypeError(f"a model is a path or bytes, not {type(path_or_bytes).__name__}")

    def _open(self, source: Path | bytes, options: SessionOptions) -> None:
        self._base = model = Model(source, options)
        if fixed := options._initializers.keys() - model.overridable.keys():
            raise Unsupported(
                f"the initializer {min(fixed)!r} cannot be replaced, since it is not an input"
            )
        self._source = source.absolute() if isinstance(source, Path) else source
        self._variants: dict[tuple[str, ...], Model] = {}  # by the initializers that are fed
        self._output_indices = {output.name: i for i, output in enumerate(model.outputs)}
        self._all_outputs = tuple(range(len(model.outputs)))
        self._adjusts_feeds = bool(options._initializers or options._free_dimensions)
        self._events: list[dict[str, Any]] | None = [] if options.enable_profiling else None
        self._profiling_start_time_ns = time.time_ns() if options.enable_profiling else 0

        # ONNX Runtime's private attributes, which libraries read.
        self._sess_options = options
        self._model_path = str(source) if isinstance(source, Path) else None
        self._model_bytes = None if isinstance(source, Path) else source
        self._inputs_meta, self._outputs_meta = list(model.inputs.values()), model.outputs
        self._providers, self._provider_options = self.get_providers(), self.get_provider_options()

    def __getstate__(self) -> tuple[Path | bytes, SessionOptions]:
        """A pickle holds the path or the bytes that the model came from."""
        return self._source, self._sess_options

    def __setstate__(self, state: tuple[Path | bytes, SessionOptions]) -> None:
        self._open(*state)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Gives the named outputs, or all of them, as new arrays. A sequence is a list."""
        wanted = self._indices_of(output_names) if output_names else self._all_outputs
        return self._run(wanted, input_feed, run_options, None)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        wanted = self._indices_of(output_names) if output_names else self._all_outputs
        outputs = self._run(wanted, input_dict_ort_values, run_options, None)
        return [self._base.outputs[i]._wrap(y) for i, y in zip(wanted, outputs, strict=True)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback(outputs, user_data, error)`; no error is ""."""

        def report(future: Future[list[Any]]) -> None:
            error = future.exception()
            callback([] if error else future.result(), user_data, str(error or ""))

        threads = _background_threads(os.getpid())
        future = threads.submit(self.run, output_names, dict(input_feed), run_options)
        future.add_done_callback(report)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding._targets:
            raise InvalidArgument("no output is bound")
        arrays: list[Array | None] = [None] * len(self._all_outputs)
        wanted = []
        indices = self._indices_of(list(iobinding._targets))
        for index, target in zip(indices, iobinding._targets.values(), strict=True):
            arrays[index] = target._memory() if target else None
            if arrays[index] is None:
                wanted.append(index)
        outputs = self._run(tuple(wanted), iobinding._inputs, run_options, tuple(arrays))
        for index, output in zip(wanted, outputs, strict=True):
            node = self._base.outputs[index]
            iobinding._receive(node.name, node._wrap(output))

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta.copy()

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta.copy()

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The first run that feeds some of these opens the model again, with them as inputs."""
        return list(self._base.overridable.values())

    def get_modelmeta(self) -> ModelMetadata:
        texts, custom = dict(self._base.properties), dict(self._base.metadata)
        return ModelMetadata(version=int(texts.pop("version")), custom_metadata_map=custom, **texts)

    def get_session_options(self) -> SessionOptions:
        return copy.deepcopy(self._sess_options)

    def get_providers(self) -> list[str]:
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        kind, _, index = self._sess_options._for_library()["device"].partition(":")
        device = {OPENCL_PROVIDER: {"device_id": index or "0"}} if kind == "opencl" else {}
        return device | {PROVIDER: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
    ) -> None:
        """Opens the model again if that changes its device."""
        options = self.get_session_options()
        options.device = choose_device(providers or [], provider_options)
        if options.device != self._sess_options.device:
            self._open(self._source, options)

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._inputs_meta]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._outputs_meta]

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return [OrtEpDevice() for _ in self._inputs_meta]

    def get_tuning_results(self) -> list[Any]:
        return []

    create_ortvalue_from_shape_and_type = OrtValue.ortvalue_from_shape_and_type
    enable_fallback = disable_fallback = release_captured_graph = accept
    set_ep_dynamic_options = set_tuning_results = accept
    run_with_ortvaluevector = lacking("OrtValueVector")
    get_provider_graph_assignment_info = lacking("assignment of nodes to providers")

    def get_profiling_start_time_ns(self) -> int:
        return self._profiling_start_time_ns

    def end_profiling(self) -> str:
        """Writes the runs so far in Chrome's trace format, and gives the file's name."""
        events, self._events = self._events, None
        if events is None:
            return ""
        path = Path(f"{self._sess_options.profile_file_prefix}_{time.time_ns()}.json")
        path.write_text(json.dumps(events))
        return str(path)

    def _indices_of(self, names: Sequence[str]) -> tuple[int, ...]:
        if isinstance(names, str):
            raise TypeError(f"output_names is a list, such as [{names!r}], or None")
        try:
            return tuple(map(self._output_indices.__getitem__, names))
        except KeyError as name:
            known = list(self._output_indices)
            raise InvalidArgument(f"there is no output {name}; the model has {known}") from None

    def _check_input(self, name: str) -> None:
        if name not in self._base.inputs and name not in self._base.overridable:
            known = list(self._base.inputs)
            raise InvalidArgument(f"there is no input {name!r}; the model has {known}")

    def _completed(self, feed: Mapping[str, Any]) -> tuple[Model, dict[str, Any]]:
        """The variant of the model that takes these inputs, and a feed with all of its inputs."""
        feed = {**self._sess_options._initializers, **feed}
        for name in feed:
            self._check_input(name)
        model = self._base
        if overridden := tuple(sorted(feed.keys() - model.inputs.keys())):
            if overridden not in self._variants:
                self._variants[overridden] = Model(self._source, self._sess_options, overridden)
            model = self._variants[overridden]
        if self._sess_options._free_dimensions:
            for name, value in feed.items():
                model.inputs[name]._check_shape(value)
        return model, {name: feed.get(name) for name in model.inputs}

    def _run(
        self,
        wanted: tuple[int, ...],
        feed: Mapping[str, Any],
        options: RunOptions | None,
        targets: tuple[Array | None, ...] | None,
    ) -> list[Any]:
        model = self._base
        if self._adjusts_feeds or feed.keys() != model.inputs.keys():
            model, feed = self._completed(feed)
        try:
            session = model.idle.pop()
        except IndexError:
            session = _native.new_session(model.native)
        try:
            began = 0 if self._events is None else time.perf_counter()
            terminate = options._terminate if options else None
            outputs = _native.run(session, model.inputs, feed, wanted, terminate, targets)
            if began:
                self._record_steps(session, began)
            return outputs
        finally:
            if not self._sess_options.enable_cpu_mem_arena or (options and options._shrinks):
                _native.trim(session)
            model.idle.append(session)

    def _record_steps(self, session: _native.Session, began: float) -> None:
        if (events := self._events) is not None:
            place = {"cat": "Node", "ph": "X", "pid": os.getpid(), "tid": threading.get_native_id()}
            for name, operator, start, seconds in _native.steps(session):
                span = {"ts": (began + start) * 1e6, "dur": seconds * 1e6}
                events.append({"name": name, "args": {"op_name": operator}, **place, **span})
