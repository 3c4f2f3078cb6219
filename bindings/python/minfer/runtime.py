"""The functions of ONNX Runtime's module, and the classes of what minfer lacks."""

import warnings
from typing import Any, NoReturn

from minfer import _native
from minfer.devices import OrtEpDevice
from minfer.errors import Unsupported

# The release whose interface is followed. The name of stand_in's metadata folder has it too.
ONNXRUNTIME_VERSION = "1.32.0"


def get_ep_devices() -> list[OrtEpDevice]:
    return [OrtEpDevice()]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return ONNXRUNTIME_VERSION


def get_build_info() -> str:
    return f"minfer {_native.version()}, with the interface of ONNX Runtime {ONNXRUNTIME_VERSION}"


def print_debug_info() -> None:
    print(get_build_info())


def has_collective_ops() -> bool:
    return False


def accept(*arguments: Any, **keywords: Any) -> None:
    """Changes nothing: it tunes something that minfer does not have."""


set_default_logger_severity = set_default_logger_verbosity = set_default_logger_callback = accept
enable_telemetry_events = disable_telemetry_events = accept
create_and_register_allocator = create_and_register_allocator_v2 = accept
preload_dlls = set_global_thread_pool_sizes = accept


def set_seed(seed: int) -> None:
    warnings.warn("minfer's random operators take a seed from their attribute alone", stacklevel=2)


def lacking(what: str) -> Any:
    """A function, or a method, that says what is missing."""

    def refuse(*arguments: Any, **keywords: Any) -> NoReturn:
        raise Unsupported(f"minfer does not have ONNX Runtime's {what}")

    return refuse


register_execution_provider_library = lacking("plug-in providers")
unregister_execution_provider_library = lacking("plug-in providers")


class SparseTensor:
    __init__ = sparse_coo_from_numpy = sparse_csr_from_numpy = lacking("sparse tensors")


class LoraAdapter:
    __init__ = lacking("LoRA adapters")


class AdapterFormat:
    __init__ = read_adapter = lacking("LoRA adapters")


class ModelCompiler:
    __init__ = lacking("compiled models")
