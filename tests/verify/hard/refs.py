"""The references of kernels.cl, under the same names."""

import numpy as np


def one_pass_variance(x):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)


def wrong_epsilon(x):
    return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6)


def no_maximum(x):
    return np.logaddexp.reduce(x, 1)


def maximum_from_zero(x):
    return (x - abs(x) - abs(x[:, :1]) / 2).max(1)


def last_of_equals(x):
    return x.argmax(1)


def every_equal_gets_the_gradient(x):
    return np.eye(x.shape[1])[x.argmax(1)]


def halves_away(x):
    return np.clip(np.rint(x * 8), -128, 127)


def halves_away_in_floats(x):
    return np.rint(x * 8) / 8


def no_saturation(x):
    return np.clip(np.rint(x / 0.1), -128, 127)


def nan_swallowed(x):
    return np.maximum(x, 0)


def tanh_overflows(x):
    return np.tanh(x)


def sums_in_half(x):
    return (x * x).sum(1)


narrow_product = sums_in_half


def rotation(x, n, step):
    return x * np.cos(np.arange(1, len(x) + 1)[:, None] * np.arange(n) * step)


def cosine_distance(x):
    return 1 - (x * x[:, ::-1]).sum(1) / ((x * x).sum(1) + 1e-8)


def masked_sum(x, keep):
    return np.array([row[kept].sum() for row, kept in zip(x, keep, strict=True)])


def truncated_fp8(x):
    return np.clip(8 * x, -448, 448)


def short_index(x, index):
    return x[index]


def segment_sums(x, starts):
    return np.array([part.sum() for part in np.split(x, starts)[1:-1]])


def starts(rng, size, n):
    return np.sort(rng.integers(0, n, size))
