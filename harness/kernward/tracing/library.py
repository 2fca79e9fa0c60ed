"""Building the library that records and the stand-in for HIP, and loading them into a program."""

import ctypes.util
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from kernward.disk import drafted, home_folder
from kernward.model.errors import KernwardError

SOURCES = Path(__file__).with_name("preload")
STAND_IN = Path(__file__).with_name("stand_in")
# At a lower level than -O2, the library's dlsym would change whom the system's takes for its caller.
_FLAGS = ("-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread")
_HIP_NAMES = tuple(f"libamdhip64.so{version}" for version in ("", ".5", ".6", ".7"))
_SEPARATORS = re.compile(r"[\s:$]")


@dataclass(frozen=True, kw_only=True)
class Tracing:
    """What a trace does besides recording."""

    guard: bool = False
    dry_run: str = ""
    """The architecture that the stand-in plays."""
    capture: int = 0
    """The bytes of buffers to save; 0 for no capture."""
    kernels: str = "*"
    """A pattern for the kernels to capture."""


PLAIN = Tracing()


@dataclass(frozen=True)
class Recording:
    folder: Path
    """It gets a file for each process that calls a driver."""
    env: dict[str, str]


@contextmanager
def recording(env: Mapping[str, str], tracing: Tracing = PLAIN) -> Iterator[Recording]:
    """`env` with the library added. The record lasts as long as the block."""
    libraries = [built_library(), *([built_stand_in()] if tracing.dry_run else [])]
    with ExitStack() as stack:
        folder = _temporary(stack, None)
        # LD_PRELOAD and LD_LIBRARY_PATH have no quoting.
        links = _temporary(stack, "/tmp") if _SEPARATORS.search(str(folder)) else folder
        loaded = (
            _linked(one, links / one.name) if _SEPARATORS.search(str(one)) else one for one in libraries
        )
        added = {
            "LD_PRELOAD": " ".join([*map(str, loaded), env.get("LD_PRELOAD", "")]).rstrip(),
            "KW_TRACE_FOLDER": str(folder),
            "KW_TRACE_GUARD": "1" * tracing.guard,
            "KW_TRACE_DRY_RUN": tracing.dry_run,
            "KW_TRACE_CAPTURE": str(tracing.capture),
            "KW_TRACE_KERNELS": tracing.kernels,
            # AddressSanitizer otherwise refuses to start behind a preloaded library.
            "ASAN_OPTIONS": f"verify_asan_link_order=0:{env.get('ASAN_OPTIONS', '')}".rstrip(":"),
        }
        if tracing.dry_run:
            _stand_in_for_missing(libraries[1], links)
            added["LD_LIBRARY_PATH"] = f"{env.get('LD_LIBRARY_PATH', '')}:{links}".lstrip(":")
        yield Recording(folder, {**_without_caches(tracing), **env, **added})


def _without_caches(tracing: Tracing) -> dict[str, str]:
    """A cache of memory hides where each buffer ends, and one of binaries hides their source."""
    allocators = ("PYTORCH_NO_CUDA_MEMORY_CACHING", "PYTORCH_NO_HIP_MEMORY_CACHING")
    names = allocators * bool(tracing.guard or tracing.capture) + ("PYOPENCL_NO_CACHE",) * bool(
        tracing.capture
    )
    return dict.fromkeys(names, "1")


def _stand_in_for_missing(stand_in: Path, folder: Path) -> None:
    """So that a program starts where HIP is not installed. An installed one is left, for its hiprtc."""
    installed = ctypes.util.find_library("amdhip64")
    for name in _HIP_NAMES:
        if not installed or name not in (installed, _HIP_NAMES[0]):
            _linked(stand_in, folder / name)


def _linked(target: Path, link: Path) -> Path:
    link.symlink_to(target)
    return link


def built_library() -> Path:
    return _built("libkernward-trace", sorted(SOURCES.rglob("*.c")), ())


def built_stand_in() -> Path:
    shared = [SOURCES / name for name in ("options.c", "ranges.c", "gpu/images.c")]
    flags = ("-Wl,-Bsymbolic", "-Xlinker", f"--version-script={STAND_IN / 'versions.map'}")
    return _built("libamdhip64-stand-in", [*sorted(STAND_IN.glob("*.c")), *shared], flags)


def _built(name: str, sources: Sequence[Path], flags: Sequence[str]) -> Path:
    if sys.platform != "linux":
        raise KernwardError("tracing needs Linux")
    compiler = _compiler()
    status = Path(compiler[0]).stat()
    recipe = compiler, status.st_size, status.st_mtime_ns, _FLAGS, flags, [one.name for one in sources]
    digest = hashlib.sha256(repr(recipe).encode())
    for source in sorted(file for folder in (SOURCES, STAND_IN) for file in folder.rglob("*.*")):
        digest.update(source.read_bytes())
    library = home_folder("trace") / f"{name}-{digest.hexdigest()[:16]}.so"
    if not library.exists():
        try:
            _build(compiler, [*flags, *sources], library)
        except OSError as error:
            raise KernwardError(f"cannot build {library} with {compiler[0]}: {error.strerror}") from None
    return library


def _compiler() -> list[str]:
    try:
        named = shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise KernwardError(f"CC: {str(error).lower()}") from None
    for name, *flags in [named] if named else [["cc"], ["gcc"], ["clang"]]:
        if found := shutil.which(name):
            return [found, *flags]
    cause = f"CC names {named[0]}, which is not there" if named else "install gcc or clang, or set CC"
    raise KernwardError(f"tracing needs a C compiler: {cause}")


def _build(compiler: list[str], inputs: Sequence[str | Path], library: Path) -> None:
    with drafted(library) as output:  # Several processes may build at once.
        done = subprocess.run(
            [*compiler, *_FLAGS, *inputs, "-o", output, "-ldl"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode or not output.exists():
            raise KernwardError(
                f"{compiler[0]} cannot build the tracing library; it needs glibc's headers "
                f"(on Debian: libc6-dev)\n{done.stderr[-2000:]}".rstrip()
            )


def _temporary(stack: ExitStack, parent: str | None) -> Path:
    folder = tempfile.TemporaryDirectory(prefix="kernward-trace-", dir=parent, ignore_cleanup_errors=True)
    return Path(stack.enter_context(folder))
