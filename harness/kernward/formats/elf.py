"""The few parts of an ELF file that the readers need, with every extent checked against the file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection, SymbolTableSection
from elftools.elf.segments import NoteSegment

from kernward.formats.errors import ReadError

_LONGEST_NAME = 1 << 16


class Elf:
    def __init__(self, data: bytes, file: Path) -> None:
        self.file = file
        with self._reading():
            elf = ELFFile(io.BytesIO(data))
            if elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"] > len(data):
                raise ValueError("its section headers are missing")
            if max(elf.num_sections(), elf.num_segments()) > len(data) // 32:
                raise ValueError("it counts more sections than it has room for")
            # Where the section headers were stripped, the segments stand in for them.
            self._parts: list[tuple[object, str, int, int]] = [
                (part, part.name, part["sh_offset"], part["sh_offset"] + part["sh_size"])
                for part in elf.iter_sections()
                if part["sh_type"] != "SHT_NOBITS"
            ] or [
                (part, "", part["p_offset"], part["p_offset"] + part["p_filesz"])
                for part in elf.iter_segments()
            ]
            for _, name, _, end in self._parts:
                if end > len(data):
                    raise ValueError(f"{name or 'a segment'} runs past its end")
        self._data = memoryview(data)
        self.machine = str(elf["e_machine"])
        self.flags: int = elf["e_flags"]
        self.relocatable: bool = elf["e_type"] == "ET_REL"

    def sections(self, name: str) -> list[memoryview]:
        return [self._data[start:end] for _, its_name, start, end in self._parts if its_name == name]

    def notes(self) -> Iterator[tuple[str, int | str, bytes]]:
        """The owner, type and content of each note. A type that GNU also uses goes by GNU's name for it."""
        with self._reading():
            for part, _, _, end in self._parts:
                for note in part.iter_notes() if isinstance(part, NoteSection | NoteSegment) else ():
                    if note["n_offset"] + note["n_size"] - -note["n_descsz"] % 4 > end:
                        raise ValueError("a note runs past the end of its section")
                    yield note["n_name"], note["n_type"], note["n_descdata"]

    def symbols(self) -> dict[str, bool] | None:
        """Whether each symbol is defined. None where the file has no symbol table."""
        tables = [part for part, *_ in self._parts if isinstance(part, SymbolTableSection)]
        defined = {}
        with self._reading():
            for symbol in (symbol for table in tables for symbol in table.iter_symbols()):
                if len(symbol.name) > _LONGEST_NAME:
                    raise ValueError("a symbol's name has no end")
                defined[symbol.name] = symbol["st_shndx"] != "SHN_UNDEF"
        return defined if tables else None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # On damaged input pyelftools raises its own errors and most of the built-in ones.
            raise ReadError(self.file, f"the ELF file is cut short or damaged: {error}") from None
