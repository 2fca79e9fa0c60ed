"""Where the right answer comes from: an operation's reference, or a kernel entry's own."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from kernward.child.verify.bounds import Expected, guessed_magnitude, relative_bound, ulp
from kernward.child.verify.references import call_reference
from kernward.model.arrays import numpy_type
from kernward.model.entries import Case, KernelSpec, OpSpec, Tolerance, Values
from kernward.model.errors import KernwardError
from kernward.model.operations import Operation, Problem, Tensor
from kernward.model.plans import Pointer
from kernward.model.types import parse_type
from kernward.suite.blame import blame
from kernward.suite.plugins import Registry

Arrays = Mapping[str, NDArray[Any]]


class Oracle(Protocol):
    @property
    def validate(self) -> bool:
        """Whether outputs are to be compared. If not, the reference only tells poison from a right value."""

    @property
    def spreads_nan(self) -> bool:
        """Whether any stray read must show in the output, as in a sum of products. `max` swallows a NaN."""

    def padding(self, tensor: Tensor) -> NDArray[np.bool_] | None:
        """The elements of an output that mean nothing, if there are any."""

    def given(self, tensor: Tensor) -> NDArray[Any] | None:
        """An input's values, or None for seeded ones."""

    def expected(self, inputs: Arrays) -> Mapping[str, Expected]:
        """The outputs whose right values are known."""


@dataclass(frozen=True)
class OperationOracle:
    operation: Operation[Any]
    problem: Problem
    tolerance: Tolerance

    @property
    def validate(self) -> bool:
        return self.problem.validate

    @property
    def spreads_nan(self) -> bool:
        return type(self.operation).magnitude is not Operation.magnitude

    def padding(self, tensor: Tensor) -> NDArray[np.bool_] | None:
        return None

    def given(self, tensor: Tensor) -> NDArray[Any] | None:
        return None

    def expected(self, inputs: Arrays) -> Mapping[str, Expected]:
        wide = {name: _read_only(values.astype(np.float64)) for name, values in inputs.items()}
        outputs = [tensor for tensor in self.operation.tensors(self.problem) if tensor.access != "in"]
        with blame(f"{self.operation.name}.reference"):
            answers = self.operation.reference(self.problem, wide)
            wants = {tensor.name: _shaped(_pick(answers, tensor), tensor, np.float64) for tensor in outputs}
        with blame(f"{self.operation.name}.magnitude"):
            sums = self.operation.magnitude(self.problem, wide)
            scales = {one.name: _shaped(_pick(sums, one), one, np.float64) for one in outputs} if sums else {}
        return {
            tensor.name: self.around(tensor, wants[tensor.name], scales.get(tensor.name))
            for tensor in outputs
        }

    def around(self, tensor: Tensor, want: NDArray[Any], magnitude: NDArray[Any] | None) -> Expected:
        return Expected(
            want=want,
            scale=guessed_magnitude(want) if magnitude is None else magnitude,
            relative=relative_bound(tensor.element, self.tolerance),
            absolute=self.tolerance.absolute,
        )


@dataclass(frozen=True)
class EntryOracle:
    spec: KernelSpec
    tolerance: Tolerance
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
        if pointee.lanes == 3:
            return np.resize([False, False, False, True], tensor.shape)
        # Untyped bytes may be structs, with gaps that nobody writes.
        unknown_layout = pointee.scalar.kind == "void" and not (
            self.spec.reference or tensor.name in self.spec.want
        )
        return np.ones(tensor.shape, np.bool_) if unknown_layout else None

    def given(self, tensor: Tensor) -> NDArray[Any] | None:
        values = self.spec.data.get(tensor.name)
        return None if values is None else _loaded(values, tensor)

    def expected(self, inputs: Arrays) -> Mapping[str, Expected]:
        tensors = {tensor.name: tensor for tensor in self.spec.tensors}
        wants = self._computed(inputs) | {
            name: _loaded(want, tensors[name]) for name, want in self.spec.want.items()
        }
        return {name: self._around(tensors[name], want) for name, want in wants.items()}

    def _around(self, tensor: Tensor, want: NDArray[Any]) -> Expected:
        wide = want.astype(np.float64)
        largest = float(np.abs(wide[np.isfinite(wide)]).max(initial=0))
        relative, absolute = self.tolerance.relative, self.tolerance.absolute
        if self.tolerance == Tolerance() and tensor.element.kind == "float":
            absolute = 4 * float(ulp(largest, tensor.element))
        exact = tensor.element.is_integer and not (relative or absolute)
        return Expected(
            want=want if exact else wide,
            scale=largest,
            relative=relative or 0,
            absolute=absolute,
            rounded=True,
        )

    def _computed(self, inputs: Arrays) -> dict[str, NDArray[Any]]:
        if self.spec.reference is None:
            return {}
        file, name = self.spec.reference
        with blame(f"the reference {file.name}:{name}"):
            answers = call_reference(file, name, self.spec, inputs)
            outputs = (tensor for tensor in self.spec.tensors if tensor.name in answers)
            return {tensor.name: _narrowed(answers[tensor.name], tensor) for tensor in outputs}


def oracle_for(case: Case, registry: Registry) -> OperationOracle | EntryOracle:
    match case.entry.spec, case.problem:
        case KernelSpec() as spec, _:
            return EntryOracle(spec, case.entry.tolerance)
        case OpSpec(name), Problem() as problem:
            return OperationOracle(registry.operation(name), problem, case.entry.tolerance)
    raise TypeError(f"{case.name} has no plan to verify")


def _loaded(values: Values, tensor: Tensor) -> NDArray[Any]:
    if isinstance(values, Path):
        with blame(f"reading {values.name}"):
            return _narrowed(np.load(values, allow_pickle=False), tensor)
    return _shaped(values, tensor, numpy_type(tensor.element))


def _narrowed(values: Any, tensor: Tensor) -> NDArray[Any]:
    """In the tensor's own type. Integers wrap as they do in a kernel, but nothing is truncated."""
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise KernwardError(
            f"the values for {tensor.name} are complex; give real and imaginary parts in turn"
        )
    if array.dtype.kind == "V" and tensor.element.name == "bfloat16":  # How NumPy saves that type.
        array = array.view(numpy_type(tensor.element))
    with np.errstate(all="ignore"):
        if tensor.element.is_integer and array.dtype.kind == "f" and not (array % 1 == 0).all():
            raise KernwardError(f"{tensor.name} holds integers, and some of its values are not")
        return _shaped(array.astype(numpy_type(tensor.element)), tensor, numpy_type(tensor.element))


def _pick(answers: object, tensor: Tensor) -> Any:
    if not isinstance(answers, Mapping) or answers.get(tensor.name) is None:
        raise KernwardError(f"it returned no values for {tensor.name}")
    return answers[tensor.name]


def _shaped(values: Any, tensor: Tensor, dtype: Any) -> NDArray[Any]:
    array = np.ascontiguousarray(values, dtype)
    flat = 1 in (array.ndim, len(tensor.shape))
    if array.size != np.prod(tensor.shape) or not (flat or array.shape == tuple(tensor.shape)):
        raise KernwardError(f"{tensor.name} has the shape {tensor.shape}, and its values {array.shape}")
    return array.reshape(tensor.shape)


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
