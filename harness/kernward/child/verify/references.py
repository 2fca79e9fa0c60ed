"""Calling a kernel entry's functions, in Python files of the user's: its reference, and its `values`."""

import inspect
import runpy
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.messages import unknown
from kernward.model.arrays import numpy_type
from kernward.model.entries import KernelSpec
from kernward.model.errors import KernwardError
from kernward.model.families import Family
from kernward.model.operations import Tensor
from kernward.model.plans import ImageSampler, Local, Pointer, Scalar, Struct
from kernward.model.types import ScalarType, parse_type

SCALARS_FACTOR = ".scalars"
"""Among the inputs: what every float argument is multiplied by, to shake them as the buffers are."""


def call_reference(
    file: Path, name: str, spec: KernelSpec, inputs: Mapping[str, NDArray[Any]]
) -> dict[str, Any]:
    """The values that it gives for each output, by name. The inputs are `widened`."""
    passed = [(value.name, _plain(value, inputs)) for value in _given(spec)]
    with _imports_from(file.parent):
        answers = _by_output(_call(_function(file, name), passed, spec.swept), spec)
    for tensor in spec.tensors:
        if tensor.name in spec.written and tensor.name in answers:
            answers[tensor.name] = _whole(answers[tensor.name], tensor, spec.written[tensor.name])
    return answers


def call_maker(
    file: Path,
    name: str,
    spec: KernelSpec,
    tensor: Tensor,
    rng: "np.random.Generator",
    family: Family,
    others: Mapping[str, NDArray[Any]],
) -> Any:
    """The values of an input. The function takes what it likes by name, or else `rng` and `shape`."""
    arguments = {
        value.name: _plain(value, others)
        for value in _given(spec)
        if not isinstance(value, Pointer) or value.buffer in others
    }
    offered = {"size": tensor.size, "family": family, **spec.swept, **arguments}
    with _imports_from(file.parent):
        return _call(_function(file, name), [("rng", rng), ("shape", tensor.shape)], offered)


def _function(file: Path, name: str) -> Callable[..., Any]:
    functions = {key: one for key, one in runpy.run_path(str(file)).items() if callable(one)}
    if name not in functions:
        raise KernwardError(unknown("function", name, functions))
    function: Callable[..., Any] = functions[name]
    return function


def _by_output(answers: Any, spec: KernelSpec) -> dict[str, Any]:
    outputs = [tensor.name for tensor in spec.tensors if tensor.access != "in"]
    final = [name for name in outputs if name not in spec.intermediates]
    if not isinstance(answers, Mapping):
        listed = answers if isinstance(answers, tuple) else (answers,)
        if len(listed) not in (len(outputs), len(final)):
            raise KernwardError(f"it returned {len(listed)} arrays for the outputs {', '.join(final)}")
        answers = dict(zip(final if len(listed) == len(final) else outputs, listed, strict=True))
    if stray := [key for key in answers if key not in outputs]:
        raise KernwardError(unknown("output", str(stray[0]), outputs))
    if lacking := [name for name in final if answers.get(name) is None and name not in spec.want]:
        raise KernwardError(f"it returned no values for {lacking[0]}")
    return {name: values for name, values in answers.items() if values is not None and name not in spec.want}


def _whole(values: Any, tensor: Tensor, part: tuple[slice, ...]) -> NDArray[Any]:
    """From the written part's values, or the whole buffer's. The rest is zero, so it widens no bound."""
    given = np.asarray(values)
    whole = np.zeros(tensor.shape, given.dtype)
    if given.shape in (whole.shape, (whole.size,)):
        whole[part] = given.reshape(whole.shape)[part]
    elif given.shape in (whole[part].shape, (whole[part].size,)):
        whole[part] = given.reshape(whole[part].shape)
    else:
        shapes = f"{whole.shape}, its written part {whole[part].shape}, and its values {given.shape}"
        raise KernwardError(f"{tensor.name} has the shape {shapes}")
    return whole


def _given(spec: KernelSpec) -> list[Scalar | Pointer | Struct]:
    """What the launches read from outside. A later launch adds only the names and buffers that are new."""
    made = {tensor.name for tensor in spec.tensors if tensor.access == "out"}
    given: list[Scalar | Pointer | Struct] = []
    for launch in spec.launches:
        names = {value.name for value in given if value.name}
        known = made | {value.buffer for value in given if isinstance(value, Pointer)}
        given += [
            value
            for value in launch.args
            if not isinstance(value, Local | ImageSampler) and value.name not in names
            if not (isinstance(value, Pointer) and (value.access == "out" or value.buffer in known))
        ]
    return given


def _call(function: Callable[..., Any], passed: list[tuple[str, Any]], swept: Mapping[str, Any]) -> Any:
    """By name if each required parameter is an argument or a swept name, else with the arguments in order."""
    signature = inspect.signature(function)
    kinds = {parameter.kind for parameter in signature.parameters.values()}
    takes_any = inspect.Parameter.VAR_KEYWORD in kinds
    named = [*swept.items(), *passed]
    by_name = {name: value for name, value in named if name and (takes_any or name in signature.parameters)}
    calls: list[tuple[list[Any], dict[str, Any]]] = [([value for _, value in passed], {})]
    if (by_name or not signature.parameters) and inspect.Parameter.VAR_POSITIONAL not in kinds:
        calls.insert(0, ([], by_name))
    for args, keywords in calls:
        try:
            signature.bind(*args, **keywords)
        except TypeError:
            continue
        return function(*args, **keywords)
    names = ", ".join([*(name or "(unnamed)" for name, _ in passed), *sorted(swept.keys() - dict(passed))])
    raise KernwardError(f"it takes {signature}, and can be given {names or 'nothing'}; outputs are returned")


class _SourceLoader(SourceFileLoader):
    """Python trusts cached bytecode while a file's size and time are the same, as after a quick edit."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


@dataclass(frozen=True)
class _Neighbours:
    """Finds the modules and packages of one folder, and has them compiled from their text."""

    folder: Path

    def holds(self, module: str) -> bool:
        top = module.partition(".")[0]
        return (self.folder / top).is_dir() or (self.folder / f"{top}.py").is_file()

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if self.holds(name) else None
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _SourceLoader(name, spec.origin)
        return spec


@contextmanager
def _imports_from(folder: Path) -> Iterator[None]:
    """Modules beside the file are forgotten afterwards: another entry's may have the same names."""
    loaded, neighbours = set(sys.modules), _Neighbours(folder)
    sys.path.insert(0, str(folder))
    sys.meta_path.insert(sys.meta_path.index(PathFinder), neighbours)
    try:
        yield
    finally:
        sys.meta_path.remove(neighbours)
        sys.path.remove(str(folder))
        for name in filter(neighbours.holds, set(sys.modules) - loaded):
            del sys.modules[name]


def _plain(value: Scalar | Pointer | Struct, inputs: Mapping[str, NDArray[Any]]) -> Any:
    if isinstance(value, Struct):
        return tuple(_plain(member, inputs) for member in value.fields)
    if isinstance(value, Pointer):
        return inputs[value.buffer].copy()  # The function may write to it, and may be called again.
    # Rounded as the kernel gets it, or a threshold of 0.1 would differ between the two.
    element = parse_type(value.type).scalar
    lanes = widened(np.array(value.lanes, numpy_type(element)), element)
    if element.kind == "float":
        lanes *= inputs.get(SCALARS_FACTOR, 1)
    return lanes if len(lanes) > 1 else lanes.item()


def widened(array: NDArray[Any], element: ScalarType) -> NDArray[Any]:
    """As a function of the user's gets it."""
    if element.kind == "float":
        return array.astype(np.float64)
    return array.astype({"bool": np.bool_, "ulong": np.uint64}.get(element.name, np.int64))
