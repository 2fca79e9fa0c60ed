"""What a node has installed, and its devices.

execnet sends this source, and the node may have any version of Kernward or none. So it imports
Kernward late, and lists devices only once the controller has accepted the versions.
"""

import hashlib
import pickle
import sys
from collections.abc import Iterator
from importlib import metadata, util
from pathlib import Path
from typing import Any

_OWN_PACKAGES = ("kernward", "kernward_solvers", "kernward_kernels")
_SOURCE_SUFFIXES = (
    *(".py", ".cl", ".ocl", ".ptx", ".s", ".asm", ".co", ".hsaco", ".hipfb"),
    *(".cu", ".hip", ".cubin", ".fatbin", ".h", ".hpp", ".clh", ".cuh", ".inc", ".inl"),
)


def installed() -> dict[str, Any]:
    """`packages` has versions. `files` has digests, since every commit between releases shares a version."""
    found: dict[str, Any] = {"packages": {}, "files": {}, "error": ""}
    try:
        found["packages"]["kernward"] = metadata.version("kernward")
        from kernward.suite.plugins import load_registry

        registry = load_registry()
        found["packages"] |= registry.packages
        parts = (*registry.solvers.values(), *registry.operations.values())
        for name in {*_OWN_PACKAGES, *(type(part).__module__.partition(".")[0] for part in parts)}:
            found["files"] |= dict(_digests(name))
    except metadata.PackageNotFoundError:
        found["error"] = f"Kernward is not installed for {sys.executable}; set the node's `python`"
    except Exception as error:
        found["error"] = str(error)
    return found


def _digests(module: str) -> Iterator[tuple[str, str]]:
    spec = util.find_spec(module)
    if spec and spec.origin:
        origin = Path(spec.origin)
        is_package = spec.submodule_search_locations is not None
        for file in origin.parent.rglob("*") if is_package else [origin]:
            if file.suffix.lower() in _SOURCE_SUFFIXES and file.is_file():
                digest = hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
                yield str(file.relative_to(origin.parents[is_package])), digest[:16]


def serve(channel: Any) -> None:
    channel.send(installed())
    sanitize = channel.receive()
    from kernward.distributed.slots import host_cores
    from kernward.model.errors import KernwardError
    from kernward.runner.discovery import discover, discover_sanitizer

    try:
        devices = [discover_sanitizer()] if sanitize else discover()
    except KernwardError as error:
        channel.send({"error": str(error)})
    else:
        channel.send({"error": "", "devices": pickle.dumps(devices), "cores": host_cores()})


if __name__ == "__channelexec__":
    serve(globals()["channel"])
