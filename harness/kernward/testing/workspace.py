"""Whether a plan uses the scratch memory that it asks for. The contract and the guards catch too little."""

from collections.abc import Iterator, Mapping

from kernward.contract.pointers import integer_arguments
from kernward.model.findings import Code, Finding
from kernward.model.plans import Launch, Plan, Pointer
from kernward.model.types import parse_type
from kernward.suite.expressions import evaluate

PAGE = 4096
"""Use is counted in whole pages, so that rows padded to a tile are no waste."""
_SLACK = 2 * PAGE
"""Room for aligning views."""


def check_workspace(plan: Plan, written: Mapping[str, int]) -> Iterator[Finding]:
    """`written` has the bytes of each buffer that a run changed, in whole pages. Empty without a run."""
    for buffer in plan.scratch:
        asked = buffer.nbytes
        reach = max((end for launch in plan.launches for end in _ends(launch, buffer.name, asked)), default=0)
        changed = written.get(buffer.name, asked)
        if not reach:
            cause = "no launch is given it"
        elif not changed:
            cause = "nothing writes to it"
        elif asked > 2 * reach + _SLACK:
            cause = f"the launches' declared extents end at byte {reach:,}"
        elif asked > 2 * changed + _SLACK:
            cause = f"at most {changed:,} are written"
        else:
            continue
        yield Finding(
            code=Code.BUFFER_SIZE,
            message=f"the plan asks for {asked:,} bytes of {buffer.name}, and {cause}",
            subject=buffer.name,
            hint="ask for what this problem needs: every caller has to allocate it",
        )


def _ends(launch: Launch, buffer: str, size: int) -> Iterator[int]:
    """How far into the buffer each argument may reach. The launch has passed its contract check."""
    declared = launch.kernel.args or ()
    integers = integer_arguments(launch)
    for index, value in enumerate(launch.args):
        if not isinstance(value, Pointer) or value.buffer != buffer:
            continue
        if declared and (extent := declared[index].extent) is not None:
            yield value.offset + evaluate(extent, integers) * parse_type(declared[index].type).element_size
        else:
            yield size if value.bytes is None else value.offset + value.bytes
