import numpy as np
import pytest

from kernward import Tensor
from kernward.child.verify.patterns import manner, region

Y = Tensor(name="y", shape=(8, 12), dtype="float", access="out", axes=("h", "w"))
H, W = np.indices(Y.shape)


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        (H >= 0, "everywhere"),
        (H >= 4, "only where h = 4 to 7 (of 8)"),
        (W % 2 == 1, "only where w = 1 to 11 in steps of 2 (of 12)"),
        ((H == 7) & (W > 9), "only where h = 7 (of 8) and w = 10, 11 (of 12)"),
        ((H == 7) | (W == 11), "only where h = 7 (of 8) or w = 11 (of 12)"),
        ((H >= 4) | (W >= 8), "only where h = 4 to 7 (of 8) or w = 8 to 11 (of 12)"),
        (((H >= 4) | (W == 11)) & (H * 12 + W != 60), "only where h = 4 to 7 (of 8) or w = 11 (of 12)"),
        ((H == 0) | (W < 2) | (W > 9), "only where h = 0 (of 8) or w = 0 to 1, 10 to 11 (of 12)"),
        ((H >= 4) | (W >= 8) | (H + W == 1), "scattered"),
        ((H + W) % 3 == 0, "scattered"),
    ],
)
def test_regions(mask, words):
    assert region(Y, mask) == words


@pytest.mark.parametrize(
    ("factor", "words"), [(2, "2 times the reference"), (1.001, "close, as from lost precision"), (W[0], "")]
)
def test_manners(factor, words):
    want = np.cos(np.arange(12.0))
    assert manner(want * factor, want) == words
