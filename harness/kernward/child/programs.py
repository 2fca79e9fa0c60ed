"""Compiling source and loading binaries, each once for the life of a context."""

import functools
import hashlib
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernward.child.protocol import Announce, Phase
from kernward.formats.sources import Source, current_source
from kernward.model.devices import SIMULATOR
from kernward.model.findings import Code, Finding, FindingError
from kernward.model.signatures import Signature
from kernward.runtimes.base import Compiler, DriverError, Function, Program
from kernward.stores.database import target_name
from kernward.stores.kernels import Compiled, KernelStore

MAX_PROGRAMS = 256


@dataclass
class CachedProgram:
    """Its code is loaded for the first kernel asked for, so a check of stored signatures compiles nothing."""

    _load: Callable[[], Program]
    signatures: Mapping[str, Signature] = field(default_factory=dict)
    """Empty for a binary: its file is read instead, since drivers lose or invent argument info."""
    _functions: dict[str, Function] = field(default_factory=dict)

    @functools.cached_property
    def handle(self) -> Program:
        return self._load()

    def function(self, name: str) -> Function:
        if name not in self._functions:
            symbol = self.signatures[name].symbol if name in self.signatures else ""
            self._functions[name] = self.handle.function(symbol or name)
        return self._functions[name]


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

    def __init__(self, context: Compiler, announce: Announce) -> None:
        self._context, self._device, self._announce = context, context.device, announce
        self._built: OrderedDict[tuple[Path, str], CachedProgram | Finding] = OrderedDict()
        self._store = KernelStore(target_name(context.device), context.compiler)
        self._with_binary: set[str] = set()
        self._own: dict[Path, Source] = {}
        self.tally = Tally()

    def from_source(self, file: Path, options: Sequence[str], kernel: str = "") -> CachedProgram:
        """Raises FindingError with the compiler's log if the file does not build."""
        source = current_source(file, options)
        self.tally.sources[source.digest] = source
        return self._program(source, kernel)

    def with_header(self, header: Path, file: Path, options: Sequence[str], kernel: str) -> CachedProgram:
        """As `from_source`, with one of Kernward's own files in front."""
        source, front = current_source(file, options), current_source(header, ())
        digest = hashlib.sha256(f"{front.digest}{source.digest}".encode()).hexdigest()
        text = f"{front.text}\n#line 1\n{source.text}"
        return self._program(replace(source, text=text, digest=digest), kernel)

    def own(self, file: Path, options: Sequence[str] = ()) -> CachedProgram:
        """For one of Kernward's own files, which like its Python is not looked at again once it is loaded."""
        if file not in self._own:
            self._own[file] = current_source(file, options)
        source = self.tally.sources[self._own[file].digest] = self._own[file]
        return self._program(source)

    def from_binary(self, file: Path, binary: bytes, kernel: str) -> CachedProgram:
        def load() -> CachedProgram:
            with self._building(file, kernel):
                handle = self._context.load(binary)
            return CachedProgram(lambda: handle)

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

    def _program(self, source: Source, kernel: str = "") -> CachedProgram:
        return self._once(
            source.file, source.digest, lambda: self._stored(source, kernel) or self._in_turn(source, kernel)
        )

    def _once(self, file: Path, digest: str, make: Callable[[], CachedProgram]) -> CachedProgram:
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

    def _stored(self, source: Source, kernel: str) -> CachedProgram | None:
        if (compiled := self._look_up(source)) is None:
            return None
        if compiled.binary:
            self._with_binary.add(source.digest)
        return CachedProgram(lambda: self._revive(source, compiled, kernel), compiled.signatures)

    def _revive(self, source: Source, compiled: Compiled, kernel: str) -> Program:
        with self._building(source.file, kernel, source.flags):
            if compiled.binary:
                with suppress(DriverError):  # The driver refuses it: build it again.
                    handle = self._context.load(compiled.binary, source.flags)
                    symbols = {one.symbol or one.name for one in compiled.signatures.values()}
                    if symbols <= set(handle.kernel_names()):
                        return handle
            handle = self._compile(source)
        if compiled.binary or self._context.cheap_binaries:
            self._save(source, compiled.signatures, handle)
        return handle

    def _in_turn(self, source: Source, kernel: str) -> CachedProgram:
        if not self._storable(source):
            return self._fresh(source, kernel)
        with self._store.turn(source.digest, lambda: self._timed(Phase.WAIT, str(source.file))):
            return self._stored(source, kernel) or self._fresh(source, kernel)

    def _fresh(self, source: Source, kernel: str) -> CachedProgram:
        with self._building(source.file, kernel, source.flags):
            handle = self._compile(source)
            signatures = self._context.signatures(handle, source)
        if self._storable(source):
            self._save(source, signatures, handle if self._context.cheap_binaries else None)
        return CachedProgram(lambda: handle, signatures)

    def _save(self, source: Source, signatures: Mapping[str, Signature], handle: Program | None) -> None:
        binary = b""
        if handle is not None:
            with self._announce(Phase.BUILD, str(source.file)), suppress(DriverError):
                binary = handle.binary()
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
            except DriverError as error:
                missing = error.code is Code.KERNEL_MISSING
                cause = (
                    f"has no template for {kernel}" if missing else f"does not build on {self._device.model}"
                )
                hints = f"built with {' '.join(flags)}" * bool(flags), error.hint
                failure = Finding(
                    code=Code.KERNEL_MISSING if missing else Code.BUILD_FAILED,
                    message=f"{file.name} {cause}",
                    subject=file.name,
                    place=str(file),
                    hint="; ".join(filter(None, hints)),
                    output=str(error),
                )
                raise FindingError(failure) from None

    def _compile(self, source: Source) -> Program:
        self.tally.compiles += 1
        return self._context.compile(source)
