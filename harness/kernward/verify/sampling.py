"""NumPy's own answer at a few positions, so that a miscompiled device reference cannot vouch for itself."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, FindingError
from kernward.planning.blame import blame
from kernward.verify.bounds import Expected
from kernward.verify.oracles import OperationOracle
from kernward.verify.patterns import coordinates
from kernward.verify.slots import Slot

MOST_POSITIONS = 16
_FEWEST_POSITIONS, _OPERATIONS = 2, 1 << 17
_AGREEMENT = 2.0**-40
"""Of an element's magnitude. Two float64 sums differ by far less, and a float32 sum by far more."""


@dataclass(frozen=True)
class Sample:
    slot: Slot
    positions: NDArray[Any]
    want: NDArray[Any]

    def confirm(self, oracle: OperationOracle, want: NDArray[Any], magnitude: NDArray[Any]) -> Expected:
        """NumPy's values with the device's bounds. Raises FindingError if the two references disagree."""
        assert self.slot.tensor is not None
        agree = np.abs(want - self.want) <= _AGREEMENT * np.nan_to_num(magnitude, posinf=0)
        agree |= (want == self.want) | (np.isnan(want) & np.isnan(self.want))
        if not agree.all():
            first = int(agree.argmin())
            element = coordinates(self.slot.tensor, int(self.positions[first]))
            raise FindingError(
                Finding(
                    code=Code.MISMATCH,
                    message=f"the device reference of {oracle.operation.name} disagrees with NumPy",
                    subject=f"{self.slot.name}.want",
                    expected=f"{element} = {self.want[first]}",
                    actual=str(want[first]),
                    hint="the fault is in the reference or its compiler; KERNWARD_VERIFY_ON=host avoids both",
                )
            )
        return oracle.around(self.slot.tensor, self.want, magnitude)


def draw(oracle: OperationOracle, slot: Slot, slots: Sequence[Slot], seed: int) -> Sample:
    """The last element, where tails go wrong, and seeded others: fewer where each costs more."""
    with blame(f"{oracle.operation.name}.reference_at"):
        each = max(oracle.operation.cost(oracle.problem) / slot.size, 1)
        count = min(max(math.ceil(_OPERATIONS / each), _FEWEST_POSITIONS), MOST_POSITIONS)
        # Not with NumPy's generator, whose import would be a tenth of a Find.
        chosen = random.Random(seed).sample(range(slot.size - 1), min(count, slot.size) - 1)
        positions = np.array([*sorted(chosen), slot.size - 1])
        inputs = {one.name: one.seeded for one in slots if one.seeded}
        want = oracle.operation.reference_at(oracle.problem, inputs, slot.name, positions)
        if want is None or np.shape(want) != positions.shape:
            raise KernwardError(f"a device reference needs one value for each of {len(positions)} positions")
    return Sample(slot, positions, np.asarray(want, np.float64))
