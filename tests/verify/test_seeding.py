import math
import zlib

import numpy as np
import pytest

from kernward.child.verify.inputs import Seeded
from kernward.child.verify.layouts import poison, quiet_bit
from kernward.child.verify.ranges import special, within
from kernward.model.arrays import bits_type, numpy_type
from kernward.model.families import ALL, Family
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


RELEASED = {
    "char": 1572002567,
    "ushort": 1504252016,
    "int": 1754432844,
    "ulong": 1514318503,
    "half": 1298865515,
    "bfloat16": 875369038,
    "float": 3102115298,
    "double": 3039214880,
}
TYPES = [scalar for scalar in SCALARS.values() if scalar.kind != "void"]


def drawn(name, family, halvings=0):
    return Seeded(SCALARS[name], 7, family, halvings).array(70_000)


def test_plain_inputs_are_those_of_the_first_release():
    assert {name: zlib.crc32(drawn(name, Family.PLAIN).tobytes()) for name in RELEASED} == RELEASED


@pytest.mark.parametrize("element", TYPES, ids=lambda element: element.name)
def test_every_family_is_exact_in_every_type_at_every_scale(element):
    for family in ALL:
        for halvings in (0, 1, 5, 9, 20, 63):
            seeded = Seeded(element, 7, family, halvings)
            values = seeded.array(500).astype(np.float64)
            assert (values == seeded.take(np.arange(500))).all()
            assert element.bounds[0] <= values.min() <= values.max() <= element.bounds[1]
            assert len(set(seeded.array(500).tolist())) > 1


def test_the_families_are_what_their_names_say():
    assert 127 < abs(drawn("float", Family.LARGE)).max() <= 128
    assert 2**-9 < abs(drawn("half", Family.TINY)).max() <= 2**-8
    assert np.ptp(drawn("long", Family.LARGE).astype(float)) > 0.99 * 2**64
    assert set(drawn("int", Family.TINY)) == {0, 1}
    assert drawn("ushort", Family.OFFSET).min() == 65520
    offset = drawn("float", Family.OFFSET)
    assert (round(offset.mean()), round(np.ptp(offset))) == (1024, 2)
    ties = set(drawn("float", Family.TIES).tolist())
    assert {0, 0.5, 1.5, -2.5, 2**-7, 3} < ties
    assert len(ties) < 60


def test_special_values():
    values = special(Seeded(SCALARS["float"], 7, Family.SPECIAL), 100, 3)
    assert sorted(map(str, values[~np.isfinite(values)])) == ["-inf", "inf", "nan"]
    assert {0x80000000, 1, 0x807FFFFF} < set(values.view(np.uint32).tolist())
    assert {-128, 127, 0, -1} < set(special(Seeded(SCALARS["char"], 7, Family.SPECIAL), 100, 0).tolist())


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("int", 0, 9),
        ("char", -128, -100),
        ("short", 5, 5),
        ("long", -(2**63), 2**63 - 1),
        ("ulong", 2**60 + 1, 2**64 - 1),
        ("ulong", 3, math.inf),
        ("char", 1, math.inf),
        ("float", 0, 1),
        ("float", -3e38, 3e38),
        ("float", 0.001, math.inf),
        ("half", -0.3, -0.1),
        ("bfloat16", -math.inf, 0),
        ("fp8_e4m3", 0.1, 448),
        ("double", 1e-300, 1e300),
    ],
)
def test_a_range_holds_every_family_and_its_ends_are_reached(name, low, high):
    element = SCALARS[name]
    for family in Family:
        values = within(Seeded(element, 7, family), 50, (low, high))
        listed = values.tolist() if element.is_integer else values.astype(np.float64).tolist()
        assert low <= min(listed) <= max(listed) <= high
        for end, reached in ((low, min(listed)), (high, max(listed))):
            close = end if element.is_integer else pytest.approx(end, rel=2.0 ** (1 - element.precision))
            assert math.isinf(end) or reached == close
