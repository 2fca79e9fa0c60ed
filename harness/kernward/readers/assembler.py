"""Assemble and link AMDGPU assembly with whichever LLVM is installed."""

import itertools
import re
import tempfile
from pathlib import Path

from kernward.readers import content, limits, metadata, toolchain
from kernward.readers.errors import ToolchainMissing
from kernward.readers.options import Options
from kernward.readers.outline import Outline, Sources

_TRIPLE = "amdgcn-amd-amdhsa"
_GUESSES = ("gfx908", "gfx90a", "gfx1030", "gfx900")
_BLOCK = re.compile(r"\.amdgpu_metadata\b.*?(?:\.end_amdgpu_metadata|\Z)", re.DOTALL)
_NAME = re.compile(r"(\.name[ \t]*+:[ \t]++)(?=[^\s!*&,}])")
_INCLUDE = re.compile(r'([.#]include[ \t]*+)["<]([^">\n]*+)[">]', re.IGNORECASE)
_UNSUPPORTED = re.compile(r"not a recognized processor|invalid target ID|does not support processor")


def assemble(sources: Sources, options: Options, target: str, *, preprocess: bool) -> bytes:
    """A relocatable object. With no target, it is for the first of a few processors that takes the code."""
    file = sources.main.file
    tools = toolchain.find("llvm-mc") + toolchain.find("clang")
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
            arguments = _arguments(tool, processor, version, dict(symbols))
            includes = [f"-I{include}" for include in options.folders]
            output = toolchain.run(tool, [*arguments, *includes, source, "-o", "out.o"], folder, file)
            if output is None:
                return content.read(folder / "out.o", limits.BINARY_BYTES)
            failures.append((tool, output))
    for tool, output in failures:
        if not _UNSUPPORTED.search(output):
            raise toolchain.failure(tool, output, file, originals)
    raise ToolchainMissing(file, f"no installed llvm-mc or clang assembles it for {named}; try ROCm's LLVM")


def link(relocatable: bytes, file: Path) -> bytes:
    linkers = toolchain.find("ld.lld")
    if not linkers:
        raise ToolchainMissing(file, "it has to be linked: install ld.lld, or set ROCM_PATH")
    with tempfile.TemporaryDirectory(prefix="kernward-") as name:
        folder = Path(name)
        (folder / "in.o").write_bytes(relocatable)
        failures = []
        for linker in linkers:
            output = toolchain.run(linker, ["-shared", "in.o", "-o", "out.co"], folder, file)
            if output is None:
                return content.read(folder / "out.co", limits.BINARY_BYTES)
            failures.append(toolchain.failure(linker, output, file, {}))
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
    compilers = toolchain.find("clang")
    if not compilers:
        raise ToolchainMissing(file, "it needs the C preprocessor: install clang, or set ROCM_PATH")
    arguments = ["-E", "-x", "assembler-with-cpp", "-target", _TRIPLE, "-nogpulib", "0.s", "-o", "all.s"]
    arguments += [f"-D{name}={value}" for name, value in options.defines]
    arguments += [f"-I{include}" for include in options.folders]
    if output := toolchain.run(compilers[0], arguments, folder, file):
        raise toolchain.failure(compilers[0], output, file, originals)
    return "all.s"


def _numeric(defines: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
    return tuple(define for define in defines if re.fullmatch(r"-?(\d+|0[xX][0-9a-fA-F]+)", define[1]))


def _versions(sources: Sources, options: Options, target: str) -> list[str]:
    """The code object versions to try; empty stands for the tool's own."""
    if options.version:
        return [options.version]
    # Only version 3 writes features as `gfx906+xnack`.
    later = "3" if re.search(r"gfx\w+\+", target) else ""
    return sorted({"2" if block.v2 else later for block in sources.blocks}, key="2".__eq__) or [later]


def _arguments(tool: Path, target: str, version: str, symbols: dict[str, str]) -> list[str]:
    processor = metadata.processor(target) or target
    features = re.findall(r":(\w+)([+-])", target)
    if version == "3" and "+" in target and not features:
        features = [(name, "+" if name in target.replace("-", "") else "-") for name in ("sramecc", "xnack")]
    elif version == "2" and processor in metadata.V2_XNACK.values() and not features:
        features = [("xnack", "-" if processor in target else "+")]
    if tool.name.startswith("llvm-mc"):
        return [
            f"-triple={_TRIPLE}",
            f"-mcpu={processor}",
            "-filetype=obj",
            *(f"-mattr={sign}{name}" for name, sign in features),
            *(f"--defsym={name}={value}" for name, value in symbols.items()),
            *([f"--amdhsa-code-object-version={version}"] if version else []),
        ]
    return [
        *("-c", "-x", "assembler", "-target", _TRIPLE, "-fno-crash-diagnostics"),
        f"-mcpu={processor}" + "".join(f":{name}{sign}" for name, sign in features),
        *(f"-Wa,-defsym,{name}={value}" for name, value in symbols.items()),
        *([f"-mcode-object-version={version}"] if version else []),
    ]
