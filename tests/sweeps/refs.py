def twice(x):
    return 2 * x


def four_times(x):
    return 4 * x


def both(x):
    return {"y": 4 * x, "middle": 3 * x}


def scale(x, a, rows):
    assert x.shape == (rows, 3, 4)
    return a * x


def inner(x):
    return x[:, 1:-1]


def whole(x):
    return x
