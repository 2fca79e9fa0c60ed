"""The references of stress.cl."""

import numpy as np


def neighbours(x, step):
    return x + np.pad(x, abs(step))[abs(step) + step :][: len(x)]


def by_eights(x):
    return 2 * x


def largest(x):
    return np.abs(x).max(keepdims=True)


def less_last(x):
    return x - x[:, -1:]


def copy(x):
    return x


def total(x):
    return np.abs(x).sum(keepdims=True)
