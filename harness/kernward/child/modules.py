"""Finding a kernel among its modules, and loading it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kernward.child.protocol import Phase
from kernward.child.runtime_choice import Choice
from kernward.child.session import Session
from kernward.formats.cxx_names import declaration, instantiating, names_kernel
from kernward.formats.errors import ToolchainMissing
from kernward.formats.files import FORMATS, SUFFIXES, format_of, loadable, module_requires, read_modules
from kernward.messages import nearest
from kernward.model import architectures
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, FindingError
from kernward.model.plans import Kernel
from kernward.model.signatures import Format, Module, Signature
from kernward.runtimes.base import Function, Unavailable

if TYPE_CHECKING:
    from kernward.child.programs import Programs


def modules_of(session: Session, file: Path, options: Sequence[str]) -> tuple[Module, ...]:
    """The kernels of any file. OpenCL C needs the session's device, and C++ only its compiler."""
    format = format_of(file)
    if not format.is_source:
        return _read(session, file, options)
    if format is Format.OPENCL:
        return (_compiled(session.programs, file, options),)
    runtime = FORMATS[format].runtimes[0]
    return (_compiled(session.compiler(runtime, architectures.to_build_for(runtime, ())[0]), file, options),)


def locate(session: Session, kernel: Kernel, choice: Choice) -> list[Signature]:
    """The kernel's first signature for each architecture. Empty if its source is left uncompiled.

    Raises Unavailable where its compiler is missing.
    """
    found: dict[tuple[object, ...], Signature] = {}
    searched: list[Module] = []
    failures: list[Finding] = []
    skipped = False
    for file in kernel.files:
        try:
            format = format_of(file)
            if not format.is_source:
                searched += _read(session, file, kernel.flags)
            elif choice.compile and format in choice.formats and not any(source for source, *_ in found):
                options = build_options(kernel, format)
                searched += [_compiled(one, file, options, kernel.name) for one in choice.compilers(session)]
            else:
                skipped = True
        except Unavailable:
            raise
        except (FindingError, KernwardError) as error:
            failures.append(_unreadable(file, kernel, error))
            # A broken module matters only if the kernel may be in it.
            if not file.is_file() or _mentions(file, kernel.name):
                raise FindingError(failures[-1]) from None
        for module in searched:
            for signature in _named(module, kernel):
                found.setdefault((module.format.is_source, module.arch, *signature.features), signature)
    if found or (skipped and not (choice.compile and (searched or failures))):
        return list(found.values())
    raise FindingError(failures[0] if failures else _missing(kernel, searched))


def build_options(kernel: Kernel, format: Format) -> tuple[str, ...]:
    return kernel.flags if format is Format.OPENCL else (*kernel.flags, *instantiating(kernel.name))


def _read(session: Session, file: Path, options: Sequence[str]) -> tuple[Module, ...]:
    with session.announce(Phase.BUILD, str(file)):
        return read_modules(file, options)


def _compiled(programs: "Programs", file: Path, options: Sequence[str], kernel: str = "") -> Module:
    kernels = tuple(programs.from_source(file, options, kernel).signatures.values())
    return Module(file=file, format=format_of(file), arch=kernels[0].arch if kernels else "", kernels=kernels)


def choose(session: Session, signatures: Sequence[Signature]) -> Signature | str:
    """The best version in the first file that the session's device can run, or why there is none."""
    assert session.device is not None
    usable = [
        one
        for one in signatures
        if not module_requires(one.format, one.arch, one.features).unmet_by(session.device)
    ]
    # Of a kernel's several files, those for another runtime are passed over.
    usable = [one for one in usable if session.device.runtime in FORMATS[one.format].runtimes] or usable
    if usable:
        alike = (one for one in usable if one.file == usable[0].file)
        return min(alike, key=lambda one: architectures.rank(one.arch))
    versions = " and ".join(f"{one.file.name} is {_target(one)} code" for one in signatures)
    return f"{versions}, the device is {session.device.target_id}"


def _target(signature: Signature) -> str:
    return " or ".join(signature.arch + one for one in signature.features or [""]) or signature.format


def load(session: Session, kernel: Kernel, signature: Signature) -> Function:
    programs = session.programs
    if signature.format.is_source:
        options = build_options(kernel, signature.format)
        return programs.from_source(signature.file, options, kernel.name).function(signature.name)
    target = session.context.device.target_id
    try:
        with session.announce(Phase.BUILD, str(signature.file)):
            binary = loadable(signature.file, target, kernel.flags, kernel=signature.name)
    except KernwardError as error:
        failure = Finding(
            code=Code.BUILD_FAILED, message=str(error), kernel=kernel.name, place=str(signature.file)
        )
        raise FindingError(failure) from None
    return programs.from_binary(signature.file, binary, kernel.name).function(signature.name)


def _named(module: Module, kernel: Kernel) -> list[Signature]:
    if module.format in (Format.CUDA, Format.HIP) and instantiating(kernel.name):
        return list(module.kernels)  # The compiler has resolved the name.
    found = [one for one in module.kernels if names_kernel(kernel.name, one.name)]
    if exact := [one for one in found if one.name == kernel.name]:
        return exact
    overloads = sorted({declaration(one.name) for one in found})
    if len(overloads) > 1:
        failure = Finding(
            code=Code.KERNEL_MISSING,
            message=f"{kernel.name} is overloaded in {module.file.name}",
            kernel=kernel.name,
            hint=f"name one with its parameters: {'; '.join(overloads[:8])}",
        )
        raise FindingError(failure)
    return found


def _mentions(file: Path, name: str) -> bool:
    """Whether the name stands as a word of its own, outside comments."""
    code = re.sub(rb"(?s)//[^\n]*|/\*.*?(?:\*/|\Z)", b" ", file.read_bytes())
    return (
        re.search(rb"(?<!\w)%s(?!\w)" % re.escape(name.partition("<")[0].rpartition("::")[2].encode()), code)
        is not None
    )


def _unreadable(file: Path, kernel: Kernel, error: FindingError | KernwardError) -> Finding:
    if isinstance(error, FindingError):
        return error.finding
    if not file.is_file():
        code = Code.KERNEL_MISSING
    else:
        code = Code.BUILD_FAILED if isinstance(error, ToolchainMissing) or _is_source(file) else Code.METADATA
    return Finding(code=code, message=str(error), kernel=kernel.name, subject=file.name, place=str(file))


def _is_source(file: Path) -> bool:
    named = SUFFIXES.get(file.suffix.lower())
    return named is not None and named.is_source


def _missing(kernel: Kernel, searched: Sequence[Module]) -> Finding:
    names = list({signature.title: None for module in searched for signature in module.kernels})
    close = nearest(kernel.name, names, 3) or [name for name in names if kernel.name in name][:3]
    files = (f"{one.file} ({one.arch or one.format}, {len(one.kernels)} kernels)" for one in searched)
    return Finding(
        code=Code.KERNEL_MISSING,
        message=f"{kernel.name} is in none of the modules searched",
        kernel=kernel.name,
        hint=f"nearest: {', '.join(close)}" if close else f"they hold {', '.join(names[:8]) or 'no kernels'}",
        output="\n".join(files),
    )
