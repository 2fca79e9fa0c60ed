"""The few parts of an ELF file that the readers need, with every extent checked against the file.

A library may hold a million symbols and sections in gigabytes of mapped memory. Its tables are therefore
unpacked in place, which pyelftools does some twenty times more slowly.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kernward.formats.errors import NoKernels, ReadError

MAGIC = b"\x7fELF"
ARCHIVE = b"!<arch>\n"
"""The start of a static library."""
AMDGPU, CUDA = 224, 190

_HEADER = struct.Struct("<8xB7xHH12xQQI4xH2xHH")
_SECTION = struct.Struct("<II8xQQQI20x")
_SEGMENT = struct.Struct("<I4xQQ8xQ16x")
_SYMBOL = struct.Struct("<IxBHQ8x")
_NOTE = struct.Struct("<III")
_NOTES, _NOTE_SEGMENT, _SYMBOL_TABLES, _RELOCATABLE = 7, 4, (2, 11), 1
# These have a size and no content: NOBITS, and a relocatable cubin's global, local and shared memory.
_UNSTORED = (0, 8, 0x70000007, 0x70000009, 0x7000000A)
_IN_SECTION_ZERO = 0xFFFF
_LONGEST_NAME = 1 << 16


class Section(NamedTuple):
    name: str
    type: int
    address: int
    offset: int
    size: int
    link: int


class Symbol(NamedTuple):
    section: int
    """0 where it is undefined."""
    address: int
    other: int
    """The field `st_other`, in which a cubin marks its kernels."""


class Elf:
    def __init__(self, data: memoryview, file: Path) -> None:
        self.data, self.file = data, file
        if data[: len(MAGIC)] != MAGIC or len(data) < _HEADER.size:
            raise self.damaged("it has no whole header")
        if bytes(data[4:6]) != b"\2\1":
            raise NoKernels(file, "an ELF file that is not 64-bit and little-endian, so not a code object")
        header: tuple[int, ...] = _HEADER.unpack_from(data)
        self.abi_version, kind, self.machine, segments_at, sections_at, self.flags, segments = header[:7]
        self.relocatable = kind == _RELOCATABLE
        # Where the section headers were stripped, the segments stand in for them.
        self.sections = self._sections(sections_at, *header[7:]) or [
            Section("", _NOTES if its_type == _NOTE_SEGMENT else 1, address, offset, size, 0)
            for its_type, offset, address, size in self._table(_SEGMENT, segments_at, segments, "segment")
        ]
        for section in self.sections:
            self.content(section)
        if segments:
            self._extent(segments_at, segments * _SEGMENT.size, "the table of segments")

    def content(self, section: Section) -> memoryview:
        stored = section.type not in _UNSTORED
        return self._extent(section.offset, section.size, section.name) if stored else self.data[:0]

    def named(self, name: str) -> list[memoryview]:
        return [self.content(section) for section in self.sections if section.name == name]

    def notes(self) -> Iterator[tuple[str, int, memoryview]]:
        """The owner, type and content of each note."""
        for data in (self.content(section) for section in self.sections if section.type == _NOTES):
            position = 0
            while position + _NOTE.size <= len(data):
                owner_size, size, kind = _NOTE.unpack_from(data, position)
                owner = position + _NOTE.size
                start = owner + owner_size + -owner_size % 4
                if start + size > len(data):
                    raise self.damaged("a note runs past the end of its section")
                name = bytes(data[owner:start]).partition(b"\0")[0].decode(errors="replace")
                yield name, kind, data[start : start + size]
                position = start + size + -size % 4

    def symbols(self) -> dict[str, Symbol] | None:
        """None where the file has no symbol table."""
        tables = {section.type: section for section in self.sections if section.type in _SYMBOL_TABLES}
        found: dict[str, Symbol] = {}
        for table in tables.values():
            if table.link >= len(self.sections):
                raise self.damaged("its symbols have no names")
            names = bytes(self.content(self.sections[table.link]))
            rows = self._table(_SYMBOL, table.offset, table.size // _SYMBOL.size, "symbol")
            found |= {self._name(names, at): Symbol(index, value, other) for at, other, index, value in rows}
        return found if tables else None

    def at(self, symbol: Symbol, size: int) -> memoryview | None:
        """The bytes that a symbol labels, if the file holds that many."""
        if not 0 < symbol.section < len(self.sections):
            return None
        section = self.sections[symbol.section]
        start = symbol.address - section.address
        data = self.content(section)[start : start + size]
        return data if start >= 0 and len(data) == size else None

    def damaged(self, cause: str) -> ReadError:
        return ReadError(self.file, f"the ELF file is cut short or damaged: {cause}")

    def _sections(self, offset: int, count: int, names_index: int) -> list[Section]:
        if not offset:
            return []
        # Numbers that do not fit the file's header are in the first section's.
        *_, first_size, first_link = next(self._table(_SECTION, offset, 1, "section"))
        rows = list(self._table(_SECTION, offset, count or first_size, "section"))
        names_index = first_link if names_index == _IN_SECTION_ZERO else names_index
        if names_index >= len(rows):
            raise self.damaged("its sections have no names")
        *_, start, size, _ = rows[names_index]
        names = bytes(self._extent(start, size, "the table of names")) if names_index else b""
        return [Section(self._name(names, row[0]) if names else "", *row[1:]) for row in rows]

    def _table(self, row: struct.Struct, offset: int, count: int, what: str) -> Iterator[tuple[int, ...]]:
        return row.iter_unpack(self._extent(offset, count * row.size, f"the table of {what}s"))

    def _extent(self, offset: int, size: int, what: str) -> memoryview:
        if offset + size > len(self.data):
            raise self.damaged(f"{what or 'a segment'} runs past its end")
        return self.data[offset : offset + size]

    def _name(self, names: bytes, start: int) -> str:
        end = names.find(b"\0", start, start + _LONGEST_NAME)
        if end < 0:
            raise self.damaged("a name has no end")
        return names[start:end].decode(errors="replace")
