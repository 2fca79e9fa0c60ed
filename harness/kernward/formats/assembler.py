"""Assembling and linking AMDGPU assembly with whichever LLVM is installed."""

import itertools
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from kernward.formats import errors, metadata
from kernward.formats import text as content
from kernward.formats.errors import PastLimit, ReadError, ToolchainMissing
from kernward.formats.options import Options
from kernward.formats.outline import Outline, Sources

_TRIPLE = "amdgcn-amd-amdhsa"
_GUESSES = ("gfx908", "gfx90a", "gfx1030", "gfx900")
_OF_TARGET = ("sramecc", "xnack")
_BLOCK = re.compile(r"\.amdgpu_metadata\b.*?(?:\.end_amdgpu_metadata|\Z)", re.DOTALL)
_NAME = re.compile(r"(\.name[ \t]*+:[ \t]++)(?=[^\s!*&,}])")
_INCLUDE = re.compile(r'([.#]include[ \t]*+)["<]([^">\n]*+)[">]', re.IGNORECASE)
_IGNORED = "not a recognized (?:processor|feature)"
"""llvm-mc only warns of these, and writes an object for some other processor."""
_UNSUPPORTED = re.compile(f"{_IGNORED}|invalid target ID|does not support processor|integral value '6'")


def assemble(sources: Sources, options: Options, target: str, *, preprocess: bool) -> bytes:
    """A relocatable object. With no target, it is for the first of a few processors that takes the code."""
    file = sources.main.file
    tools = find("clang") if options.for_clang else find("llvm-mc") + find("clang")
    if not tools and options.for_clang:
        given = " ".join(options.for_clang)
        raise ToolchainMissing(file, f"only clang takes {given}: install it, or set ROCM_PATH")
    if not tools:
        raise ToolchainMissing(file, "it has to be assembled: install llvm-mc or clang, or set ROCM_PATH")
    named = target or metadata.processor(file.name)
    with tempfile.TemporaryDirectory(prefix="kernward-") as name:
        folder = Path(name)
        originals = _copy(sources, folder)
        source = _preprocess(folder, options, originals, file) if preprocess else "0.s"
        symbols = options.symbols if preprocess else _numeric(options.defines) + options.symbols
        failures = []
        attempts = itertools.product(
            tools, _versions(sources, options, target), [named] if named else _GUESSES
        )
        for tool, version, processor in attempts:
            arguments = _arguments(tool, processor, version, dict(symbols), options)
            includes = [f"-I{include}" for include in options.folders]
            output = run(tool, [*arguments, *includes, source, "-o", "out.o"], folder, file)
            if output is None:
                return content.read(folder / "out.o", errors.BINARY_BYTES)
            failures.append((tool, output))
    for tool, output in failures:
        if not _UNSUPPORTED.search(output):
            raise failure(tool, output, file, originals)
    wanted = " ".join((named or "any processor", *options.features))
    raise ToolchainMissing(file, f"no installed llvm-mc or clang assembles it for {wanted}; try ROCm's LLVM")


def link(relocatable: bytes, file: Path) -> bytes:
    linkers = find("ld.lld")
    if not linkers:
        raise ToolchainMissing(file, "it has to be linked: install ld.lld, or set ROCM_PATH")
    with tempfile.TemporaryDirectory(prefix="kernward-") as name:
        folder = Path(name)
        (folder / "in.o").write_bytes(relocatable)
        failures = []
        for linker in linkers:
            output = run(linker, ["-shared", "in.o", "-o", "out.co"], folder, file)
            if output is None:
                return content.read(folder / "out.co", errors.BINARY_BYTES)
            failures.append(failure(linker, output, file, {}))
    raise failures[0]


def _copy(sources: Sources, folder: Path) -> dict[str, Path]:
    """Write the sources as LLVM can read them, line for line, and give the original of each copy."""
    copies = {outline.file.resolve(): f"{index}.s" for index, outline in enumerate(sources.outlines)}
    for outline in sources.outlines:
        names = {name: copies[path] for (file, name), path in sources.found.items() if file == outline.file}
        (folder / copies[outline.file.resolve()]).write_text(_rewritten(outline, names), encoding="utf-8")
    return {copies[outline.file.resolve()]: outline.file for outline in sources.outlines}


def _rewritten(outline: Outline, copies: dict[str, str]) -> str:
    # Without the tag, LLVM reads the names `n` and `y` as booleans and refuses the file.
    text = _BLOCK.sub(lambda block: _NAME.sub(r"\1!str ", block[0]), outline.text)
    return (
        _INCLUDE.sub(lambda use: f'{use[1]}"{copies[use[2]]}"' if use[2] in copies else use[0], text) + "\n"
    )


def _preprocess(folder: Path, options: Options, originals: dict[str, Path], file: Path) -> str:
    compilers = find("clang")
    if not compilers:
        raise ToolchainMissing(file, "it needs the C preprocessor: install clang, or set ROCM_PATH")
    arguments = ["-E", "-x", "assembler-with-cpp", "-target", _TRIPLE, "-nogpulib", "0.s", "-o", "all.s"]
    arguments += [f"-D{name}={value}" for name, value in options.defines]
    arguments += [f"-I{include}" for include in options.folders]
    if output := run(compilers[0], arguments, folder, file):
        raise failure(compilers[0], output, file, originals)
    return "all.s"


def _numeric(defines: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
    return tuple(define for define in defines if re.fullmatch(r"-?(\d+|0[xX][0-9a-fA-F]+)", define[1]))


def _versions(sources: Sources, options: Options, target: str) -> list[str]:
    """The code object versions to try; empty stands for the tool's own."""
    if options.version:
        return [options.version]
    # Only version 3 writes features as `gfx906+xnack`, and generic targets came with version 6.
    later = "3" if re.search(r"gfx\w+\+", target) else "6" if "generic" in target else ""
    return sorted({"2" if block.v2 else later for block in sources.blocks}, key="2".__eq__) or [later]


def _arguments(tool: Path, target: str, version: str, symbols: dict[str, str], options: Options) -> list[str]:
    processor = metadata.processor(target) or target
    features = re.findall(r":(\w+)([+-])", target)
    if version == "3" and "+" in target and not features:
        features = [(name, "+" if name in target.replace("-", "") else "-") for name in ("sramecc", "xnack")]
    elif version == "2" and processor in metadata.V2_XNACK.values() and not features:
        features = [("xnack", "-" if processor in target else "+")]
    given = {feature[1:]: feature[0] for feature in options.features}
    # These two are part of the target, and the rest are options of their own.
    features = sorted(
        (dict(features) | {name: given.pop(name) for name in _OF_TARGET if name in given}).items()
    )
    if tool.name.startswith("llvm-mc"):
        if given.get("wavefrontsize64") == "+":
            given["wavefrontsize32"] = "-"
        return [
            f"-triple={_TRIPLE}",
            f"-mcpu={processor}",
            "-filetype=obj",
            *(f"-mattr={sign}{name}" for name, sign in (*features, *given.items())),
            *(f"--defsym={name}={value}" for name, value in symbols.items()),
            *([f"--amdhsa-code-object-version={version}"] if version else []),
        ]
    return [
        *("-c", "-x", "assembler", "-target", _TRIPLE, "-fno-crash-diagnostics"),
        f"-mcpu={processor}" + "".join(f":{name}{sign}" for name, sign in features),
        *(f"-Wa,-defsym,{name}={value}" for name, value in symbols.items()),
        *([f"-mcode-object-version={version}"] if version else []),
        *(f"-m{'no-' * (sign == '-')}{name}" for name, sign in given.items()),
        *((*options.for_clang, "-Werror=unused-command-line-argument") if options.for_clang else ()),
    ]


def find(name: str) -> list[Path]:
    """Each installed copy: on PATH, then ROCm's, then those with a version in their name, newest first."""
    folders = [Path(folder).absolute() for folder in os.get_exec_path()]
    rocm = Path(os.environ.get("ROCM_PATH") or "/opt/rocm")
    plain = [folder / name for folder in (*folders, rocm / "llvm/bin", rocm / "lib/llvm/bin")]
    versioned = [
        path
        for folder in folders
        for path in folder.glob(f"{name}-*")
        if path.name[len(name) + 1 :].isdecimal()
    ]
    versioned.sort(key=lambda path: -int(path.name[len(name) + 1 :]))
    copies: dict[Path, Path] = {}
    for path in (*plain, *versioned):
        if os.access(path, os.X_OK) and path.is_file():
            copies.setdefault(path.resolve(), path)
    return list(copies.values())


def run(tool: Path, arguments: Sequence[str], folder: Path, file: Path) -> str | None:
    """Run a tool in `folder`, on behalf of `file`. Gives what it printed if it failed, and else None."""
    log = folder / "log"
    try:
        # Into a file, because an error inside a repetition can fill more than memory holds.
        with log.open("wb") as stream:
            status = subprocess.run(
                [tool, *arguments],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                timeout=errors.TOOL_SECONDS,
            ).returncode
    except subprocess.TimeoutExpired:
        raise PastLimit(file, f"{tool.name} did not finish in {errors.TOOL_SECONDS} s") from None
    except (OSError, ValueError) as error:
        raise ReadError(file, f"{tool} cannot be run: {error}") from None
    with log.open("rb") as printed:
        output = printed.read(errors.MIB).decode(errors="replace").strip()
    return None if status == 0 and not re.search(_IGNORED, output) else output or f"exit status {status}"


def failure(tool: Path, output: str, file: Path, originals: dict[str, Path]) -> ReadError:
    """The first error that a tool printed. `originals` gives the real files for the copies that it read."""
    lines = output.splitlines()
    first = next((index for index, line in enumerate(lines) if "error:" in line.lower()), 0)
    cause = f"{tool.name}: {lines[first].partition('error: ')[2] or lines[first]}"
    # An error inside a macro is followed by the place where the macro was used.
    for line in lines[first:]:
        if (match := re.match(r"(?:\./)?(.+?):(\d+):\d+: ", line)) and match[1] in originals:
            return ReadError(originals[match[1]], cause, int(match[2]))
    return ReadError(file, cause)
