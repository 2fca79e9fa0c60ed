"""In a child process: the signatures of a program that its host compiled in parts and linked."""

import functools
import os
import warnings
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path

import pyopencl as cl

from kernward.child.protocol import Phase
from kernward.child.session import Session
from kernward.model.errors import KernwardError
from kernward.model.signatures import Format, Module, Signature
from kernward.runtimes.opencl.reflection import reflect
from kernward.tracing.objects import Program


def modules_of_linked(session: Session, program: Program, files: Sequence[Path]) -> tuple[Module, ...]:
    """`files` are the saved sources of its units."""
    context, units = session.context.handle, program.units
    found: dict[str, Signature] = {}

    def link(at: int, appendix: str = "") -> cl.Program:
        parts = [*compiled[:at], _compile(context, units[at], appendix), *compiled[at + 1 :]]
        return _link(context, parts, program.options)

    with session.announce(Phase.BUILD, str(files[0])), warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)
        try:
            compiled = [_compile(context, unit, "") for unit in units]
            whole = _link(context, compiled, program.options)
            for at, (unit, file) in enumerate(zip(units, files, strict=True)):
                # A typedef holds only in its own unit, so a kernel is taken from the one that names it.
                for name, signature in reflect(whole, file, functools.partial(link, at)).items():
                    if name not in found or name.encode() in unit.content:
                        found[name] = signature
        except (cl.Error, OSError) as error:
            raise KernwardError(f"it cannot be linked again: {error}") from None
    return (Module(file=files[0], format=Format.OPENCL, arch="", kernels=tuple(found.values())),)


def _link(context: cl.Context, parts: Sequence[cl.Program], options: str) -> cl.Program:
    # PoCL keeps argument info only if the link asks for it too, which the standard lets others refuse.
    try:
        return cl.link_program(context, parts, [*options.split(), "-cl-kernel-arg-info"])
    except cl.Error:
        return cl.link_program(context, parts, options.split())


def _compile(context: cl.Context, unit: Program, appendix: str) -> cl.Program:
    def created(content: bytes, more: str = "") -> cl.Program:
        return cl.Program(context, f"{content.decode(errors='replace')}\n\n{more}\n")

    headers = [(name, created(content)) for name, content in unit.headers]
    with chdir(unit.folder or os.curdir):
        return created(unit.content, appendix).compile(f"{unit.options} -cl-kernel-arg-info", headers=headers)
