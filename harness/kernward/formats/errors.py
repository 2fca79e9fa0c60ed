"""Why a kernel file cannot be read, and the limits past which it is refused."""

from pathlib import Path

from kernward.model.errors import KernwardError

MIB = 1 << 20
METADATA_VALUES = 1_000_000
"""In one YAML block, with each alias counted as all that it stands for."""
NESTING = 64
INCLUDED_FILES = 1000
BUNDLE_MEMBERS = 100_000
TOOL_SECONDS = 60
_LONGEST_CAUSE = 400

BINARY_BYTES = 1024 * MIB
"""Of what is decompressed or assembled at once. A binary file is mapped, and may have any size."""
TEXT_BYTES = 128 * MIB
METADATA_BYTES = 32 * MIB


class ReadError(KernwardError):
    """One line: the file, the line where it is known, and the cause."""

    def __init__(self, file: Path, cause: str, line: int | None = None) -> None:
        super().__init__(file, cause, line)
        self.file = file
        self.cause = cause
        self.line = line

    def __str__(self) -> str:
        cause = " ".join(self.cause.split())
        shortened = cause if len(cause) <= _LONGEST_CAUSE else f"{cause[:_LONGEST_CAUSE]}..."
        return printable(f"{place(self.file, self.line)}: {shortened}")


class ToolchainMissing(ReadError):
    """The file needs an assembler or a linker that is not installed."""


class NoKernels(ReadError):
    """The file says nothing of kernels: a fragment that others include, say, or code for the host."""


class PastLimit(ReadError):
    """The file is too large or too deeply nested."""


def place(file: Path, line: int | None) -> str:
    return f"{file}:{line}" if line else str(file)


def printable(text: str) -> str:
    """Escape what would end the line or steer a terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
