"""A launch's arguments against the declared ones, and the declaration against the kernel."""

import itertools
import numbers
from collections.abc import Iterator
from dataclasses import replace

from kernward.contract.comparison import Comparison, Fault
from kernward.contract.parameters import difference
from kernward.model.findings import Code
from kernward.model.plans import Scalar, Struct
from kernward.model.signatures import Kind
from kernward.model.types import parse_type


def count(comparison: Comparison) -> Iterator[Fault]:
    declared, passed = len(comparison.declared), len(comparison.passed)
    if declared == passed:
        return
    noun = "argument" if declared == 1 else "arguments"
    for index, name in _unmatched(comparison):
        yield Fault(
            Code.ARG_COUNT,
            index,
            f"{comparison.name} declares {declared} {noun}, the launch passes {passed}",
            "not declared" if passed > declared else "not passed",
            hint=_count_hint(comparison),
            expected=str(declared),
            actual=str(passed),
            subject=name,
        )


def _unmatched(comparison: Comparison) -> list[tuple[int, str]]:
    """The arguments that the longer list has too many: by name where names tell, or else the last ones."""
    sides = ([one.name for one in side] for side in (comparison.declared, comparison.passed))
    shorter, longer = sorted(sides, key=len)
    named = [(index, name) for index, name in enumerate(longer) if name not in shorter]
    if all(shorter + longer) and len(named) == len(longer) - len(shorter):
        return named
    return list(enumerate(longer))[len(shorter) :]


def _count_hint(comparison: Comparison) -> str:
    declared, passed = ([one.name for one in side] for side in (comparison.declared, comparison.passed))
    if len(passed) > len(declared):
        extra = [name for name in passed if name not in declared] if all(declared + passed) else []
        return (
            f"stop passing {', '.join(extra) or 'the extra ones'}, or extend the kernel and its declaration"
        )
    missing = [name for name in declared if name not in passed] if all(declared + passed) else []
    return f"pass {', '.join(missing) or 'every declared argument'}"


def types(comparison: Comparison) -> Iterator[Fault]:
    for index, (wanted, given) in enumerate(zip(comparison.declared, comparison.passed, strict=False)):
        if wanted.kind is Kind.BYTES and not wanted.size and not comparison.assembly:
            cause = "the compiler cannot resolve its type, so it is not checked"
            yield replace(comparison.fault(Code.ARG_TYPE, index, cause, "unknown"), warning=True)
        elif found := difference(wanted, given):
            fault = comparison.fault(Code.ARG_TYPE, index, f"the launch passes {found.text}", found.text)
            warning = found.element_only and comparison.assembly and not comparison.three_way
            yield replace(fault, expected=str(wanted), actual=given.type_name, warning=warning)


def order(comparison: Comparison) -> Iterator[Fault]:
    names = [one.name for one in comparison.declared]
    for index, (declared, given) in enumerate(zip(names, comparison.passed, strict=False)):
        if not given.name or not declared or given.name == declared:
            continue
        # Where metadata repeats a name, the name says nothing about the position.
        if names.count(given.name) == 1:
            position = names.index(given.name)
            yield Fault(
                Code.ARG_ORDER,
                index,
                f"{comparison.name} declares {given.name} at {position}, the launch passes it at {index}",
                f"declared at {position}",
                hint="pass the arguments in the declared order",
                expected=declared,
                actual=given.name,
            )
        else:
            message = f"{comparison.name} calls argument {index} {declared}, the launch calls it {given.name}"
            yield Fault(Code.ARG_ORDER, index, message, "another name", warning=True)


def ranges(comparison: Comparison) -> Iterator[Fault]:
    for index, value in enumerate(comparison.launch.args):
        if isinstance(value, Scalar | Struct):
            for code, cause in _misfits(value):
                hint = "use a wider type, or decline problems of this size" if code is Code.ARG_RANGE else ""
                yield comparison.fault(code, index, cause, "does not fit", hint)


def _misfits(value: Scalar | Struct) -> Iterator[tuple[Code, str]]:
    if isinstance(value, Struct):
        for member in value.fields:
            yield from _misfits(member)
        return
    spec = parse_type(value.type)
    scalar, lanes = spec.scalar, value.lanes
    if len(lanes) != spec.lanes:
        yield Code.ARG_TYPE, f"{spec} takes {spec.lanes} values, and {len(lanes)} are given"
    least, greatest = scalar.bounds
    for number in lanes:
        if type(number) is int and least <= number <= greatest:
            continue
        if not isinstance(number, int | float | numbers.Real):
            yield Code.ARG_TYPE, f"{number!r} is not a number"
        elif scalar.is_integer and number % 1 != 0:
            yield Code.ARG_TYPE, f"{number} is not an integer, as {spec} needs"
        elif not scalar.holds(number):
            yield Code.ARG_RANGE, f"{number} does not fit {scalar.name} ({least} to {greatest})"


_HINT = "one of the two is out of date: make the declaration and the kernel agree"


def agreement(comparison: Comparison) -> Iterator[Fault]:
    if not comparison.three_way:
        return
    name, declared, actual = comparison.name, comparison.declared, comparison.actual
    names = [one.name for one in actual]
    for index, (ours, theirs) in enumerate(itertools.zip_longest(declared, actual)):
        if ours is None or theirs is None:
            message = f"{name} is declared with {len(declared)} arguments, the kernel has {len(actual)}"
            remark = "not in the kernel" if theirs is None else "only in the kernel"
            yield Fault(Code.METADATA, index, message, remark, _HINT, str(len(actual)), str(len(declared)))
            continue
        found = difference(theirs, ours)
        if not found and (ours.name == theirs.name or not theirs.name) and ours.const >= theirs.const:
            continue
        if found:
            remark, warning = "another type in the kernel", found.element_only and comparison.assembly
        elif theirs.const and not ours.const and ours.kind is theirs.kind:
            remark, warning = "const in the kernel", False
        elif ours.name != theirs.name and theirs.name:
            moved = names.count(ours.name) == 1
            remark = f"at {names.index(ours.name)} in the kernel" if moved else "another name in the kernel"
            warning = not moved
        else:
            continue
        message = f"{name}, argument {index}: declared as {ours}, the kernel has {theirs}"
        yield Fault(Code.METADATA, index, message, remark, _HINT, str(theirs), str(ours), warning)
