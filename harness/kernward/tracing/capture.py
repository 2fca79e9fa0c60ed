"""Writing captured launches as `kernel` entries, each with its source, its inputs and its outputs."""

import hashlib
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.contract.parameters import POINTER_SIZE
from kernward.formats import bundle, fatbin
from kernward.messages import in_units
from kernward.model.arrays import numpy_type
from kernward.model.errors import KernwardError
from kernward.model.signatures import BY_VALUE, Kind, Parameter, Signature
from kernward.model.types import SCALARS, ArgType
from kernward.suite.writing import entry_text
from kernward.tracing.decoding import lanes_of
from kernward.tracing.objects import Api, Captured, Form, Launched, Mode, Program, Resource
from kernward.tracing.signatures import build_options, content_of, host_options

ENTRIES = "captured.toml"
_MARK = "A snapshot, not a reference: `want` is what the kernel gave when it was captured, right or wrong."
_LARGEST_VALUE = 4096
_ADDRESSES = range(1 << 40, 1 << 47)
"""Where Linux puts mappings, and so where drivers put device memory."""


class _CannotReplay(Exception):
    pass


class Capture:
    """Files are named by their content, so that launches share them. `_skipped` is by kernel and reason."""

    def __init__(self, folder: Path, limit: int) -> None:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise KernwardError(f"--capture needs a new or an empty folder, and {folder} is neither")
        self._folder, self._limit, self._used = folder, limit, 0
        self._stored: set[str] = set()
        self._seen: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._skipped: Counter[tuple[str, str]] = Counter()
        self._append(ENTRIES, b"")
        (folder / ENTRIES).unlink()

    @property
    def count(self) -> int:
        return len(self._seen)

    def notes(self) -> Iterator[str]:
        for (kernel, reason), count in self._skipped.items():
            yield f"{count} {'launch' if count == 1 else 'launches'} of {kernel} not captured: {reason}"
        yield f"captured {self.count} in {self._folder / ENTRIES}" if self.count else "nothing was captured"

    def take(self, captured: Captured, signature: Signature | None) -> None:
        name = captured.launched.kernel.name
        try:
            if captured.before is None:
                raise self._full()
            if signature is None:
                raise _CannotReplay("its source is not known, and its binary cannot be read")
            files: dict[str, bytes | NDArray[Any]] = {}
            self._write(name, _kernel_table(captured, signature, files), files, captured.launched)
        except _CannotReplay as reason:
            self._skipped[name, str(reason)] += 1

    def _full(self) -> _CannotReplay:
        return _CannotReplay(f"there is no room within {in_units(self._limit)}; raise --capture-limit")

    def _write(
        self,
        name: str,
        kernel: Mapping[str, Any],
        files: Mapping[str, bytes | NDArray[Any]],
        launched: Launched,
    ) -> None:
        if (key := _digest(repr(kernel).encode())) in self._seen:
            return
        stem = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-_")[:60] or "kernel"
        api = launched.kernel.program.api
        entry = {
            "name": f"{stem}-{self._counts[stem.lower()] + 1}",
            "snapshot": True,
            "requires": {"runtime": api.name.lower()} if api else None,
            "kernel": kernel,
        }
        text = entry_text(entry, [_MARK, f"It ran on {launched.device.name}."]).encode() + b"\n"
        new = {file: _as_file(content) for file, content in files.items() if file not in self._stored}
        size = len(text) + sum(map(len, new.values()))
        if self._used + size > self._limit:
            raise self._full()
        for file, content in (*new.items(), (ENTRIES, text)):
            self._append(file, content)
        self._used += size
        self._stored.update(new)
        self._seen.add(key)
        self._counts[stem.lower()] += 1

    def _append(self, name: str, content: bytes) -> None:
        file = self._folder / name
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("ab") as stream:
                stream.write(content)
        except OSError as error:
            raise KernwardError(f"cannot write {file}: {error.strerror}") from None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _as_file(content: bytes | NDArray[Any]) -> bytes:
    if isinstance(content, bytes):
        return content
    stream = io.BytesIO()
    np.save(stream, content)
    return stream.getvalue()


def _kernel_table(
    captured: Captured, signature: Signature, files: dict[str, bytes | NDArray[Any]]
) -> dict[str, Any]:
    """It adds the files that it names to `files`."""
    launched = captured.launched
    program, sizes = launched.kernel.program, launched.sizes
    if sizes.offset and any(sizes.offset):
        raise _CannotReplay("an entry has no global offset")
    if not sizes.whole or 0 in sizes.whole:
        raise _CannotReplay("it is empty")
    if sizes.group and any(size % step for size, step in zip(sizes.whole, sizes.group, strict=True)):
        raise _CannotReplay("its last work-group is smaller than the others")
    content = _code(program)
    source = f"programs/{_digest(content)}{_suffix(program, content)}"
    files[source] = content
    return {
        "source": source,
        "name": launched.kernel.symbol or launched.kernel.name,
        "options": _options(program) or None,
        "global": list(sizes.whole),
        "local": list(sizes.group) if sizes.group else None,
        "shared": launched.packed.shared or None if launched.packed else None,
        "args": list(_arguments(captured, signature, files)),
    }


def _code(program: Program) -> bytes:
    if program.form is Form.LINKED:
        raise _CannotReplay("its program was linked from parts")
    if program.form is Form.OPAQUE:
        raise _CannotReplay("its module was loaded unseen")
    try:
        return content_of(program)
    except KernwardError as error:
        raise _CannotReplay(str(error)) from None


def _suffix(program: Program, content: bytes) -> str:
    if program.form is Form.SOURCE:
        return ".cl"
    if content.startswith(fatbin.MAGIC):
        return ".fatbin"
    if not content.startswith((b"\x7fELF", bundle.PLAIN, bundle.COMPRESSED)):
        return ".ptx"
    return ".cubin" if program.api is Api.CUDA else ".co"


def _options(program: Program) -> list[str]:
    """Headers stay where they are. Without any, the entry does not depend on the host's folder."""
    if program.form is not Form.SOURCE:
        return []
    return list(
        build_options(program) if re.search(rb"#\s*include", program.content) else host_options(program)
    )


def _arguments(
    captured: Captured, signature: Signature, files: dict[str, bytes | NDArray[Any]]
) -> Iterator[dict[str, Any]]:
    launched = captured.launched
    buffers = list(launched.buffers())
    owners: dict[int, tuple[str, Resource]] = {}
    named = len({one.name for one in signature.params} - {""}) == len(signature.params)
    for index, wanted in enumerate(signature.params):
        name = wanted.name if named else f"arg_{index}"
        label = f"argument {index}" + f" ({wanted.name})" * bool(wanted.name)
        buffer = next((one for at, one in buffers if at == index), None)
        if buffer is None:
            yield {"name": name, **_by_value(launched, index, wanted, label)}
            continue
        if wanted.size != POINTER_SIZE:
            raise _CannotReplay(f"{label} is a struct with a pointer inside")
        table: dict[str, Any] = {"name": name, "type": str(_pointer_type(wanted, captured, index, label))}
        table["access"] = "in" if wanted.const else "inout"
        owner, first = owners.setdefault(buffer.number, (name, buffer))
        if (first.origin, first.size) != (buffer.origin, buffer.size):
            raise _CannotReplay(f"{label} and {owner} are different parts of one buffer")
        uses = [signature.params[at or 0] for at, one in buffers if one.number == buffer.number]
        written = not all(one.const for one in uses)
        if written and len(uses) > 1 and any(one.restrict for one in uses):
            raise _CannotReplay(f"{label} shares its buffer, though the kernel says restrict")
        if owner != name:
            yield table | {"same_as": owner}
            continue
        element = _pointer_type(wanted, captured, index, label).scalar.name
        sides = {"data": captured.before or {}, **({"want": captured.after} if written else {})}
        for key, snapshots in sides.items():
            array = _array(snapshots[index] or b"", element)
            table[key] = f"data/{_digest(array.tobytes() + array.dtype.str.encode())}.npy"
            files[table[key]] = array
        yield table


def _pointer_type(wanted: Parameter, captured: Captured, index: int, label: str) -> ArgType:
    """Bytes, where the elements' type is unknown or the buffer is no whole number of them."""
    before, after = (captured.before or {}).get(index), captured.after.get(index)
    if not before or not after:
        raise _CannotReplay(f"the buffer of {label} could not be read")
    element = SCALARS[wanted.scalar or "void"]
    if element.name in ("void", "long", "ulong") and _holds_addresses(before):
        raise _CannotReplay(f"the buffer of {label} seems to have pointers inside")
    if element.name == "void" or len(before) % element.size:
        return ArgType(SCALARS["void"], pointer=True)
    return ArgType(element, pointer=True)


def _holds_addresses(data: bytes) -> bool:
    words = np.frombuffer(data, np.uint64, len(data) // 8)
    like = (words >= _ADDRESSES.start) & (words < _ADDRESSES.stop) & (words % 4 == 0)
    # Among many other numbers, a few look like addresses by chance.
    return bool(like.any() and 8 * np.count_nonzero(like) >= np.count_nonzero(words))


def _array(data: bytes, element: str) -> NDArray[Any]:
    array = np.frombuffer(data, numpy_type(SCALARS["uchar" if element == "void" else element]))
    return array if array.dtype.kind in "biuf" and array.dtype.isbuiltin == 1 else array.astype(np.float32)


def _by_value(launched: Launched, index: int, wanted: Parameter, label: str) -> dict[str, Any]:
    argument = launched.kernel.arguments.get(index)
    if launched.packed:
        data = (launched.packed.data or b"")[wanted.offset :][: wanted.size]
    else:
        data = argument.data if argument and argument.mode != Mode.UNREAD else b""
    if wanted.kind is Kind.LOCAL and argument:
        return {"type": "local", "bytes": argument.size}
    if wanted.kind is Kind.BUFFER and not any(data):
        raise _CannotReplay(f"{label} is NULL, which an entry cannot pass")
    if wanted.kind not in BY_VALUE:
        what = (
            "memory that is no plain buffer" if wanted.kind is Kind.BUFFER else f"of the kind {wanted.kind}"
        )
        raise _CannotReplay(f"{label} is {what}")
    if not 0 < len(data) <= _LARGEST_VALUE:
        raise _CannotReplay(f"the value of {label} is too long")
    if lanes := lanes_of(data, wanted):
        values = [lane.item() for lane in lanes]
        spelled = str(ArgType(SCALARS[wanted.scalar or ""], wanted.lanes))
        return {"type": spelled, "value": values if wanted.lanes > 1 else values[0]}
    if wanted.kind is Kind.BYTES and len(data) in (1, 2, 4, 8):
        spelled = {1: "char", 2: "short", 4: "int", 8: "long"}[len(data)]
        return {"type": spelled, "value": int.from_bytes(data, "little", signed=True)}
    spelled, unit = ("uint", np.uint32) if len(data) % 4 == 0 else ("uchar", np.uint8)
    fields = [{"type": spelled, "value": word} for word in np.frombuffer(data, unit).tolist()]
    return {"type": "struct", "fields": fields}
