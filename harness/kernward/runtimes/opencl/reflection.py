"""Signatures of OpenCL C kernels, as the compiler sees them.

The driver reports a typedef by its name only. To resolve one, the source is built again with empty
probe kernels whose required work-group size is a constant expression about the type. Reading that
size back needs no buffer and no launch.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import pyopencl as cl

from kernward.model.signatures import Format, Kind, Parameter, Signature
from kernward.model.types import NUMBERS, SCALARS, ArgType, parse_type
from kernward.runtimes.base import DriverError
from kernward.runtimes.opencl.enumeration import largest_group

_KNOWN = [ArgType(scalar, lanes) for scalar in NUMBERS for lanes in (1, 2, 3, 4, 8, 16)]
_BUILT_IN = {str(known): known for known in _KNOWN} | {"void": ArgType(SCALARS["void"])}
_SPACES = {
    cl.kernel_arg_address_qualifier.GLOBAL: "global",
    cl.kernel_arg_address_qualifier.CONSTANT: "constant",
    cl.kernel_arg_address_qualifier.LOCAL: "local",
}
_ENUM, _STRUCT = len(_KNOWN) + 1, len(_KNOWN) + 2
_PROBE = "kernward_probe"
_SAME = "__builtin_types_compatible_p"


@dataclass(frozen=True)
class _Question:
    """A type that only the compiler can resolve."""

    spelled: str
    by_value: bool

    @property
    def subject(self) -> str:
        """The value's type, or what the pointer points to."""
        if self.by_value:
            return self.spelled
        return self.spelled[:-1] if self.spelled.endswith("*") else f"__typeof__(*({self.spelled})0)"


def reflect(program: cl.Program, file: Path, rebuild: Callable[[str], cl.Program]) -> dict[str, Signature]:
    """Every kernel of a program built with `-cl-kernel-arg-info`. `rebuild` builds it with text appended."""
    device = program.devices[0]
    signatures = [_signature(cl.Kernel(program, name), device, file) for name in kernel_names(program)]
    questions = dict.fromkeys(filter(None, (_question(one) for each in signatures for one in each.params)))
    answers = _ask(list(questions), rebuild, device) if questions else {}
    return {
        signature.name: replace(signature, params=tuple(_answered(one, answers) for one in signature.params))
        for signature in signatures
    }


def kernel_names(program: cl.Program) -> list[str]:
    return list(filter(None, program.get_info(cl.program_info.KERNEL_NAMES).split(";")))


def _signature(kernel: cl.Kernel, device: cl.Device, file: Path) -> Signature:
    info = cl.kernel_work_group_info
    required = tuple(kernel.get_work_group_info(info.COMPILE_WORK_GROUP_SIZE, device))
    most = kernel.get_work_group_info(info.WORK_GROUP_SIZE, device)
    # NVIDIA's driver answers 256 for kernels that run well with 1,024.
    binding = most < largest_group(device) and "cl_nv_device_attribute_query" not in device.extensions
    return Signature(
        name=kernel.function_name,
        file=file,
        format=Format.OPENCL,
        params=tuple(_parameter(kernel, index, device) for index in range(kernel.num_args)),
        required_local=required if any(required) else None,
        max_work_group=most if binding else None,
        # The same driver adds a few bytes of its own, which do not count against the limit.
        local_memory=_own_local_memory(kernel.get_work_group_info(info.LOCAL_MEM_SIZE, device), device),
    )


def _own_local_memory(reported: int, device: cl.Device) -> int:
    return reported & ~31 if "cl_nv_device_attribute_query" in device.extensions else reported


def _parameter(kernel: cl.Kernel, index: int, device: cl.Device) -> Parameter:
    info = cl.kernel_arg_info
    spelled = re.sub(r"\s*\*$", "*", kernel.get_arg_info(index, info.TYPE_NAME).rstrip("\0").strip())
    space = _SPACES.get(kernel.get_arg_info(index, info.ADDRESS_QUALIFIER), "")
    qualifiers = kernel.get_arg_info(index, info.TYPE_QUALIFIER)
    access = kernel.get_arg_info(index, info.ACCESS_QUALIFIER)
    # PoCL's headers rename every built-in function by macro, and with it an argument called `step`.
    name, pointer_size = kernel.get_arg_info(index, info.NAME).removeprefix("_cl_"), device.address_bits // 8
    if spelled == "queue_t" or qualifiers & 8:  # CL_KERNEL_ARG_TYPE_PIPE
        return Parameter(name=name, kind=Kind.OTHER, size=pointer_size, type_name=spelled)
    if spelled == "sampler_t":
        return Parameter(name=name, kind=Kind.SAMPLER, size=pointer_size, type_name=spelled)
    if access != cl.kernel_arg_access_qualifier.NONE and not spelled.endswith("*"):
        const = access == cl.kernel_arg_access_qualifier.READ_ONLY
        return Parameter(name=name, kind=Kind.IMAGE, size=pointer_size, type_name=spelled, const=const)
    known = _BUILT_IN.get(spelled.removesuffix("*"))
    value = Parameter(name=name, kind=Kind.BYTES, size=0, type_name=spelled)
    if space:
        value = replace(
            value,
            kind=Kind.LOCAL if space == "local" else Kind.BUFFER,
            size=pointer_size,
            space=space,
            const=space == "constant" or bool(qualifiers & cl.kernel_arg_type_qualifier.CONST),
            restrict=bool(qualifiers & cl.kernel_arg_type_qualifier.RESTRICT),
        )
    return _typed(value, known) if known else value


def _typed(parameter: Parameter, known: ArgType) -> Parameter:
    typed = replace(parameter, scalar=known.scalar.name, lanes=known.lanes)
    return typed if parameter.space else replace(typed, kind=Kind.SCALAR, size=known.element_size)


def _question(parameter: Parameter) -> _Question | None:
    unresolved = parameter.scalar is None and parameter.kind in (Kind.BYTES, Kind.BUFFER, Kind.LOCAL)
    return _Question(parameter.type_name, parameter.kind is Kind.BYTES) if unresolved else None


def _ask(
    questions: list[_Question], rebuild: Callable[[str], cl.Program], device: cl.Device
) -> dict[_Question, tuple[int, int]]:
    """For each question that the compiler can answer: which type it is, and its size."""
    try:
        program = rebuild("\n".join(_probes(questions)))
    except DriverError:
        # One type that cannot be named again, such as an anonymous struct, must not hide the others.
        if len(questions) == 1:
            return {}
        return {key: value for one in questions for key, value in _ask([one], rebuild, device).items()}

    def read(number: int, part: str) -> int:
        kernel = cl.Kernel(program, f"{_PROBE}_{number}_{part}")
        size = kernel.get_work_group_info(cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE, device)
        return int(size[0]) - 1

    return {
        question: (read(number, "type"), read(number, "high") * 256 + read(number, "low"))
        for number, question in enumerate(questions)
    }


def _probes(questions: list[_Question]) -> Iterable[str]:
    # Neither the user's -Werror nor a macro such as `#define half float` may break a probe.
    yield '#pragma clang diagnostic ignored "-Weverything"'
    yield from (f"#undef {known}" for known in _KNOWN)
    yield f"enum {_PROBE}_enum {{ {_PROBE}_member }};"
    for name, extension in (("double", "cl_khr_fp64"), ("half", "cl_khr_fp16")):
        yield f"#ifdef {extension}\n#pragma OPENCL EXTENSION {extension} : enable"
        yield f"#define {_PROBE}_{name}(T) ({_which_of(name)})\n#else"
        # Without the extension, half can still be pointed to.
        yield f"#define {_PROBE}_{name}(T) ({_is(parse_type(name)) if name == 'half' else 0})\n#endif"
    plain = " + ".join(_which_of(one.name) for one in NUMBERS if one.name not in ("double", "half"))
    yield f"#define {_PROBE}_number(T) ({plain} + {_PROBE}_double(T) + {_PROBE}_half(T))"
    for number, question in enumerate(questions):
        subject = question.subject
        which, size = f"{_PROBE}_number({subject})", "0"
        if question.by_value:
            size, group = f"sizeof({subject})", f"__builtin_classify_type(*({subject}*)0)"
            # An enum is compatible with uint, and unlike uint not with another enum.
            is_enum = f"{_SAME}({subject}, uint) && !{_SAME}({subject}, enum {_PROBE}_enum)"
            which = f"({is_enum} ? {_ENUM} : {group} == 12 || {group} == 13 ? {_STRUCT} : {which})"
        for part, value in (("type", which), ("high", f"{size} / 256"), ("low", f"{size} % 256")):
            yield (
                f"__kernel __attribute__((reqd_work_group_size(1 + {value}, 1, 1))) "
                f"void {_PROBE}_{number}_{part}(int {_PROBE}_unused) {{}}"
            )


def _which_of(scalar: str) -> str:
    return " + ".join(_is(known) for known in _KNOWN if known.scalar.name == scalar)


def _is(known: ArgType) -> str:
    return f"{_KNOWN.index(known) + 1} * {_SAME}(T, {known})"


def _answered(parameter: Parameter, answers: dict[_Question, tuple[int, int]]) -> Parameter:
    question = _question(parameter)
    if question is None or question not in answers:
        return parameter
    which, size = answers[question]
    if 1 <= which <= len(_KNOWN):
        return _typed(parameter, _KNOWN[which - 1])
    if not question.by_value:
        return parameter
    if which == _ENUM:  # Its signedness is the compiler's choice.
        return replace(parameter, kind=Kind.SCALAR, size=size, scalar="int", signless=True)
    return replace(parameter, kind=Kind.STRUCT if which == _STRUCT else Kind.BYTES, size=size)
