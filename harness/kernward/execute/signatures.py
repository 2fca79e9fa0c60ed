"""Reading OpenCL C from a process that must not load a driver."""

from collections.abc import Sequence
from pathlib import Path

from kernward.execute.discovery import discover, select
from kernward.execute.protocol import Call
from kernward.execute.supervisor import Child
from kernward.model.signatures import Module


def compile_modules(path: Path, options: Sequence[str] = ()) -> tuple[Module, ...]:
    """Through the default device's compiler. Raises FindingError with its log if the file does not build."""
    with Child(select(discover())[0]) as child:
        modules: tuple[Module, ...] = child.call(
            Call("kernward.execute.child.modules:modules_of", (path.absolute(), tuple(options)))
        )
    return modules
