"""The stores as one file to ship: a ZIP archive of a JSON manifest and the binaries."""

import json
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from kernward.disk import drafted
from kernward.messages import unknown
from kernward.model.errors import KernwardError
from kernward.stores import kernels
from kernward.stores.database import Database, Record, stored_targets
from kernward.tuning.stores import FIND, PERF, measurement_from

FORMAT, VERSION = "kernward-stores", 1
MAX_BYTES = 2 << 30
"""Of an archive's contents."""
STORES = (FIND, PERF, kernels.NAME)
_MANIFEST = "manifest.json"
_TARGET = re.compile(r"\w[\w.+-]{0,199}", re.ASCII)

Contents = Mapping[str, Mapping[str, Sequence[Record]]]
"""Records by target and store."""


class _Listed(msgspec.Struct):
    """A record in the manifest. With `binary`, the archive holds its data under its checksum."""

    key: str
    part: str
    body: Any
    checksum: str
    binary: bool


class _Header(msgspec.Struct):
    """What every version of the manifest has."""

    format: str
    version: int


class _Manifest(_Header):
    targets: dict[str, dict[str, list[_Listed]]]


def export_stores(file: Path, targets: Sequence[str] = ()) -> Contents:
    """Write these targets' stores, or every target's. `file` is replaced only by a whole archive."""
    present = stored_targets()
    for target in targets:
        if target not in present:
            raise KernwardError(unknown("target", target, present))
    contents = {
        target: {name: Database(target, name, strict=True).everything() for name in STORES}
        for target in targets or present
    }
    if not any(records for stores in contents.values() for records in stores.values()):
        raise KernwardError("the stores are empty; fill them with `kernward precompile`")
    try:
        with drafted(file) as draft:
            _write(draft, contents)
    except OSError as error:
        raise KernwardError(f"cannot write {file}: {error.strerror}") from None
    return contents


def import_stores(file: Path) -> Contents:
    """Add an archive's records, over any with the same key. Nothing changes unless all of it is sound."""
    contents = _read(file)
    writes = [
        (Database(target, name, strict=True), records)
        for target, stores in contents.items()
        for name, records in stores.items()
    ]
    for database, _ in writes:
        database.put(())  # A store that is locked or read-only shows here, before any other has changed.
    for database, records in writes:
        database.put(records)
    return contents


def _write(file: Path, contents: Contents) -> None:
    binaries = {}

    def listed(record: Record) -> _Listed:
        checksum = record.checksum
        if record.data:
            binaries[checksum] = record.data
        return _Listed(record.key, record.part, record.body, checksum, bool(record.data))

    targets = {
        target: {name: list(map(listed, records)) for name, records in stores.items()}
        for target, stores in contents.items()
    }
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_MANIFEST, json.dumps(msgspec.to_builtins(_Manifest(FORMAT, VERSION, targets))))
        for checksum, data in binaries.items():
            archive.writestr(f"binaries/{checksum}", data)


def _read(file: Path) -> Contents:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise KernwardError(f"it holds more than the limit of {MAX_BYTES >> 30} GiB")
            return _contents(archive)
    except OSError as error:
        cause = error.strerror or str(error)
    except KernwardError as error:
        cause = str(error)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, ValueError) as error:
        cause = f"it is damaged, or was not written by `kernward db export` ({error})"
    raise KernwardError(f"{file}: {cause}; nothing was imported")


def _contents(archive: zipfile.ZipFile) -> Contents:
    document = json.loads(archive.read(_MANIFEST))
    header = msgspec.convert(document, _Header)
    if header.format != FORMAT:
        raise ValueError(f"its format is {header.format!r:.60}")
    if header.version != VERSION:
        raise KernwardError(
            f"its format is version {header.version!r:.20}, and this Kernward reads {VERSION}"
        )
    contents = {}
    for target, stores in msgspec.convert(document, _Manifest).targets.items():
        if not _TARGET.fullmatch(target) or not set(stores) <= set(STORES):
            raise ValueError(f"{target!r:.60} is no target, or has an unknown store")
        contents[target] = {
            name: [_record(archive, name, one) for one in listed] for name, listed in stores.items()
        }
    return contents


def _record(archive: zipfile.ZipFile, store: str, listed: _Listed) -> Record:
    data = archive.read(f"binaries/{listed.checksum}") if listed.binary else b""
    record = Record(listed.key, listed.part, listed.body, data)
    if record.checksum != listed.checksum:
        raise ValueError(f"the checksum of the {store} record {record.key!r:.100} is wrong")
    if store == kernels.NAME:
        kernels.signatures_from(record.body, Path())
    else:
        measurement_from(record)
    return record
