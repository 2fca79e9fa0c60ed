"""Building C++ for an architecture, and asking the compiler for the signatures. It needs no device."""

import functools
import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from kernward.formats.cxx_names import INSTANTIATE, cxx_name, demangle
from kernward.formats.files import SUFFIXES, read_bytes
from kernward.formats.sources import Source
from kernward.formats.text import c_string
from kernward.model.devices import Device
from kernward.model.findings import Code
from kernward.model.signatures import Format, Signature
from kernward.runtimes.base import DriverError, Function, Program
from kernward.runtimes.module_api import debug_info

_REVISION = 1
"""Part of every stored program's key. Raise it when a build or a signature would come out differently."""
_HEADERS = Path(__file__).parent
_MARKER = "kernward_instance"
_UNDECLARED = re.compile(
    rf"^{_MARKER}\W.*(?:is undefined|undeclared identifier|no member|no template named|not a template"
    r"|does not name a template|must be a class or namespace)",
    re.MULTILINE,
)


class Toolchain(Protocol):
    format: Format
    vendor: str
    version: str
    """Its name and version, for people."""
    identity: str
    """All that its output depends on."""

    def build(self, text: str, source: Source, flags: Sequence[str], target: str) -> bytes:
        """A binary of `text`, which stands for the source's own. Raises DriverError with the log."""

    def with_debug_info(
        self, binary: bytes, text: str, source: Source, flags: Sequence[str], target: str
    ) -> bytes:
        """The same kernels with DWARF, given what `build` made of the same arguments."""


@dataclass(frozen=True)
class Built:
    """A program that no driver has loaded."""

    code: bytes
    kernels: tuple[Signature, ...]
    """As the binary describes them: with sizes and bounds, and no names or types."""

    def kernel_names(self) -> Collection[str]:
        return [one.name for one in self.kernels]

    def function(self, name: str) -> Function:
        raise DriverError(f"{name} was built for a check, with no device")

    def binary(self) -> bytes:
        return self.code


class CxxCompiler:
    cheap_binaries = True

    def __init__(self, toolchain: Toolchain, target: str) -> None:
        self._toolchain, self._target = toolchain, target
        self.device = Device(
            name=target,
            type="gpu",
            vendor=toolchain.vendor,
            arch=target.partition(":")[0],
            platform="",
            driver=toolchain.version,
            runtime=toolchain.format.value,
        )
        self.compiler = json.dumps([toolchain.identity, target, _own_headers(), _REVISION])

    def compile(self, source: Source) -> Built:
        try:
            code = self._toolchain.build(*self._job(source))
        except DriverError as error:
            undeclared = _UNDECLARED.search(str(error))
            raise DriverError(
                str(error), Code.KERNEL_MISSING if undeclared else error.code, error.hint
            ) from None
        return Built(code, tuple(one for module in read_bytes(code, source.file) for one in module.kernels))

    def signatures(self, program: Program, source: Source) -> Mapping[str, Signature]:
        """With the flag `INSTANTIATE`, of that kernel alone, under the name that the flag gives."""
        assert isinstance(program, Built)
        kernels = program.kernels
        if wanted := _instance_name(source):
            kernels = (_instance(wanted, kernels),)
        if not kernels:
            return {}
        described = debug_info.functions(self._toolchain.with_debug_info(program.code, *self._job(source)))
        lines, signatures = source.text.split("\n"), {}
        for kernel in kernels:
            signature = replace(
                kernel,
                name=wanted or kernel.name,
                symbol=kernel.name,
                format=Format.OPENCL if _is_opencl(source) else self._toolchain.format,
                arch=self.device.arch,
                hidden=(),
            )
            # Where the two disagree, the sizes that the binary itself gives are still worth checking.
            function = described.get(kernel.name)
            if function and [one.size for one in function.params] == [one.size for one in kernel.params]:
                in_file = function.name.partition("<")[0] in "".join(lines[function.line - 1 : function.line])
                signature = replace(
                    signature, params=function.params, line=function.line if in_file else None
                )
            signatures[signature.name] = signature
        return signatures

    def load(self, binary: bytes, flags: Sequence[str] = ()) -> Program:
        raise DriverError("there is no device to load it on")

    def _job(self, source: Source) -> tuple[str, Source, list[str], str]:
        parts = [f"#line 1 {c_string(source.file)}", source.text, ""]
        if _is_opencl(source):
            parts.insert(0, (_HEADERS / "opencl_c.h").read_text())
        if wanted := _instance_name(source):
            # The marker's own symbol holds the name as the compiler has resolved it.
            parts += [
                f'#line 1 "{_MARKER}"',
                f"template <class Pointer, Pointer> __global__ void {_MARKER}() {{}}",
                f"template __global__ void {_MARKER}<decltype(&{wanted}), &{wanted} >();\n",
            ]
        flags = [flag for flag in source.flags if not flag.startswith(INSTANTIATE)]
        return "\n".join(parts), source, ["-std=c++20"] * _is_opencl(source) + flags, self._target


def _is_opencl(source: Source) -> bool:
    return SUFFIXES.get(source.file.suffix.lower()) is Format.OPENCL


def _instance_name(source: Source) -> str:
    return next((flag.removeprefix(INSTANTIATE) for flag in source.flags if flag.startswith(INSTANTIATE)), "")


def _instance(wanted: str, kernels: Sequence[Signature]) -> Signature:
    marker = " ".join(demangle(one.name) for one in kernels if _MARKER in one.name)
    others = [one for one in kernels if _MARKER not in one.name]
    template = wanted.partition("<")[0].rpartition("::")[2].strip()
    found = [one for one in others if cxx_name(one.name).partition("<")[0].rpartition("::")[2] == template]
    if len(found) != 1:
        found = [one for one in others if f"&({demangle(one.name)})" in marker]
    if len(found) != 1:
        raise DriverError(f"{wanted} is no __global__ function", Code.KERNEL_MISSING)
    return found[0]


@functools.cache
def _own_headers() -> str:
    files = sorted(_HEADERS.parent.glob("*/*.h"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
