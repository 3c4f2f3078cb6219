"""State: one conversation or stream, whose KV cache or recurrent state stays in the library."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from minfer import _native
from minfer.errors import InvalidArgument, Unsupported
from minfer.options import RunOptions
from minfer.session import InferenceSession


class State:
    """Runs a model with some of its outputs tied to inputs, and keeps those between runs.

    `pairs` maps inputs to outputs; without it, those with the usual names are found. A KV cache
    grows as needed, or up to `max_tokens`, and is stored in float16 if `cache_dtype` says so.
    Any number of states share one session's weights.
    """

    def __init__(
        self,
        session: InferenceSession,
        pairs: Mapping[str, str] | None = None,
        *,
        max_tokens: int = 0,
        cache_dtype: DTypeLike | None = None,
    ) -> None:
        if pairs is None:
            usual = {
                name: _native.usual_state(session._base.native, name)
                for name in session._base.inputs
            }
            pairs = {name: output for name, output in usual.items() if output}
        if not pairs:
            raise InvalidArgument("no input and output have the usual names of state; pass `pairs`")
        stored = np.dtype(np.float32 if cache_dtype is None else cache_dtype)
        if stored not in (np.float16, np.float32) or max_tokens < 0:
            raise InvalidArgument(f"a cache cannot be {max_tokens} tokens of {stored}")
        self.pairs = dict(pairs)
        self._session, self._max_tokens, self._stored = session, max_tokens, stored
        self._native = _native.new_session(session._base.native)
        self._lock = threading.RLock()
        for name, output in pairs.items():
            _native.state_tie(self._native, name, output)
        _native.state_reserve(self._native, max_tokens, stored == np.float16)
        self._inputs = {n: None if n in pairs else arg for n, arg in session._base.inputs.items()}
        self._fed = {name for name in session._base.inputs if name not in pairs}
        self._tied = frozenset(session._indices_of(list(pairs.values())))
        self._untied = tuple(i for i in session._all_outputs if i not in self._tied)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """As InferenceSession.run, without the inputs and outputs that are state."""
        wanted = self._session._indices_of(output_names) if output_names else self._untied
        if not self._tied.isdisjoint(wanted):
            raise InvalidArgument("an output that is state is read as state[input_name]")
        if self._session._adjusts_feeds or input_feed.keys() != self._fed:
            if tied := self.pairs.keys() & input_feed.keys():
                raise InvalidArgument(f"{min(tied)!r} is state, and is set as state[name] = array")
            model, input_feed = self._session._completed(input_feed)
            if model is not self._session._base:
                raise Unsupported("a run with state cannot replace an initializer")
        terminate = run_options._terminate if run_options else None
        with self._lock:
            return _native.run(self._native, self._inputs, input_feed, wanted, terminate, None)

    @property
    def length(self) -> int:
        """The tokens in the KV cache."""
        with self._lock:
            return _native.state_length(self._native)

    def reset(self) -> None:
        self.truncate(0)

    def truncate(self, tokens: int) -> None:
        """Keeps the first `tokens` of the KV cache."""
        if tokens < 0:
            raise InvalidArgument(f"a cache cannot be cut to {tokens} tokens")
        with self._lock:
            _native.state_truncate(self._native, tokens)

    def copy(self) -> State:
        """Another state that goes on from the same point."""
        other = State(
            self._session, self.pairs, max_tokens=self._max_tokens, cache_dtype=self._stored
        )
        with self._lock:
            _native.state_copy(other._native, self._native)
        return other

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> State:
        """The session's weights stay shared."""
        return self.copy()

    def __getitem__(self, input_name: str) -> NDArray[Any]:
        """A copy of what that input will be fed next."""
        with self._lock:
            return _native.state_get(self._native, input_name)

    def __setitem__(self, input_name: str, value: NDArray[Any]) -> None:
        if input_name not in self.pairs:
            raise InvalidArgument(f"input {input_name!r} is not tied to an output")
        declared = self._session._base.inputs[input_name]
        with self._lock:
            _native.state_set(
                self._native, input_name, declared.convert(value), declared._element_type
            )
