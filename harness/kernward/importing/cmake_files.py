"""The other files that a CMake script brings in."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernward.importing.cmake_syntax import Script, parse
from kernward.importing.cmake_variables import UNSET, Variables
from kernward.model.errors import KernwardError

LISTS = "CMakeLists.txt"
TESTFILE = "CTestTestfile.cmake"
TESTFILE_HEAD = "# CMake generated Testfile"


def absolute(path: str | Path) -> Path:
    """As in CMake, links are not resolved."""
    return Path(os.path.normpath(Path(path).absolute()))


@dataclass(frozen=True, kw_only=True)
class Tree:
    """An input and what lies round it. Each file is parsed once, however often the script is run."""

    file: str
    read: Callable[[str], str] | None
    """None where the input is not a file."""
    is_generated: bool
    """CMake wrote it for ctest, which has rules of its own for reading it."""
    scripts: dict[str, Script] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return absolute(self.file).parent

    def files_of(self, command: str, texts: Sequence[str], folder: Path, variables: Variables) -> list[str]:
        """What an `include`, `add_subdirectory` or `subdirs` in `folder` reads."""
        names = [text for text in texts if text not in ("EXCLUDE_FROM_ALL", "PREORDER")]
        names = names if command == "subdirs" else names[:1]
        if command == "include" and not any("/" in name or "." in name or "\0" in name for name in names):
            # A module that is not the project's is one of CMake's own, and those add no tests.
            places = variables.items("CMAKE_MODULE_PATH")
            modules = [folder / place / f"{name}.cmake" for name in names for place in places]
            return [self._shown(module) for module in modules if self.read and _is_there(module)][:1]
        if any(map(UNSET.search, names)):
            raise KernwardError("its path is not known")
        if not self.read:
            raise KernwardError("the input is not a file")
        inner = "" if command == "include" else TESTFILE if self.is_generated else LISTS
        files = [folder / name / inner for name in names]
        # CMake writes no file for a folder in which testing is not enabled, and ctest passes over it.
        if "OPTIONAL" in texts or (inner == TESTFILE and all(_is_there(file.parent) for file in files)):
            files = list(filter(_is_there, files))
        return list(map(self._shown, files))

    def script(self, file: str) -> Script:
        assert self.read
        if file not in self.scripts:
            if _is_there(Path(file)) and not Path(file).is_file():  # Opening a pipe would wait for ever.
                raise KernwardError(f"{file} is not a file")
            self.scripts[file] = parse(self.read(file), file)
        return self.scripts[file]

    def _shown(self, file: Path) -> str:
        """Relative, if the input's name is."""
        return str(absolute(file)) if Path(self.file).is_absolute() else os.path.relpath(file)


def _is_there(path: Path) -> bool:
    return "\0" not in str(path) and os.access(path, os.F_OK)
