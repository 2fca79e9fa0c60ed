import numpy as np
import pytest
from ml_dtypes import bfloat16


@pytest.fixture
def draw_inputs():
    """Random float64 inputs that the tensors' own types hold exactly. They are read-only."""

    def draw(tensors, seed=0):
        rng, inputs = np.random.default_rng(seed), {}
        for tensor in tensors:
            if tensor.access != "out":
                stored = bfloat16 if tensor.dtype == "bfloat16" else tensor.element.numpy
                scale = 128 if tensor.element.is_integer else 1
                values = rng.uniform(-scale, scale, tensor.shape).astype(stored).astype(np.float64)
                values.flags.writeable = False
                inputs[tensor.name] = values
        return inputs

    return draw


@pytest.fixture
def watched():
    """Wraps inputs as Samplers and nothing more, and lists the size of each request."""

    class Watched:
        def __init__(self, array, sizes):
            self._array, self._sizes = array, sizes

        def take(self, indices):
            assert indices.min() >= 0
            self._sizes.append(indices.size)
            return self._array.take(indices)

    def wrap(inputs):
        sizes = []
        return {name: Watched(array, sizes) for name, array in inputs.items()}, sizes

    return wrap
