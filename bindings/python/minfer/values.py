"""A model's inputs and outputs, and the conversion of inputs that cannot be borrowed."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minfer.element_types import ELEMENT_TYPES
from minfer.errors import InvalidArgument, Unsupported
from minfer.ort_value import OrtValue

Array = NDArray[Any]


@dataclass(frozen=True, repr=False)
class NodeArg:
    """An input or output."""

    name: str
    _shape: tuple[int | str | None, ...]
    _element_type: int
    _sequence: bool
    _optional: bool
    _key_name: str | None  # of a map

    @property
    def shape(self) -> list[int | str | None]:
        """A dynamic size is its name, or None if it has none."""
        return list(self._shape)

    @property
    def type(self) -> str:
        """As ONNX writes it: "tensor(float)", "seq(map(int64,tensor(float)))"."""
        return f"optional({self._type_when_present})" if self._optional else self._type_when_present

    @cached_property
    def _type_when_present(self) -> str:
        element = ELEMENT_TYPES.get(self._element_type)
        text = f"tensor({element.onnx_name if element else 'undefined'})"
        text = f"map({self._key_name},{text})" if self._key_name else text
        return f"seq({text})" if self._sequence else text

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"

    def convert(self, value: Any) -> Array | list[Array] | tuple[Array, Array] | None:
        """A contiguous array of this type, a list of them, or a map's keys and values."""
        if isinstance(value, OrtValue):
            value = value._contents()
        if value is None:
            if self._optional:
                return None
            raise InvalidArgument(f"input '{self.name}' is missing")
        if self._key_name:
            return self._map(value)
        return list(map(self._array, value)) if self._sequence else self._array(value)

    def _with_sizes(self, sizes: Mapping[Any, int]) -> "NodeArg":
        return replace(self, _shape=tuple(sizes.get(size, size) for size in self._shape))

    def _check_shape(self, value: Any) -> None:
        if value is None or self._sequence or self._key_name:
            return
        shape = value.shape() if isinstance(value, OrtValue) else np.shape(value)
        if any(a != b for a, b in zip(self._shape, shape, strict=False) if isinstance(a, int)):
            raise InvalidArgument(
                f"input '{self.name}' has the shape {list(shape)}, and must have {self.shape}"
            )

    def _wrap(self, output: Any) -> OrtValue:
        element = ELEMENT_TYPES[self._element_type]
        return OrtValue._from_output(output, element, self._type_when_present)

    def _array(self, value: Any) -> Array:
        if self._element_type not in ELEMENT_TYPES:
            raise Unsupported(f"input '{self.name}' is a {self.type}, which is not supported")
        element = ELEMENT_TYPES[self._element_type]
        dtype = element.carrier
        if dtype.kind == "O":
            if isinstance(value, np.ndarray) and value.dtype.kind not in "OSUT":
                raise InvalidArgument(
                    f"input '{self.name}' is a {self.type}, but got {value.dtype}"
                )
            return np.asarray(value, dtype=object, order="C")
        array = np.asarray(value)
        if array.dtype == dtype and element.in_numpy:
            return np.asarray(array, order="C")
        if not np.can_cast(array.dtype, np.complex128 if dtype.kind == "c" else np.float64):
            raise InvalidArgument(f"input '{self.name}' is a {self.type}, but got {array.dtype}")
        if array.dtype == np.uint8 and dtype.kind == "f":
            warnings.warn(
                f"input '{self.name}' is a {self.type}, but got uint8. The values are converted "
                "as they are; pixels usually need a division by 255 first.",
                stacklevel=5,
            )
        with np.errstate(invalid="ignore"):
            converted = array.astype(dtype, order="C", copy=False)
        # Floats may round; an integer that changes would be a wrong token or index.
        if dtype.kind not in "fc" and not (
            np.array_equal(converted, array) and element.can_hold(converted)
        ):
            raise InvalidArgument(
                f"input '{self.name}' is a {self.type}, which cannot hold these values"
            )
        return converted

    def _map(self, value: Any) -> tuple[Array, Array]:
        if self._sequence:
            raise Unsupported(f"input '{self.name}' is a {self.type}, which is not supported")
        if isinstance(value, list) and len(value) == 1:  # as ONNX Runtime allows
            value = value[0]
        numbered = self._key_name == "int64"
        allowed = (int, np.integer) if numbered else (str, bytes)
        if not isinstance(value, Mapping) or not all(isinstance(key, allowed) for key in value):
            raise InvalidArgument(f"input '{self.name}' takes a dict with {self._key_name} keys")
        keys = np.array(list(value), np.int64 if numbered else object)
        return keys, self._array(list(value.values()))
