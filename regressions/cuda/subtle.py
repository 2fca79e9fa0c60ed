"""The references of subtle.toml."""

import numpy as np


def running_sum(x):
    return np.cumsum(x)


def halve(x, h, w):
    return (x.reshape(h // 2, 2, w // 2, 2).sum((1, 3)) + 2) // 4


def rms_norm(x):
    return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6)


def label_loss(x, label):
    return -x[np.arange(len(label)), label]


def product(a, b):
    return a @ b


def total(x):
    return x.sum(keepdims=True)


def layer_norm(x):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)


def softmax(x):
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def doubled_view(x, cols, col_step):
    return 2 * x[:, : cols * col_step : col_step]


def reverse_tiles(x):
    return x[:, ::-1]


def scaled_product(c, a, b, beta):
    return a @ b + (beta * c if beta else 0)
