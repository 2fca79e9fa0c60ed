"""The store of compiled kernels: each program's signatures and, where it is worth keeping, its binary."""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec

from kernward.disk import try_lock
from kernward.model.errors import KernwardError
from kernward.model.settings import OWN_VARIABLES
from kernward.model.signatures import Signature
from kernward.stores.database import Database, Record

NAME = "kernels"
MAX_BYTES = 1 << 30
BUILD_PATIENCE = 60.0
"""Seconds to wait for another process to build a program."""

_COMPILER_VARIABLES = re.compile(
    r"(?!POCL_CACHE_DIR|OCL_ICD_)(POCL|AMD_OCL|AMD_COMGR|OCL|IGC|NEO|CL_CONFIG|RUSTICL|CLOVER|__NV)_.*"
    r"|PYOPENCL_BUILD_OPTIONS|CCC_OVERRIDE_OPTIONS|CPATH|C_INCLUDE_PATH"
)
_HEADER_OPTION = re.compile(r"(^|\s)(-I|--?i[a-z])")


@dataclass(frozen=True)
class Compiled:
    signatures: Mapping[str, Signature]
    """Kept beside the binary, as drivers lose argument info in a build from one."""
    binary: bytes = b""


def compiler_variables(env: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The variables that may change what a compiler makes. Any of an entry's own may."""
    own = env.get(OWN_VARIABLES, "").split("=")
    return {name: env[name] for name in sorted(env) if name in own or _COMPILER_VARIABLES.fullmatch(name)}


class KernelStore:
    """The programs that one compiler made. `compiler` is whatever tells it from another."""

    def __init__(self, target: str, compiler: str) -> None:
        self._database = Database(target, NAME, limit=MAX_BYTES)
        variables = compiler_variables()
        # Headers that a variable brings in are in no digest.
        self._usable = not any(map(_HEADER_OPTION.search, variables.values()))
        self._compiler = json.dumps([compiler, variables])

    def get(self, digest: str, file: Path) -> Compiled | None:
        """`file` is where the source is now."""
        for record in self._database.get(self._key(digest)) if self._usable else ():
            with suppress(ValueError):  # One with other fields is built again, and replaced.
                return Compiled(signatures_from(record.body, file), record.data)
        return None

    def put(self, digest: str, compiled: Compiled) -> None:
        if self._usable:
            body = list(map(_signature_body, compiled.signatures.values()))
            self._database.put([Record(self._key(digest), "", body, compiled.binary)])

    @contextmanager
    def turn(self, digest: str, waiting: Callable[[], AbstractContextManager[None]]) -> Iterator[None]:
        """Let one process at a time build a program, so that the others find it stored.

        It only saves work: after BUILD_PATIENCE, or where there is no lock to be had, the block runs anyway.
        """
        with ExitStack() as held:
            with suppress(OSError, KernwardError):
                lock = held.enter_context(self._database.file.with_name(".builds").open("ab"))
                byte = int(self._key(digest)[:7], 16)
                if not try_lock(lock, byte):
                    with waiting():
                        deadline = time.monotonic() + BUILD_PATIENCE
                        while not try_lock(lock, byte) and time.monotonic() < deadline:
                            time.sleep(0.01)
            yield

    def _key(self, digest: str) -> str:
        return hashlib.sha256(f"{self._compiler}{digest}".encode()).hexdigest()


def _signature_body(signature: Signature) -> dict[str, Any]:
    body = asdict(signature) | {"file": signature.file.name}
    for parameter in (*body["params"], *body["hidden"]):
        parameter["fields"] = None  # Version 1 of the store has this key, and nothing uses it.
    return body


def signatures_from(body: Any, file: Path) -> dict[str, Signature]:
    """Raises ValueError if `body` is not what `put` writes."""
    # The file is the one field whose type msgspec leaves to the hook.
    signatures = msgspec.convert(body, list[Signature], dec_hook=lambda *_: file)
    return {signature.name: signature for signature in signatures}
