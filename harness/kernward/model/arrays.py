"""Element types in NumPy's terms. It stands apart so that the rest of the model loads without NumPy."""

import functools
from typing import Any

import numpy as np

from kernward.model.types import ScalarType


@functools.cache
def numpy_type(element: ScalarType) -> np.dtype[Any]:
    if element.name == "bfloat16":
        import ml_dtypes

        brain_float: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return brain_float
    return np.dtype(element.numpy)


def bits_type(element: ScalarType) -> np.dtype[Any]:
    """The unsigned integers of the same size. Poison is compared in these, as NaN equals nothing."""
    return np.dtype(f"u{element.size}")
