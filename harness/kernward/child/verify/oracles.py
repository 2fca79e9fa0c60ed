"""Where the right answer comes from: an operation's reference, or a kernel entry's own."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from kernward.child.verify.bounds import (
    Allowance,
    Drift,
    Expected,
    Mask,
    drift_of,
    guessed_magnitude,
    largest,
    relative_bound,
    ulp,
)
from kernward.child.verify.conversions import loaded, made_input, narrowed, real, shaped
from kernward.child.verify.derived import Sensitivity
from kernward.child.verify.inputs import Contents, Made, seed_for
from kernward.child.verify.references import SCALARS_FACTOR, call_maker, call_reference, widened
from kernward.formats.files import language_of
from kernward.messages import unknown
from kernward.model.arrays import numpy_type
from kernward.model.entries import Case, KernelSpec, OpSpec, Tolerance
from kernward.model.errors import KernwardError
from kernward.model.families import Family
from kernward.model.findings import FindingError
from kernward.model.operations import Bound, Operation, Problem, Range, Tensor
from kernward.model.plans import Pointer
from kernward.model.types import ScalarType, parse_type
from kernward.suite.blame import blame

if TYPE_CHECKING:
    from kernward.suite.plugins import Registry

Arrays = Mapping[str, NDArray[Any]]

_EXACT_BITS = 53
"""An operation's reference gets integers in float64, which holds this many bits."""


class Oracle(Protocol):
    @property
    def validate(self) -> bool:
        """Whether outputs are to be compared. If not, the reference only tells poison from a right value."""

    @property
    def spreads_nan(self) -> bool:
        """Whether any stray read must show in the output, as in a sum of products. `max` swallows a NaN."""

    def padding(self, tensor: Tensor) -> NDArray[np.bool_] | None:
        """The elements of an output that mean nothing, if there are any."""

    def own_inputs(self, seeded: Mapping[str, Contents], seed: int, family: Family) -> Mapping[str, Made]:
        """The inputs that the entry or the operation makes itself, in place of some of the `seeded`."""

    def fewest_halvings(self, tensor: Tensor) -> int:
        """How far a family must be scaled down for the reference to see the input exactly."""

    def misfits(self, inputs: Mapping[str, Contents]) -> float:
        """How many of the reference's results their type cannot hold; infinity if it fails."""

    def expected(self, inputs: Arrays) -> Mapping[str, Expected]:
        """The outputs whose right values are known."""


@dataclass(frozen=True)
class OperationOracle:
    operation: Operation[Any]
    problem: Problem
    tolerance: Tolerance
    bound: Bound | None = None
    """The solver's own."""

    @property
    def validate(self) -> bool:
        return self.problem.validate

    @property
    def spreads_nan(self) -> bool:
        return self._overrides("magnitude")

    @property
    def needs_host(self) -> bool:
        """The device's comparison knows of one right answer, and of a bound round it."""
        return self._overrides("accepts") or any(one.exact for one in self._outputs)

    def _overrides(self, method: str) -> bool:
        return getattr(type(self.operation), method) is not getattr(Operation, method)

    @functools.cached_property
    def _tensors(self) -> Sequence[Tensor]:
        return self.operation.tensors(self.problem)

    @property
    def _outputs(self) -> list[Tensor]:
        return [tensor for tensor in self._tensors if tensor.access != "in"]

    def padding(self, tensor: Tensor) -> NDArray[np.bool_] | None:
        return None

    def own_inputs(self, seeded: Mapping[str, Contents], seed: int, family: Family) -> Mapping[str, Made]:
        if not self._overrides("inputs"):
            return {}
        tensors = {tensor.name: tensor for tensor in self._tensors if tensor.name in seeded}
        with blame(f"{self.operation.name}.inputs"):
            made = self.operation.inputs(self.problem, np.random.default_rng(seed), family) or {}
            if not isinstance(made, Mapping):
                raise KernwardError(f"it returned a {type(made).__name__}; expected arrays by name, or None")
            if stray := [name for name in made if name not in tensors]:
                raise KernwardError(unknown("input", str(stray[0]), tensors))
            return {name: made_input(values, tensors[name]) for name, values in made.items()}

    def fewest_halvings(self, tensor: Tensor) -> int:
        return max(8 * tensor.element.size - _EXACT_BITS, 0) if tensor.element.is_integer else 0

    def holdable(self, element: ScalarType) -> Range:
        least, most = element.bounds
        return (
            (max(least, -(2**_EXACT_BITS)), min(most, 2**_EXACT_BITS))
            if element.is_integer
            else (least, most)
        )

    def misfits(self, inputs: Mapping[str, Contents]) -> float:
        limits = {one.name: self.holdable(one.element) for one in self._outputs}
        return _misfits(lambda: self._answers(self._widened(_arrays(inputs, self._tensors))), limits)

    def expected(self, inputs: Arrays) -> Mapping[str, Expected]:
        wide = self._widened(inputs)
        wants = self._answers(wide)
        with blame(f"{self.operation.name}.magnitude"), np.errstate(all="ignore"):
            sums = self.operation.magnitude(self.problem, wide)
            scales = {one.name: shaped(_pick(sums, one), one, np.float64) for one in self._outputs if sums}
        sensitivity = Sensitivity(self._answers, wide, _floats(self._tensors), wants)
        expected = {}
        for tensor in self._outputs:
            one = self.around(tensor, wants[tensor.name], scales.get(tensor.name))
            if not (sums or tensor.exact) and self.tolerance == Tolerance():
                one = _with_derived(one, tensor, sensitivity, self._tensors)
            if self._overrides("accepts"):
                one = replace(one, accepts=functools.partial(self._accepts, wide, tensor, one.accepts))
            expected[tensor.name] = one
        return expected

    def allowance(self, tensor: Tensor) -> Allowance:
        """An entry's `tolerance` has the last word."""
        relative = relative_bound(tensor.element, self.tolerance)
        if self.tolerance.relative is not None:
            return Allowance(relative=relative, absolute=self.tolerance.absolute)
        own = self.bound or Bound()
        return Allowance(
            relative=relative + own.relative,
            absolute=self.tolerance.absolute,
            of_largest=own.of_largest,
            drift=self._drift(tensor.element),
        )

    def _drift(self, element: ScalarType) -> Drift:
        with blame(f"{self.operation.name}.terms"):
            terms = max(float(self.operation.terms(self.problem)), 1)
        inputs = (one.element for one in self._tensors if one.access != "out")
        return drift_of(element, terms, truncates=any(one.kind == "float" and one.size < 4 for one in inputs))

    def around(self, tensor: Tensor, want: NDArray[Any], magnitude: NDArray[Any] | None) -> Expected:
        if tensor.exact and self.tolerance == Tolerance():
            with np.errstate(all="ignore"):
                stored = want if tensor.element.is_integer else want.astype(numpy_type(tensor.element))
            return Expected(want=stored.astype(np.float64), scale=0, relative=0, rounded=True)
        allowance, scale = self.allowance(tensor), guessed_magnitude(want) if magnitude is None else magnitude
        return Expected(
            want=want,
            scale=scale,
            relative=allowance.relative,
            absolute=allowance.absolute + (allowance.of_largest and allowance.of_largest * largest(scale)),
            drift=Drift() if magnitude is None else allowance.drift,
        )

    def _widened(self, inputs: Arrays) -> Arrays:
        return {name: values.astype(np.float64) for name, values in inputs.items()}

    def _answers(self, wide: Arrays) -> Arrays:
        with blame(f"{self.operation.name}.reference"), np.errstate(all="ignore"):
            answers = self.operation.reference(self.problem, {name: _read_only(wide[name]) for name in wide})
            return {one.name: shaped(_pick(answers, one), one, np.float64) for one in self._outputs}

    def _accepts(
        self,
        wide: Arrays,
        tensor: Tensor,
        otherwise: Callable[[NDArray[Any]], Mask] | None,
        got: NDArray[Any],
    ) -> NDArray[np.bool_]:
        with blame(f"{self.operation.name}.accepts"), np.errstate(all="ignore"):
            right = self.operation.accepts(self.problem, wide, tensor.name, got.astype(np.float64))
            if right is None:
                return otherwise(got) if otherwise else np.zeros(tensor.shape, np.bool_)
            return np.broadcast_to(np.asarray(right, np.bool_), tensor.shape)


@dataclass(frozen=True)
class EntryOracle:
    spec: KernelSpec
    tolerance: Tolerance
    family: Family
    validate = True
    spreads_nan = False

    def untouched(self, tensor: Tensor) -> NDArray[np.bool_] | None:
        """The elements outside an output's `written` part, if it has one."""
        if tensor.name not in self.spec.written:
            return None
        outside = np.ones(tensor.shape, np.bool_)
        outside[self.spec.written[tensor.name]] = False
        return outside

    def padding(self, tensor: Tensor) -> NDArray[np.bool_] | None:
        gaps, outside = self._gaps(tensor), self.untouched(tensor)
        return gaps if outside is None else outside if gaps is None else gaps | outside

    def _gaps(self, tensor: Tensor) -> NDArray[np.bool_] | None:
        uses = (
            one
            for launch in self.spec.launches
            for one in launch.args
            if isinstance(one, Pointer) and one.buffer == tensor.name
        )
        pointee = parse_type(next(uses).type or "void*")
        if pointee.lanes == 3 and language_of(self.spec.launches[0].kernel) == "opencl":
            return np.resize([False, False, False, True], tensor.shape)
        # Untyped bytes may be structs, with gaps that nobody writes.
        unknown_layout = pointee.scalar.kind == "void" and not (
            self.spec.reference or tensor.name in self.spec.want
        )
        return np.ones(tensor.shape, np.bool_) if unknown_layout else None

    def own_inputs(self, seeded: Mapping[str, Contents], seed: int, family: Family) -> Mapping[str, Made]:
        """A function may take the inputs that are not made by one, and those made before its own."""
        tensors = {tensor.name: tensor for tensor in self.spec.tensors}
        own = {
            name: Made(functools.partial(loaded, data, tensors[name]))
            for name, data in self.spec.data.items()
        }
        for name, (file, function) in self.spec.makers.items():
            known = {key: one for key, one in seeded.items() if key not in self.spec.makers} | own
            rng = np.random.default_rng(seed_for(seed, name))
            with blame(f"the values {file.name}:{function}"):
                others = self._widened(_arrays(known, self.spec.tensors))
                values = call_maker(file, function, self.spec, tensors[name], rng, family, others)
                own[name] = made_input(values, tensors[name])
        return own

    def fewest_halvings(self, tensor: Tensor) -> int:
        return 0

    def misfits(self, inputs: Mapping[str, Contents]) -> float:
        limits = {one.name: one.element.bounds for one in self.spec.tensors}
        return _misfits(lambda: self._answers(self._widened(_arrays(inputs, self.spec.tensors))), limits)

    def expected(self, inputs: Arrays) -> Mapping[str, Expected]:
        wide = {**self._widened(inputs), SCALARS_FACTOR: np.array(1.0)}
        answers, expected = self._answers(wide), {}
        sensitivity = Sensitivity(self._answers, wide, [*_floats(self.spec.tensors), SCALARS_FACTOR], answers)
        for tensor in self.spec.tensors:
            if tensor.name in self.spec.want:
                expected[tensor.name] = self._around(tensor, loaded(self.spec.want[tensor.name], tensor))
            elif tensor.name in answers:
                with blame(self._culprit):
                    one = self._around(tensor, narrowed(answers[tensor.name], tensor))
                if self.tolerance == Tolerance():
                    one = _with_derived(one, tensor, sensitivity, self.spec.tensors)
                    if tensor.element.kind == "float" and tensor.element.size == 2 and self._searches:
                        one = replace(one, unrounded=answers[tensor.name])
                expected[tensor.name] = one
        return expected

    def _around(self, tensor: Tensor, want: NDArray[Any]) -> Expected:
        wide = want.astype(np.float64)
        most, relative, absolute = largest(wide), self.tolerance.relative, self.tolerance.absolute
        # Four ulps of an fp8 are half of its value.
        if self.tolerance == Tolerance() and tensor.element.kind == "float" and tensor.element.size > 1:
            absolute = 4 * float(ulp(most, tensor.element))
        exact = tensor.element.is_integer and not (relative or absolute)
        return Expected(
            want=want if exact else wide,
            scale=most,
            relative=relative or 0,
            absolute=absolute,
            rounded=True,
        )

    @property
    def _searches(self) -> bool:
        """Whether the entry asks for faults to be sought. Any other may count on its 4 ulp to cut off."""
        return bool(self.spec.swept) or self.family is not Family.PLAIN

    @property
    def _culprit(self) -> str:
        assert self.spec.reference
        return f"the reference {self.spec.reference[0].name}:{self.spec.reference[1]}"

    def _widened(self, inputs: Arrays) -> Arrays:
        return {
            one.name: widened(inputs[one.name], one.element)
            for one in self.spec.tensors
            if one.name in inputs
        }

    def _answers(self, wide: Arrays) -> Arrays:
        """As the reference gives them, before they are put in their outputs' types."""
        if self.spec.reference is None:
            return {}
        with blame(self._culprit), np.errstate(all="ignore"):
            answers = call_reference(*self.spec.reference, self.spec, wide)
            return {
                one.name: real(answers[one.name], one) for one in self.spec.tensors if one.name in answers
            }


def oracle_for(case: Case, registry: "Registry | None") -> OperationOracle | EntryOracle:
    match case.entry.spec, case.problem:
        case KernelSpec() as spec, _:
            return EntryOracle(spec, case.entry.tolerance, case.family)
        case OpSpec(name), Problem() as problem if registry:
            with blame(f"{case.solver}.bound"):
                bound = registry.solver(case.solver).bound(problem)
                if not isinstance(bound, Bound | None):
                    raise KernwardError(f"it returned {bound!r}; expected a kernward.Bound, or None")
            return OperationOracle(registry.operation(name), problem, case.entry.tolerance, bound)
    raise TypeError(f"{case.name} has no plan to verify")


def _floats(tensors: Sequence[Tensor]) -> list[str]:
    return [one.name for one in tensors if one.access != "out" and one.element.kind == "float"]


def _with_derived(
    expected: Expected, tensor: Tensor, sensitivity: Sensitivity, tensors: Sequence[Tensor]
) -> Expected:
    element = tensor.element
    if element.kind == "float" and (element.size > 1 or not expected.rounded):
        return replace(expected, derive=functools.cache(lambda: sensitivity.slack(tensor.name, element)))
    # A kernel of doubles rounds far too little to reach the other side of a step.
    if any(one.access != "out" and one.element.name == "double" for one in tensors):
        return expected
    return replace(expected, accepts=functools.partial(sensitivity.also_right, tensor.name))


def _arrays(inputs: Mapping[str, Contents], tensors: Sequence[Tensor]) -> Arrays:
    return {
        one.name: inputs[one.name].array(math.prod(one.shape)).reshape(one.shape)
        for one in tensors
        if one.name in inputs
    }


def _misfits(answers: Callable[[], Arrays], limits: Mapping[str, Range]) -> float:
    try:
        return sum(
            want.size - int(np.count_nonzero((limits[name][0] <= want) & (want <= limits[name][1])))
            for name, want in answers().items()
        )
    except FindingError:
        return math.inf


def _pick(answers: object, tensor: Tensor) -> Any:
    if not isinstance(answers, Mapping) or answers.get(tensor.name) is None:
        raise KernwardError(f"it returned no values for {tensor.name}")
    return answers[tensor.name]


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
