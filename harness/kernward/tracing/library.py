"""Building the library that records, and the environment that loads it into a program."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from kernward.disk import drafted, home_folder
from kernward.model.errors import KernwardError

SOURCES = Path(__file__).with_name("preload")
# At a lower level than -O2, the library's dlsym would change whom the system's takes for its caller.
_FLAGS = ("-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread")
_SEPARATORS = re.compile(r"[\s:$]")


@dataclass(frozen=True)
class Recording:
    folder: Path
    """It gets a file for each process that calls OpenCL."""
    env: dict[str, str]


@contextmanager
def recording(env: Mapping[str, str]) -> Iterator[Recording]:
    """`env` with the library added. The record lasts as long as the block."""
    library = built_library()
    with ExitStack() as stack:
        folder = _temporary(stack, None)
        if _SEPARATORS.search(str(library)):  # LD_PRELOAD has no quoting.
            link = (_temporary(stack, "/tmp") if _SEPARATORS.search(str(folder)) else folder) / library.name
            link.symlink_to(library)
            library = link
        added = {
            "LD_PRELOAD": f"{library} {env.get('LD_PRELOAD', '')}".rstrip(),
            "KW_TRACE_FOLDER": str(folder),
            # AddressSanitizer otherwise refuses to start behind a preloaded library.
            "ASAN_OPTIONS": f"verify_asan_link_order=0:{env.get('ASAN_OPTIONS', '')}".rstrip(":"),
        }
        yield Recording(folder, {**env, **added})


def built_library() -> Path:
    if sys.platform != "linux":
        raise KernwardError("tracing needs Linux")
    compiler = _compiler()
    status = Path(compiler[0]).stat()
    digest = hashlib.sha256(repr((compiler, status.st_size, status.st_mtime_ns, _FLAGS)).encode())
    for source in sorted(SOURCES.glob("*.[ch]")):
        digest.update(source.read_bytes())
    library = home_folder("trace") / f"libkernward-trace-{digest.hexdigest()[:16]}.so"
    if not library.exists():
        try:
            _build(compiler, library)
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


def _build(compiler: list[str], library: Path) -> None:
    with drafted(library) as output:  # Several processes may build at once.
        done = subprocess.run(
            [*compiler, *_FLAGS, *sorted(SOURCES.glob("*.c")), "-o", output, "-ldl"],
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
