"""What can be told of an assembly file, and of those that it includes, without assembling it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from kernward.disk import Stamp, stamp_of
from kernward.formats import errors
from kernward.formats import text as content
from kernward.formats.errors import PastLimit, ReadError

_STRING_OR_COMMENT = re.compile(r'"(?>[^"\\\n]|\\.)*+"?|/\*(?s:.*?)(?:\*/|\Z)|//[^\n]*|;[^\n]*')
# These begin with a newline because searching for a fixed character is several times faster than for `^`.
_DIRECTIVE = re.compile(
    r"\n[ \t]*+(?:[\w.$]++:[ \t]*+)?(\.(?i:macro|endm|endmacro|if[a-z]*|endif|rept?|irpc?|endr|include)"
    r"|\.(?:amdgpu_metadata|amd_amdgpu_hsa_metadata|amdhsa_kernel|amdgcn_target|amd_amdgpu_isa"
    r"|hsa_code_object_isa|altmacro|set|equ)|#(?:include|define|if|ifdef|ifndef))\b([^\n]*)"
)
_LABEL = re.compile(r'\n[ \t]*+"?([\w.$@\\()&]++)"?[ \t]*+[:=]')
_SETTING = re.compile(r"\.amdhsa_(\w++)[ \t]++([^\n]*[^\n \t])")
_DESCRIPTOR = re.compile(r"(?>\s++\.amdhsa_(?!kernel\b)[^\n]*+)*+\s++\.end_amdhsa_kernel")
_NESTING = {".macro": 1, ".rept": 1, ".rep": 1, ".irp": 1, ".irpc": 1}
_NESTING |= {".endm": -1, ".endmacro": -1, ".endr": -1, ".endif": -1}


@dataclass(frozen=True, kw_only=True)
class Block:
    """A block of metadata, without its comments."""

    text: str
    line: int
    v2: bool
    nested: bool
    """Inside a macro, a condition or a repetition, so the assembler decides what becomes of it."""


@dataclass(kw_only=True)
class Outline:
    file: Path
    text: str
    blocks: list[Block] = field(default_factory=list)
    includes: dict[str, int] = field(default_factory=dict)
    """Names as written, with their lines."""
    labels: set[str] = field(default_factory=set)
    descriptors: dict[str, dict[str, str] | None] = field(default_factory=dict)
    """The directives of each kernel's `.amdhsa_kernel` block. None where the assembler chooses them."""
    targets: list[str] = field(default_factory=list)
    preprocessed: bool = False
    """It has lines for the C preprocessor."""
    alternate_macros: bool = False
    """Macros may then substitute any word, with no backslash to show it."""


@dataclass(frozen=True, kw_only=True)
class Sources:
    """A file and all that it may include."""

    outlines: tuple[Outline, ...]
    """The file itself comes first."""
    found: dict[tuple[Path, str], Path]
    """For an including file and a name, the file meant."""
    missing: tuple[tuple[Path, str, int], ...]
    """The including file, the name and the line."""
    stamps: dict[Path, Stamp | None]
    """Every path that was tried: a change to any of them could change the result."""

    @property
    def main(self) -> Outline:
        return self.outlines[0]

    @property
    def blocks(self) -> list[Block]:
        return [block for outline in self.outlines for block in outline.blocks]


def gather(text: str, file: Path, folders: tuple[Path, ...]) -> Sources:
    outlines = [outline(text, file)]
    seen = {file.resolve()}
    found: dict[tuple[Path, str], Path] = {}
    missing: list[tuple[Path, str, int]] = []
    stamps: dict[Path, Stamp | None] = {}
    size = len(text)
    for current in outlines:
        for name, line in current.includes.items():
            if len(found) + len(missing) >= errors.INCLUDED_FILES:
                raise PastLimit(file, f"it has more than {errors.INCLUDED_FILES:,} includes")
            tried = {
                base / name: stamp_of(base / name) for base in (current.file.parent.absolute(), *folders)
            }
            stamps |= tried
            path = next((path.resolve() for path, stamp in tried.items() if stamp), None)
            if path is None:
                missing.append((current.file, name, line))
                continue
            found[current.file, name] = path
            if path not in seen:
                seen.add(path)
                data = content.read(path, errors.TEXT_BYTES)
                size += len(data)
                content.check_size(size, errors.TEXT_BYTES, file, "with its includes, the file")
                outlines.append(outline(content.decode(data), path))
    return Sources(outlines=tuple(outlines), found=found, missing=tuple(missing), stamps=stamps)


def outline(text: str, file: Path) -> Outline:
    code = "\n" + _STRING_OR_COMMENT.sub(_without_comment, text)
    result = Outline(file=file, text=text, labels=set(_LABEL.findall(code)))
    lines = content.Lines(code, first=0)
    depth = position = 0
    while match := _DIRECTIVE.search(code, position):
        name, rest, position = match[1].lower(), match[2].strip(), match.end()
        if name.endswith("_metadata"):
            line = lines.at(position)
            end = code.find(f".end_{name[1:]}", position)
            if end < 0:
                raise ReadError(file, f"{name} has no .end_{name[1:]}; is the file cut short?", line)
            body = code[match.start(2) : end]
            result.blocks.append(Block(text=body, line=line, v2="hsa" in name, nested=depth > 0))
            position = end
        elif name == ".amdhsa_kernel":
            kernel = rest.strip('"')
            block = _DESCRIPTOR.match(code, position)
            literal = not depth and kernel not in result.descriptors
            result.descriptors[kernel] = dict(_SETTING.findall(block[0])) if block and literal else None
        elif name in _NESTING or name.startswith(".if"):
            depth = max(0, depth + _NESTING.get(name, 1))
        else:
            _note(result, name, rest, lines.at(position))
    return result


def _note(result: Outline, directive: str, rest: str, line: int) -> None:
    result.preprocessed |= directive.startswith("#")
    match directive:
        case ".include" | "#include":
            result.includes.setdefault(rest.strip('"<>'), line)
        case ".set" | ".equ":
            result.labels.add(rest.partition(",")[0].strip())
        case ".altmacro":
            result.alternate_macros = True
        case ".amdgcn_target" | ".amd_amdgpu_isa":
            result.targets.insert(0, rest.strip('"'))
        case ".hsa_code_object_isa":
            if isa := re.match(r"(\d\d?) *, *(\d) *, *(\d\d?)\b", rest):
                result.targets.append(f"gfx{isa[1]}{isa[2]}{int(isa[3]):x}")


def _without_comment(match: re.Match[str]) -> str:
    found = match[0]
    return found if found[0] == '"' else " " + "\n" * found.count("\n")
