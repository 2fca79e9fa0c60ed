import numpy as np


def rms_norm(x):
    return x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-6)


def softmax(x):
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def product(a, b):
    return a @ b
