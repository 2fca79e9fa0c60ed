"""The error bound: tight enough for small faults, and wide enough for an honest sum of any length."""

import numpy as np
import pytest

from kernward.child.verify.bounds import Expected, ulp
from kernward.child.verify.inputs import Seeded
from kernward.child.verify.oracles import OperationOracle
from kernward.model.arrays import numpy_type
from kernward.model.entries import Tolerance
from kernward.model.families import Family
from kernward.model.types import SCALARS
from kernward.suite.plugins import load_registry

CONV = load_registry().operation("conv")
SHAPES = [
    "conv -n 4 -c 64 -H 14 -W 14 -k 32 -y 3 -x 3 -p 1 -q 1",
    "conv -n 4 -c 16 -H 15 -W 15 -k 24 -y 1 -x 2 -u 2 -v 3",
]
LONG_SUM = "conv -n 16 -c 2 -H 420 -W 421 -k 2 -y 2 -x 1 -F 4"


class Convolution:
    def __init__(self, problem, family=Family.PLAIN, halvings=0):
        self.problem, tensors = problem, CONV.tensors(problem)
        (self.output,) = (tensor for tensor in tensors if tensor.access == "out")
        self.inputs = {
            tensor.name: Seeded(tensor.element, seed, family, halvings)
            .array(tensor.size)
            .reshape(tensor.shape)
            for seed, tensor in enumerate(tensors, 12345)
            if tensor.access == "in"
        }
        self.expected = OperationOracle(CONV, problem, Tolerance()).expected(self.inputs)[self.output.name]
        self.want = self.expected.want

    def wrong(self, values):
        """As a kernel would store them."""
        return self.expected.wrong(values.astype(numpy_type(self.output.element)), self.output.element)

    def without_a_tap(self):
        if self.problem.direction == "wrw":
            dropped = self.want.copy()
            dropped[..., -1, -1] = 0
            return dropped
        wide = {name: values.astype(np.float64) for name, values in self.inputs.items()}
        wide["w"][..., -1, -1] = 0
        return CONV.reference(self.problem, wide)[self.output.name]

    def assert_strict(self):
        assert not self.wrong(self.want).any()
        assert self.wrong(np.zeros_like(self.want)).any()
        assert self.wrong(-self.want).any()
        assert self.wrong(self.without_a_tap()).any()
        # Every element is moved at once, and each must be refused: any of them could be the only one.
        step = 0.05 * np.sqrt(np.mean(self.want**2))
        assert self.wrong(self.want + step).all()
        assert self.wrong(self.want - step).all()


@pytest.mark.parametrize("line", SHAPES)
@pytest.mark.parametrize("dtype", CONV.dtypes)
def test_planted_errors_are_refused_in_every_type_and_direction(dtype, line):
    for problem in CONV.parse(line.split(), dtype):
        Convolution(problem).assert_strict()


def test_at_millions_of_terms_errors_are_refused_and_a_sequential_sum_passes():
    bench = Convolution(*CONV.parse(LONG_SUM.split(), "float"))
    x, dy = bench.inputs["x"], bench.inputs["dy"]
    assert dy[:, 0].size > 2_800_000
    bench.assert_strict()
    summed = np.empty(bench.want.shape, np.float32)
    for k, c, tap, _ in np.ndindex(summed.shape):
        products = dy[:, k] * x[:, c, tap : tap + dy.shape[2]]
        summed[k, c, tap] = np.cumsum(products, dtype=np.float32)[-1]  # `sum` would add pairwise.
    assert (summed != bench.want.astype(np.float32)).any()
    assert not bench.wrong(summed).any()


@pytest.mark.parametrize("family", [Family.OFFSET, Family.TIES, Family.LARGE])
@pytest.mark.parametrize("side", [12, 60, 420])
def test_a_sequential_sum_passes_in_a_harder_family_and_a_small_loss_does_not(family, side):
    line = f"conv -n 16 -c 2 -H {side} -W {side + 1} -k 2 -y 2 -x 1 -F 4"
    bench = Convolution(*CONV.parse(line.split(), "float"), family)
    x, dy = bench.inputs["x"], bench.inputs["dy"]
    summed, short = np.empty(bench.want.shape, np.float32), np.empty(bench.want.shape, np.float32)
    for k, c, tap, _ in np.ndindex(summed.shape):
        running = np.cumsum(dy[:, k] * x[:, c, tap : tap + dy.shape[2]], dtype=np.float32)
        summed[k, c, tap], short[k, c, tap] = running[-1], running[-1 - running.size // 2000]
    assert not bench.wrong(summed).any()
    assert bench.wrong(short).mean() > 0.6
    assert bench.wrong(np.zeros_like(summed)).all()


@pytest.mark.parametrize("side", [12, 60, 420])
def test_matrix_cores_may_cut_off_each_product_of_halves(side):
    line = f"conv -n 16 -c 1 -H {side} -W {side} -k 1 -y 1 -x 1 -F 4"
    bench = Convolution(*CONV.parse(line.split(), "half"), Family.OFFSET, halvings=10)
    products = (bench.inputs["x"].astype(np.float64) * bench.inputs["dy"].astype(np.float64)).reshape(-1, 16)
    total = 0.0
    for step in products:
        # As Hopper's do: each product keeps two bits more than the running sum, which is cut off too.
        unit = float(np.spacing(np.float32(max(total, step.max()))))
        total = (total + (step // (unit / 4)).sum() * unit / 4) // unit * unit
    assert not bench.wrong(np.full(bench.want.shape, total)).any()
    assert bench.wrong(bench.want * 15 / 16).all()


def test_nan_and_infinity_are_right_only_where_they_are_wanted():
    expected = Expected(want=np.array([1, 1, np.nan, np.inf, np.inf, 1e6, np.nan]), scale=1.0, relative=1e-3)
    got = np.array([np.nan, np.inf, np.nan, np.inf, 5, np.inf, 0], np.float16)
    assert expected.wrong(got, SCALARS["half"]).tolist() == [True, True, False, False, True, False, True]


@pytest.mark.parametrize("name", ["half", "float", "double"])
def test_ulp_is_numpys_spacing(name):
    values = np.array([0, 1e-7, 0.3, 1, 1.99, 2, 1000], numpy_type(SCALARS[name]))
    assert ulp(values.astype(np.float64), SCALARS[name]).tolist() == np.spacing(values).tolist()
