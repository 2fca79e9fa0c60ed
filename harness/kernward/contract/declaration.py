"""The plugin's declaration against what the loaded kernel says."""

import itertools
from collections.abc import Iterator

from kernward.contract.comparison import Comparison, Fault
from kernward.contract.parameters import difference
from kernward.model.findings import Code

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
