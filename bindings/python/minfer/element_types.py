"""ONNX's element types, and the NumPy types that hold them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minfer import _native
from minfer.errors import InvalidArgument


@dataclass(frozen=True)
class ElementType:
    number: int
    name: str
    bits: int
    carrier_number: int
    carrier: np.dtype[Any]  # a wider type, where NumPy lacks this one

    @property
    def onnx_name(self) -> str:
        return {"float32": "float", "float64": "double"}.get(self.name, self.name)

    @property
    def in_numpy(self) -> bool:
        return self.carrier_number == self.number

    def can_hold(self, integers: NDArray[Any]) -> bool:
        """Whether integers of the carrier fit this type, which may have only 2 or 4 bits."""
        if self.in_numpy:
            return True
        least = -(2 ** (self.bits - 1)) if self.carrier.kind == "i" else 0
        return bool(np.all((integers >= least) & (integers < least + 2**self.bits)))

    def size_of(self, count: int) -> int:
        """In bytes."""
        return (count * self.bits + 7) // 8


ELEMENT_TYPES = {fields[0]: ElementType(*fields) for fields in _native.element_types()}
_BY_DTYPE = {each.carrier: each for each in ELEMENT_TYPES.values() if each.in_numpy}


def element_type_of(given: Any) -> ElementType:
    """From ONNX's number, or from anything that names a NumPy type."""
    if isinstance(given, int):
        found = ELEMENT_TYPES.get(given)
    else:
        dtype = np.dtype(given)
        found = _BY_DTYPE.get(np.dtype(object) if dtype.kind in "SUT" else dtype.newbyteorder("="))
    if not found:
        raise InvalidArgument(f"{given!r} is not an element type of ONNX")
    return found
