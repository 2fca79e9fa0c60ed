"""The contract check of arguments that a traced host passed, where less is known than of a plan's."""

from collections.abc import Iterator
from dataclasses import replace

from kernward.contract import arguments, pointers
from kernward.contract.comparison import Comparison, Fault
from kernward.contract.parameters import Observed
from kernward.model.findings import Code, Finding
from kernward.model.signatures import Kind

UNSET = Observed(Kind.BYTES, 0, "-")


def check_observed(comparison: Comparison, complete: bool = True) -> list[Finding]:
    """`observed` has `UNSET` wherever the host set nothing, which is a fault only if it is `complete`."""
    faults = list(arguments.count(comparison))
    unset = [index for index, value in enumerate(comparison.values) if value is UNSET]
    if not faults:
        faults += [fault for fault in arguments.types(comparison) if fault.index not in unset]
        faults += _suspicions(comparison)
    if complete:
        faults += [_never_set(comparison, index) for index in unset if index < len(comparison.declared)]
    return list(comparison.findings(faults))


def _never_set(comparison: Comparison, index: int) -> Fault:
    return Fault(
        Code.ARG_COUNT,
        index,
        f"{comparison.name}, {comparison.label(index)}: it is never set",
        "never set",
        hint="set every declared argument before the launch",
    )


def _suspicions(comparison: Comparison) -> Iterator[Fault]:
    """A buffer's flags only hint at what a launch does with it, and say nothing of the part that it uses."""
    for fault in pointers.access(comparison):
        # A compiler lets no source write through a const pointer. Metadata can be simply wrong.
        if comparison.assembly:
            yield fault
        else:
            subject = f"{comparison.name}, {comparison.label(fault.index)}"
            message = (
                f"{subject}: a const argument is given a write-only buffer, and reading one is undefined"
            )
            yield Fault(fault.code, fault.index, message, "write-only", warning=True)
    yield from (replace(fault, hint="", warning=True) for fault in pointers.aliasing(comparison))
