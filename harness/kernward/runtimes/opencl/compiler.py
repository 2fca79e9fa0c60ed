"""The calls that make a program of source or of a binary, and the finding where the driver refuses."""

import json
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyopencl as cl

from kernward.formats.sources import Source
from kernward.model.devices import SIMULATOR, Device
from kernward.model.findings import Code, Finding

_NO_ARGUMENTS = re.compile(r"ptxas.*Parsing error near '}'")


@contextmanager
def builder(context: cl.Context, device: Device, source: Source) -> Iterator[Callable[[str], cl.Program]]:
    """A function that builds the source with some text appended."""
    # Drivers split options at spaces whatever the quoting, so folders are reached through links.
    with tempfile.TemporaryDirectory(prefix="kernward-") as links:
        options = ["-cl-kernel-arg-info", *map(_quoted, source.flags)]
        for number, folder in enumerate(source.folders):
            reachable = folder
            if any(letter.isspace() or letter in "\"'\\" for letter in str(folder)):
                reachable = Path(links, str(number))
                reachable.symlink_to(folder)
            options.append(f"-I{reachable}")
        # A driver's own cache may not look at headers. It does look at options.
        options.append(f"-DKERNWARD_SOURCE_{source.digest[:16]}")
        # Oclgrind quotes source by line, and cannot follow a #line.
        heading = "" if device.type == SIMULATOR else f"#line 1 {_c_string(source.file)}\n"
        yield lambda appendix: _build(cl.Program(context, f"{heading}{source.text}\n\n{appendix}\n"), options)


def load(context: cl.Context, binary: bytes, flags: Sequence[str] = ()) -> cl.Program:
    # NVIDIA's binary is PTX, and options such as -cl-nv-maxrregcount apply to its last stage.
    options = [flag for flag in flags if flag.startswith("-cl-")]
    return _build(cl.Program(context, context.devices, [binary]), options)


def failure(file: Path, flags: Sequence[str], device: Device, error: str) -> Finding:
    # pyopencl wraps the compiler's log in lines of its own.
    _, found, log = error.partition(">:\n\n")
    log = log.partition("\n(options:")[0] if found else error
    hints = [f"built with {' '.join(flags)}"] * bool(flags)
    if file.suffix != ".ptx" and _NO_ARGUMENTS.search(log):
        hints.append("NVIDIA's compiler cannot describe a kernel that has no arguments: give it a dummy one")
    return Finding(
        code=Code.BUILD_FAILED,
        message=f"{file.name} does not build on {device.model}",
        subject=file.name,
        place=str(file),
        hint="; ".join(hints),
        output=log.strip(),
    )


def _build(program: cl.Program, options: list[str]) -> cl.Program:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)
        return program.build(options)


def _quoted(flag: str) -> str:
    name, equals, value = flag.partition("=")
    return f'{name}{equals}"{value}"' if " " in value and '"' not in value else flag


def _c_string(file: Path) -> str:
    return json.dumps(os.fsencode(file).decode(errors="replace"), ensure_ascii=False)
