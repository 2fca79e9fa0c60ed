"""The few parts of an ELF file that the readers need, with every extent checked against the file."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.elffile import ELFFile

from kernward.formats.errors import ReadError

_SYMBOL = struct.Struct("<I2xH16x")
_NOTE = struct.Struct("<III")
_LONGEST_NAME = 1 << 16


@dataclass(frozen=True, kw_only=True)
class Section:
    name: str
    type: str
    link: int
    data: memoryview


@dataclass(frozen=True, kw_only=True)
class Elf:
    file: Path
    machine: str
    flags: int
    relocatable: bool
    sections: tuple[Section, ...]
    """Where the section headers were stripped, the note segments stand in for them."""

    def notes(self) -> Iterator[tuple[bytes, int, bytes]]:
        """The owner, type and content of each note."""
        for data in (section.data for section in self.sections if section.type in ("SHT_NOTE", "PT_NOTE")):
            position = 0
            while position + _NOTE.size <= len(data):
                name_size, size, kind = _NOTE.unpack_from(data, position)
                name = position + _NOTE.size
                start = name + name_size + -name_size % 4
                if start + size > len(data):
                    raise ReadError(self.file, "a note runs past the end of its section; the file is damaged")
                yield (
                    bytes(data[name : name + name_size]).rstrip(b"\0"),
                    kind,
                    bytes(data[start : start + size]),
                )
                position = start + size + -size % 4

    def symbols(self) -> dict[str, bool] | None:
        """Whether each symbol is defined. None where the file has no symbol table."""
        tables = [section for section in self.sections if section.type in ("SHT_SYMTAB", "SHT_DYNSYM")]
        symbols = {}
        for table in tables:
            if table.link >= len(self.sections) or len(table.data) % _SYMBOL.size:
                raise ReadError(self.file, "the symbol table is damaged")
            names = bytes(self.sections[table.link].data)
            for start, section in _SYMBOL.iter_unpack(table.data):
                end = max(start, names.find(b"\0", start, start + _LONGEST_NAME))
                symbols[names[start:end].decode(errors="replace")] = section != 0
        return symbols if tables else None


def parse(data: bytes, file: Path) -> Elf:
    try:
        elf = ELFFile(io.BytesIO(data))
        if elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"] > len(data):
            raise ValueError("its section headers are missing")
        if max(elf.num_sections(), elf.num_segments()) > len(data) // 32:
            raise ValueError("it counts more sections than it has room for")
        parts = [
            (part.name, part["sh_type"], part["sh_link"], part["sh_offset"], part["sh_size"])
            for part in elf.iter_sections()
        ] or [("", part["p_type"], 0, part["p_offset"], part["p_filesz"]) for part in elf.iter_segments()]
    except Exception as error:
        # On damaged input pyelftools raises its own errors and most of the built-in ones.
        raise ReadError(file, f"the ELF file is cut short or damaged: {error}") from None
    view = memoryview(data)
    sections = []
    for name, kind, link, offset, size in parts:
        if kind != "SHT_NOBITS" and offset + size > len(data):
            raise ReadError(file, f"the ELF file is cut short or damaged: {name or kind} runs past its end")
        sections.append(Section(name=name, type=kind, link=link, data=view[offset : offset + size]))
    return Elf(
        file=file,
        machine=str(elf["e_machine"]),
        flags=elf["e_flags"],
        relocatable=elf["e_type"] == "ET_REL",
        sections=tuple(sections),
    )
