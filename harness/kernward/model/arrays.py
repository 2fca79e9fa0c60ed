"""Element types in NumPy's terms. It stands apart so that the rest of the model loads without NumPy."""

import functools
from typing import Any

import numpy as np

from kernward.model.types import ScalarType


@functools.cache
def numpy_type(element: ScalarType) -> np.dtype[Any]:
    """A `bool` is a byte, since NumPy's own would hide poison and any value but 0 and 1."""
    if element.name == "bool":
        return np.dtype(np.uint8)
    if element.carrier:
        import ml_dtypes

        narrow_float: np.dtype[Any] = np.dtype(getattr(ml_dtypes, element.numpy))
        return narrow_float
    return np.dtype(element.numpy)


def bits_type(element: ScalarType) -> np.dtype[Any]:
    """The unsigned integers of the same size. Poison is compared in these, as NaN equals nothing."""
    return np.dtype(f"u{element.size}")
