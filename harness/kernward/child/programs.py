"""Building OpenCL C and loading binaries, each once for the life of a context."""

import functools
import hashlib
import json
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pyopencl as cl

from kernward.child.protocol import Announce, Phase
from kernward.formats.sources import Source, current_source
from kernward.model.devices import SIMULATOR, Device
from kernward.model.findings import Finding, FindingError
from kernward.model.signatures import Signature
from kernward.runtimes.opencl import compiler, reflection
from kernward.stores.database import target_name
from kernward.stores.kernels import Compiled, KernelStore

MAX_PROGRAMS = 256


@dataclass
class Program:
    """Its code is loaded for the first kernel asked for, so a check of stored signatures compiles nothing."""

    _load: Callable[[], cl.Program]
    signatures: Mapping[str, Signature] = field(default_factory=dict)
    """Empty for a binary: its file is read instead, since drivers lose or invent argument info."""
    _kernels: dict[str, cl.Kernel] = field(default_factory=dict)

    @functools.cached_property
    def handle(self) -> cl.Program:
        return self._load()

    def kernel(self, name: str) -> cl.Kernel:
        if name not in self._kernels:
            self._kernels[name] = cl.Kernel(self.handle, name)
        return self._kernels[name]


@dataclass
class Tally:
    """How many programs were built from source, and the time that went into building and loading."""

    compiles: int = 0
    seconds: float = 0
    sources: dict[str, Source] = field(default_factory=dict)
    """All that were asked for, built or not, by digest."""


class Programs:
    """The programs of one context, in front of the store of compiled kernels.

    `_built` maps a digest to its program, or to the finding of a failed build, least recently used first.
    `_with_binary` holds the digests whose binary is known to be in the store.
    """

    def __init__(self, context: cl.Context, device: Device, announce: Announce) -> None:
        self._context, self._device, self._announce = context, device, announce
        self._built: OrderedDict[tuple[Path, str], Program | Finding] = OrderedDict()
        self._store = KernelStore(target_name(device), _identity(context.devices[0]))
        self._with_binary: set[str] = set()
        self._own: dict[Path, Source] = {}
        self.tally = Tally()

    def from_source(self, file: Path, options: Sequence[str], kernel: str = "") -> Program:
        """Raises FindingError with the compiler's log if the file does not build."""
        source = current_source(file, options)
        self.tally.sources[source.digest] = source
        return self._program(source, kernel)

    def own(self, file: Path) -> Program:
        """For one of Kernward's own files, which like its Python is not looked at again once it is loaded."""
        if file not in self._own:
            self._own[file] = current_source(file, ())
        source = self.tally.sources[self._own[file].digest] = self._own[file]
        return self._program(source)

    def from_binary(self, file: Path, binary: bytes, kernel: str) -> Program:
        def load() -> Program:
            with self._building(file, kernel):
                handle = compiler.load(self._context, binary)
            return Program(lambda: handle)

        return self._once(file, hashlib.sha256(binary).hexdigest(), load)

    def has_binary(self, source: Source) -> bool:
        compiled = self._look_up(source)
        return bool(compiled and compiled.binary)

    def save_binary(self, source: Source) -> None:
        """Store a binary if there is none. After a launch, PoCL's holds the code for that local size."""
        if self._storable(source) and source.digest not in self._with_binary:
            program = self._program(source)
            self._save(source, program.signatures, program.handle)

    def rehearse(self, source: Source) -> None:
        """Load the stored binary once. NVIDIA's driver compiles its last stage then, and caches that."""
        if (compiled := self._look_up(source)) and compiled.binary:
            self._revive(source, compiled, "")

    def _program(self, source: Source, kernel: str = "") -> Program:
        return self._once(
            source.file, source.digest, lambda: self._stored(source, kernel) or self._in_turn(source, kernel)
        )

    def _once(self, file: Path, digest: str, make: Callable[[], Program]) -> Program:
        key = file, digest
        if key not in self._built:
            try:
                self._built[key] = make()
            except FindingError as error:
                self._built[key] = error.finding
            if len(self._built) > MAX_PROGRAMS:
                self._built.popitem(last=False)
        self._built.move_to_end(key)
        built = self._built[key]
        if isinstance(built, Finding):
            raise FindingError(built)
        return built

    def _storable(self, source: Source) -> bool:
        return source.complete and self._device.type != SIMULATOR

    def _look_up(self, source: Source) -> Compiled | None:
        return self._store.get(source.digest, source.file) if self._storable(source) else None

    def _stored(self, source: Source, kernel: str) -> Program | None:
        if (compiled := self._look_up(source)) is None:
            return None
        if compiled.binary:
            self._with_binary.add(source.digest)
        return Program(lambda: self._revive(source, compiled, kernel), compiled.signatures)

    def _revive(self, source: Source, compiled: Compiled, kernel: str) -> cl.Program:
        with self._building(source.file, kernel, source.flags):
            if compiled.binary:
                with suppress(cl.Error):  # The driver refuses it: build it again.
                    handle = compiler.load(self._context, compiled.binary, source.flags)
                    if set(compiled.signatures) <= set(
                        handle.get_info(cl.program_info.KERNEL_NAMES).split(";")
                    ):
                        return handle
            with self._compiler(source) as build:
                handle = build("")
        if compiled.binary or self._binaries_are_free:
            self._save(source, compiled.signatures, handle)
        return handle

    def _in_turn(self, source: Source, kernel: str) -> Program:
        if not self._storable(source):
            return self._fresh(source, kernel)
        with self._store.turn(source.digest, lambda: self._timed(Phase.WAIT, str(source.file))):
            return self._stored(source, kernel) or self._fresh(source, kernel)

    def _fresh(self, source: Source, kernel: str) -> Program:
        with self._building(source.file, kernel, source.flags), self._compiler(source) as build:
            handle = build("")
            signatures = reflection.reflect(handle, source.file, build)
        if self._storable(source):
            self._save(source, signatures, handle if self._binaries_are_free else None)
        return Program(lambda: handle, signatures)

    @property
    def _binaries_are_free(self) -> bool:
        """Asking PoCL for one compiles every kernel again, for any local size. It has a cache of its own."""
        return self._device.vendor != "pocl" and "Portable" not in self._device.platform

    def _save(self, source: Source, signatures: Mapping[str, Signature], handle: cl.Program | None) -> None:
        binary = b""
        if handle is not None:
            with self._announce(Phase.BUILD, str(source.file)), suppress(cl.Error):
                binary = bytes(handle.get_info(cl.program_info.BINARIES)[0])
            self._with_binary.add(source.digest)
        if source.is_current():  # A header that was edited during the build is not the digest's.
            self._store.put(source.digest, Compiled(signatures, binary))

    @contextmanager
    def _timed(self, phase: Phase, subject: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            with self._announce(phase, subject):
                yield
        finally:
            self.tally.seconds += time.perf_counter() - started

    @contextmanager
    def _building(self, file: Path, kernel: str, flags: Sequence[str] = ()) -> Iterator[None]:
        with self._timed(Phase.BUILD, f"{kernel} in {file}" if kernel else str(file)):
            try:
                yield
            except cl.Error as error:
                raise FindingError(compiler.failure(file, flags, self._device, str(error))) from None

    def _compiler(self, source: Source) -> AbstractContextManager[Callable[[str], cl.Program]]:
        self.tally.compiles += 1
        return compiler.builder(self._context, self._device, source)


def _identity(device: cl.Device) -> str:
    """All that a stored program depends on, beside its source. Our own code stands for its version."""
    code = b"".join(Path(str(module.__file__)).read_bytes() for module in (compiler, reflection))
    ours = hashlib.sha256(code).hexdigest()
    return json.dumps([device.name, device.driver_version, device.platform.version, cl.VERSION_TEXT, ours])
