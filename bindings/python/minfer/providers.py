"""ONNX Runtime's execution providers, as names for minfer's devices."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from minfer import _native
from minfer.devices import PROVIDER
from minfer.errors import Unsupported

OPENCL_PROVIDER = "OpenCLExecutionProvider"

Providers = Sequence[str | tuple[str, Mapping[Any, Any]]]


def get_all_providers() -> list[str]:
    """The CPU comes first, so that it stays the choice of an app that passes the whole list."""
    return [PROVIDER, OPENCL_PROVIDER]


def get_available_providers() -> list[str]:
    try:
        _native.count_devices()
    except Unsupported:
        return [PROVIDER]
    return get_all_providers()


def choose_device(
    providers: Providers, provider_options: Sequence[Mapping[Any, Any]] | None
) -> str:
    """The option `device` for the first of the providers that minfer has.

    Without OpenCL it warns if the CPU is listed too, and otherwise fails.
    """
    given = dict(enumerate(provider_options or []))
    listed = dict(
        (entry, given.get(index, {})) if isinstance(entry, str) else entry
        for index, entry in enumerate(providers)
    )
    known = [name for name in listed if name in get_all_providers()]
    if listed and not known:
        warnings.warn(f"minfer runs on the CPU, not on {', '.join(listed)}", stacklevel=3)
    if known[:1] != [OPENCL_PROVIDER]:
        return "cpu"
    try:
        _native.count_devices()
    except Unsupported as error:
        if PROVIDER not in known:
            raise
        warnings.warn(f"minfer runs on the CPU: {error}", stacklevel=3)
        return "cpu"
    return f"opencl:{listed[OPENCL_PROVIDER].get('device_id', 0)}"
