import numpy as np
import pytest

from kernward.child.verify.inputs import Seeded
from kernward.child.verify.layouts import poison, quiet_bit
from kernward.model.arrays import bits_type, numpy_type
from kernward.model.types import SCALARS

FLOATS = [scalar for scalar in SCALARS.values() if scalar.kind == "float" and scalar.size > 1]


@pytest.mark.parametrize("element", SCALARS.values(), ids=SCALARS)
def test_any_element_can_be_had_without_the_others(element):
    seeded, positions = Seeded(element, 7), np.array([[0, 65535], [65536, 99999]])
    assert (seeded.take(positions) == seeded.array(100_000).astype(np.float64)[positions]).all()


@pytest.mark.parametrize("element", FLOATS, ids=lambda element: element.name)
def test_floats_are_zero_mean_and_never_zero(element):
    first, second = (Seeded(element, seed).array(200_000).astype(np.float64) for seed in (1, 2))
    assert 0 < np.abs(first).min() < np.abs(first).max() < 1
    assert abs(first.mean()) < 0.005
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.01
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.01


def test_values_do_not_repeat_after_two_to_the_32():
    seeded, start = Seeded(SCALARS["float"], 1), np.arange(100)
    assert (seeded.take(start) != seeded.take(start + 2**32)).all()


@pytest.mark.parametrize("element", FLOATS, ids=lambda element: element.name)
def test_each_buffer_has_a_signalling_nan_of_its_own(element):
    bits = np.array([poison(element, number) for number in range(60)], bits_type(element))
    with np.errstate(invalid="ignore"):
        assert np.isnan(bits.view(numpy_type(element))).all()
    assert not (bits & quiet_bit(element)).any()
    assert len(set(bits.tolist())) == 60
