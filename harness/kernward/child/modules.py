"""Finding a kernel among its modules, and loading it."""

import re
from collections.abc import Sequence
from pathlib import Path

from kernward.child.protocol import Phase
from kernward.child.session import Session
from kernward.formats.cxx_names import declaration, names_kernel
from kernward.formats.errors import ToolchainMissing
from kernward.formats.files import SUFFIXES, format_of, loadable, module_requires, read_modules
from kernward.messages import nearest
from kernward.model import architectures
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, FindingError
from kernward.model.plans import Kernel
from kernward.model.signatures import Module, Signature
from kernward.runtimes.base import Function


def modules_of(session: Session, file: Path, options: Sequence[str], kernel: str = "") -> tuple[Module, ...]:
    """The kernels of any file: source through the device's compiler, the other formats as they stand."""
    if (format := format_of(file)).is_source:
        signatures = session.programs.from_source(file, options, kernel).signatures
        return (Module(file=file, format=format, arch="", kernels=tuple(signatures.values())),)
    with session.announce(Phase.BUILD, str(file)):
        return read_modules(file, options)


def locate(session: Session, kernel: Kernel, compile: bool) -> list[Signature]:
    """The kernel's first signature for each architecture. Empty if its source is left uncompiled."""
    found: dict[tuple[object, ...], Signature] = {}
    searched: list[Module] = []
    failures: list[Finding] = []
    skipped = False
    for file in kernel.files:
        try:
            if format_of(file).is_source and (not compile or (True, "") in found):
                skipped = True
                continue
            searched += modules_of(session, file, kernel.flags, kernel.name)
        except (FindingError, KernwardError) as error:
            failures.append(_unreadable(file, kernel, error))
            # A broken module matters only if the kernel may be in it.
            if not file.is_file() or _mentions(file, kernel.name):
                raise FindingError(failures[-1]) from None
        for module in searched:
            for signature in _named(module, kernel):
                found.setdefault((module.format.is_source, module.arch, *signature.features), signature)
    if found or skipped:
        return list(found.values())
    raise FindingError(failures[0] if failures else _missing(kernel, searched))


def choose(session: Session, signatures: Sequence[Signature]) -> Signature | str:
    """The best version in the first file that the session's device can run, or why there is none."""
    assert session.device is not None
    usable = [
        one
        for one in signatures
        if not module_requires(one.format, one.arch, one.features).unmet_by(session.device)
    ]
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
        return programs.from_source(signature.file, kernel.flags, kernel.name).function(kernel.name)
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
    return re.search(rb"(?<!\w)%s(?!\w)" % re.escape(name.encode()), code) is not None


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
