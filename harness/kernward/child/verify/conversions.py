"""Arrays from a user's files and functions, checked and put in their tensor's shape and type."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.child.verify.inputs import Made
from kernward.model.arrays import numpy_type
from kernward.model.entries import Values
from kernward.model.errors import KernwardError
from kernward.model.operations import Tensor
from kernward.suite.blame import blame


def made_input(values: Any, tensor: Tensor) -> Made:
    """An input that someone's code made. Unlike a result, it may not wrap."""
    array, element = real(values, tensor), tensor.element
    finite = array[np.isfinite(array)]
    for end in (finite.min().item(), finite.max().item()) if finite.size else ():
        if not element.holds(math.trunc(end)):
            raise KernwardError(f"{tensor.name} is given {end}, which {element.name} cannot hold")
    narrow = narrowed(array, tensor)
    return Made(lambda: narrow)


def real(values: Any, tensor: Tensor) -> NDArray[Any]:
    """In the tensor's shape, and in one of NumPy's own real types."""
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise KernwardError(
            f"the values for {tensor.name} are complex; give real and imaginary parts in turn"
        )
    if array.dtype.type is np.void and tensor.element.carrier:  # How NumPy saves the types that it lacks.
        array = array.view(numpy_type(tensor.element))
    if array.dtype.kind == "O" and tensor.element.is_integer:  # Python's integers, of any size.
        array = array.astype(numpy_type(tensor.element))
    plain = array.dtype.kind in "iu" or (array.dtype.kind == "f" and array.itemsize > 2)
    return shaped(
        array, tensor, array.dtype if plain else np.int64 if array.dtype.kind == "b" else np.float64
    )


def loaded(values: Values, tensor: Tensor) -> NDArray[Any]:
    if isinstance(values, Path):
        with blame(f"reading {values.name}"):
            return narrowed(np.load(values, allow_pickle=False), tensor)
    return shaped(values, tensor, numpy_type(tensor.element))


def narrowed(values: Any, tensor: Tensor) -> NDArray[Any]:
    """In the tensor's own type. Integers wrap as they do in a kernel, but nothing is truncated."""
    array = real(values, tensor)
    with np.errstate(all="ignore"):
        if tensor.element.is_integer and array.dtype.kind == "f" and not (array % 1 == 0).all():
            raise KernwardError(f"{tensor.name} holds integers, and some of its values are not")
        return array.astype(numpy_type(tensor.element))


def shaped(values: Any, tensor: Tensor, dtype: Any) -> NDArray[Any]:
    array = np.ascontiguousarray(values, dtype)
    flat = 1 in (array.ndim, len(tensor.shape))
    if array.size != math.prod(tensor.shape) or not (flat or array.shape == tuple(tensor.shape)):
        raise KernwardError(f"{tensor.name} has the shape {tensor.shape}, and its values {array.shape}")
    return array.reshape(tensor.shape)
