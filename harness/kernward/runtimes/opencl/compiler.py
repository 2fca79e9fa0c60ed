"""Making an OpenCL program of source or of a binary, or of the units that a traced host linked."""

import functools
import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path

import pyopencl as cl

from kernward.formats.sources import Source
from kernward.formats.text import c_string, decode
from kernward.model.devices import SIMULATOR, Device
from kernward.model.findings import Code
from kernward.model.signatures import Signature
from kernward.runtimes.base import DriverError, Unit
from kernward.runtimes.opencl.reflection import reflect

_ARG_INFO = "-cl-kernel-arg-info"
_NO_ARGUMENTS = re.compile(r"ptxas.*Parsing error near '}'")


def build(context: cl.Context, device: Device, source: Source, appendix: str = "") -> cl.Program:
    # Drivers split options at spaces whatever the quoting, so folders are reached through links.
    with tempfile.TemporaryDirectory(prefix="kernward-") as links, _building():
        options = [_ARG_INFO, *map(_quoted, source.flags)]
        for number, folder in enumerate(source.folders):
            reachable = folder
            if any(letter.isspace() or letter in "\"'\\" for letter in str(folder)):
                reachable = Path(links, str(number))
                reachable.symlink_to(folder)
            options.append(f"-I{reachable}")
        # A driver's own cache may not look at headers. It does look at options.
        options.append(f"-DKERNWARD_SOURCE_{source.digest[:16]}")
        # Oclgrind quotes source by line, and cannot follow a #line.
        heading = "" if device.type == SIMULATOR else f"#line 1 {c_string(source.file)}\n"
        return cl.Program(context, f"{heading}{source.text}\n\n{appendix}\n").build(options)


def load(context: cl.Context, binary: bytes, flags: Sequence[str] = ()) -> cl.Program:
    # NVIDIA's binary is PTX, and options such as -cl-nv-maxrregcount apply to its last stage.
    options = [flag for flag in flags if flag.startswith("-cl-")]
    with _building(from_source=False):
        return cl.Program(context, context.devices, [binary]).build(options)


def linked_signatures(context: cl.Context, units: Sequence[Unit], options: str) -> list[Signature]:
    """The kernels of a program that is compiled in parts and linked."""
    found: dict[str, Signature] = {}

    def relink(at: int, appendix: str) -> cl.Program:
        parts = [*compiled[:at], _compile_unit(context, units[at], appendix), *compiled[at + 1 :]]
        return _link(context, parts, options)

    compiled = [_compile_unit(context, unit, "") for unit in units]
    whole = _link(context, compiled, options)
    for at, unit in enumerate(units):
        # A typedef holds only in its own unit, so a kernel is taken from the one that names it.
        for name, signature in reflect(whole, unit.file, functools.partial(relink, at)).items():
            if name not in found or name.encode() in unit.content:
                found[name] = signature
    return list(found.values())


def _link(context: cl.Context, parts: Sequence[cl.Program], options: str) -> cl.Program:
    with _building():
        # PoCL keeps argument info only if the link asks for it too, which the standard lets others refuse.
        try:
            return cl.link_program(context, parts, [*options.split(), _ARG_INFO])
        except cl.Error:
            return cl.link_program(context, parts, options.split())


def _compile_unit(context: cl.Context, unit: Unit, appendix: str) -> cl.Program:
    def created(content: bytes, more: str = "") -> cl.Program:
        return cl.Program(context, f"{decode(content)}\n\n{more}\n")

    with chdir(unit.folder or os.curdir), _building():
        headers = [(name, created(content)) for name, content in unit.headers]
        return created(unit.content, appendix).compile(f"{unit.options} {_ARG_INFO}", headers=headers)


@contextmanager
def _building(from_source: bool = True) -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)
        try:
            yield
        except cl.Error as error:
            # pyopencl wraps the compiler's log in lines of its own.
            _, found, log = str(error).partition(">:\n\n")
            log = log.partition("\n(options:")[0] if found else str(error)
            hint = ""
            if from_source and _NO_ARGUMENTS.search(log):
                hint = "NVIDIA's compiler cannot describe a kernel that has no arguments: give it a dummy one"
            raise DriverError(log.strip(), Code.BUILD_FAILED, hint) from None


def _quoted(flag: str) -> str:
    name, equals, value = flag.partition("=")
    return f'{name}{equals}"{value}"' if " " in value and '"' not in value else flag
