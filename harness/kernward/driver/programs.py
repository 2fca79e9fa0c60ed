"""Building OpenCL C and loading binaries, each once for the life of a context."""

import hashlib
import json
import os
import tempfile
import warnings
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyopencl as cl

from kernward.driver.reflection import reflect
from kernward.driver.sources import Source, read_source
from kernward.model.devices import SIMULATOR, Device
from kernward.model.findings import Code, Finding, FindingError
from kernward.model.phases import Announce, Phase
from kernward.model.signatures import Signature

MAX_PROGRAMS = 256


@dataclass
class Program:
    handle: cl.Program
    signatures: Mapping[str, Signature] = field(default_factory=dict)
    """Empty for a binary: its file is read instead, since drivers lose or invent argument info."""
    _kernels: dict[str, cl.Kernel] = field(default_factory=dict)

    def kernel(self, name: str) -> cl.Kernel:
        if name not in self._kernels:
            self._kernels[name] = cl.Kernel(self.handle, name)
        return self._kernels[name]


class Programs:
    """The programs of one context.

    `_sources` maps a file and its options to what was read, until a file changes on disk.
    `_built` maps a digest to its program, or to the finding of a failed build, least recently used first.
    """

    def __init__(self, context: cl.Context, device: Device, announce: Announce) -> None:
        self._context, self._device, self._announce = context, device, announce
        self._sources: dict[tuple[Path, tuple[str, ...]], Source] = {}
        self._built: OrderedDict[tuple[Path, str], Program | Finding] = OrderedDict()

    def from_source(self, file: Path, options: Sequence[str], kernel: str = "") -> Program:
        """Raises FindingError with the compiler's log if the file does not build."""
        source = self._sources.get((file, tuple(options)))
        if source is None or not source.is_current():
            source = self._sources[file, tuple(options)] = read_source(file, options)
        return self._once(file, source.digest, kernel, source)

    def from_binary(self, file: Path, binary: bytes, kernel: str) -> Program:
        return self._once(file, hashlib.sha256(binary).hexdigest(), kernel, binary)

    def _once(self, file: Path, digest: str, kernel: str, content: Source | bytes) -> Program:
        key = file, digest
        if key not in self._built:
            with self._announce(Phase.BUILD, f"{kernel} in {file}" if kernel else str(file)):
                try:
                    self._built[key] = (
                        self._compile(content) if isinstance(content, Source) else self._load(content)
                    )
                except cl.Error as error:
                    self._built[key] = self._failure(file, content, error)
            if len(self._built) > MAX_PROGRAMS:
                self._built.popitem(last=False)
        self._built.move_to_end(key)
        built = self._built[key]
        if isinstance(built, Finding):
            raise FindingError(built)
        return built

    def _compile(self, source: Source) -> Program:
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
            heading = "" if self._device.type == SIMULATOR else f"#line 1 {_c_string(source.file)}\n"

            def build(appendix: str = "") -> cl.Program:
                return _build(cl.Program(self._context, f"{heading}{source.text}\n\n{appendix}\n"), options)

            program = build()
            return Program(program, reflect(program, source.file, build))

    def _load(self, binary: bytes) -> Program:
        return Program(_build(cl.Program(self._context, self._context.devices, [binary]), []))

    def _failure(self, file: Path, content: Source | bytes, error: cl.Error) -> Finding:
        # pyopencl wraps the compiler's log in lines of its own.
        _, found, log = str(error).partition(">:\n\n")
        log = log.partition("\n(options:")[0] if found else str(error)
        flags = " ".join(content.flags) if isinstance(content, Source) else ""
        return Finding(
            code=Code.BUILD_FAILED,
            message=f"{file.name} does not build on {self._device.model}",
            subject=file.name,
            place=str(file),
            hint=f"built with {flags}" if flags else "",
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
