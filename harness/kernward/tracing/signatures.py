"""A traced program's kernels: their source or binary kept as files, and what they declare."""

import os
import shlex
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from kernward.child import service
from kernward.child.service import Call
from kernward.disk import drafted, home_folder
from kernward.formats import fatbin
from kernward.formats.cxx_types import described
from kernward.formats.errors import ReadError
from kernward.formats.files import read_bytes
from kernward.formats.options import anchor_includes
from kernward.model.devices import Device
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError
from kernward.model.signatures import Format, Kind, Module, Parameter, Signature
from kernward.runner.discovery import select
from kernward.runner.supervisor import Child, Deadlines
from kernward.runtimes.base import Unit
from kernward.tracing.objects import Api, DeviceName, Form, Kernel, Program

OPTIONS = "options.txt"
_SMALL_MODULE = 1 << 20
_NAMES = {Form.SOURCE: "program.cl", Form.BINARY: "program.bin"}


def saved(program: Program) -> Path:
    """Its file. A linked or opaque program has none, so it is the file of its options."""
    if program.embedded:
        return Path(program.embedded.file)
    folder = home_folder("trace", "programs", program.digest)
    file = folder / _NAMES.get(program.form, OPTIONS)
    if file.exists():
        return file
    for name, content in program.headers:
        if (header := Path(os.path.normpath(folder / name))).parent.is_relative_to(folder):
            _write(header, content)
    _write(folder / OPTIONS, os.fsencode(f"{program.options}\n"))
    if program.form in _NAMES:
        _write(file, program.content)
    return file


def content_of(program: Program) -> bytes:
    if program.content or not program.embedded:
        return program.content
    file, offset, size = program.embedded
    try:
        with Path(file).open("rb") as stream:
            stream.seek(offset)
            return stream.read(size)
    except OSError as error:
        raise KernwardError(f"cannot read {file}: {error.strerror}") from None


def describe(program: Program) -> str:
    if program.api and program.form is Form.OPAQUE:
        return "a module"
    if program.form is Form.LINKED:
        return f"a program linked from {', '.join(str(saved(unit)) for unit in program.units)}"
    return str(saved(program)) if program.form in _NAMES else "a program that is neither source nor a binary"


def host_options(program: Program) -> list[str]:
    try:
        return shlex.split(program.options)
    except ValueError:
        return program.options.split()


def build_options(program: Program) -> tuple[str, ...]:
    """The host's, with include folders made absolute. Drivers search the working folder too."""
    anchored = anchor_includes(host_options(program), Path(program.folder).joinpath)
    return (*anchored, *([f"-I{program.folder}"] if program.folder else []))


def _write(file: Path, content: bytes) -> None:
    """Whole or not at all, since other workers may be reading it."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with drafted(file) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise KernwardError(f"cannot save {file}: {error.strerror}") from None


def _laid_out(params: Sequence[Parameter]) -> tuple[Parameter, ...]:
    """PTX and the oldest code objects give alignments, and no offsets."""
    placed, end = [], 0
    for one in params:
        offset = end + -end % (one.align or one.size or 1) if one.offset is None else one.offset
        placed.append(replace(one, offset=offset))
        end = offset + one.size
    return tuple(placed)


class Signatures:
    """`_modules` maps a program's digest to its modules, or to the reason that they are unknown."""

    def __init__(
        self,
        devices: Callable[[], Sequence[Device]],
        child: Callable[[Device], Child],
        build_timeout: float,
        arch: str = "",
    ) -> None:
        """With an `arch`, only code for that architecture counts."""
        self._arch = arch
        self._functions: dict[Hashable, Signature | str] = {}
        self._list_devices, self._child = devices, child
        self._deadlines = Deadlines(build=build_timeout)
        self._modules: dict[str, Sequence[Module] | str] = {}

    def of(self, kernel: Kernel) -> Signature | str:
        """Or why there is none."""
        if kernel.program.api:
            key = kernel.program.digest, kernel.symbol, kernel.slots
            if key not in self._functions:
                self._functions[key] = self._of_function(kernel)
            return self._functions[key]
        modules = self._modules_of(kernel.program)
        if isinstance(modules, str):
            return modules
        target = kernel.program.device.name.partition(":")[0]
        ranked = sorted(modules, key=lambda module: module.arch != target)
        found = next((one for module in ranked for one in module.kernels if one.name == kernel.name), None)
        if kernel.program.form is Form.BINARY:
            return found or "the binary has no metadata for it"
        if found is None or kernel.count not in (None, len(found.params)):
            return "built again, its source gives another kernel"
        return found

    def _of_function(self, kernel: Kernel) -> Signature | str:
        """CUDA's driver gives the layout of the code that it chose, so a fat binary need not be opened."""
        program, slots = kernel.program, kernel.slots
        modules: Sequence[Module] | str = "its module was loaded unseen"
        is_small = 0 < len(program.content) <= _SMALL_MODULE and not program.content.startswith(fatbin.MAGIC)
        if program.form is Form.BINARY and (program.api is Api.HIP or slots is None or is_small):
            modules = self._modules_of(program)
        held = () if isinstance(modules, str) else (one for module in modules for one in module.kernels)
        found = next((one for one in held if one.name == kernel.symbol), None)
        if found and slots is None:
            return replace(found, params=_laid_out(found.params))
        if slots is None:
            return modules if isinstance(modules, str) else "its module has no metadata for it"
        if found and [one.size for one in found.params] == [size for _, size in slots]:
            placed = (replace(one, offset=at) for one, (at, _) in zip(found.params, slots, strict=True))
            return replace(found, params=tuple(placed))
        params = (
            Parameter(name="", kind=Kind.BYTES, size=size, offset=at, maybe_pointer=size == 8)
            for at, size in slots
        )
        file = saved(program) if program.embedded else Path()
        return described(Signature(name=kernel.symbol, file=file, format=Format.CUBIN, params=tuple(params)))

    def other_architectures(self, program: Program) -> list[str]:
        """Those that a binary has code for, if it has none for the one that counts."""
        if not self._arch or program.form is not Form.BINARY or self._modules_of(program):
            return []
        return [module.arch for module in read_bytes(content_of(program), saved(program))]

    def names(self, program: Program) -> list[str]:
        modules = self._modules_of(program)
        return [] if isinstance(modules, str) else [one.title for module in modules for one in module.kernels]

    def device(self, named: DeviceName) -> Device | None:
        """Kernward's description of the device that the program used, if it has one."""
        return next(filter(named.is_of, self._devices), None)

    @cached_property
    def _devices(self) -> Sequence[Device]:
        return self._list_devices()

    def _modules_of(self, program: Program) -> Sequence[Module] | str:
        if program.digest not in self._modules:
            try:
                self._modules[program.digest] = self._read(program)
            except FindingError as error:
                lines = [line for line in error.finding.output.splitlines() if "error" in line]
                cause = lines[0] if lines else error.finding.message
                self._modules[program.digest] = f"its source cannot be built again: {cause}"
            except (KernwardError, RuntimeError) as error:
                self._modules[program.digest] = str(error).strip().splitlines()[-1]
        return self._modules[program.digest]

    def _read(self, program: Program) -> Sequence[Module] | str:
        if program.form is Form.BINARY:
            try:
                return read_bytes(content_of(program), saved(program), arch=self._arch if program.api else "")
            except ReadError as error:
                return f"its binary cannot be read ({error.cause})"
        if program.form is Form.SOURCE:
            return self._compile(program, Call(service.modules_of, saved(program), build_options(program)))
        if program.units and all(unit.form is Form.SOURCE for unit in program.units):
            units = [
                Unit(saved(one), one.content, one.options, one.folder, one.headers) for one in program.units
            ]
            return self._compile(program, Call(service.modules_of_linked, units, program.options))
        return "its program is not made from source, PTX or a code object"

    def _compile(self, program: Program, call: Call[tuple[Module, ...]]) -> Sequence[Module]:
        device = self.device(program.device) or select(self._devices)[0]
        return self._child(device).call(call, self._deadlines)
