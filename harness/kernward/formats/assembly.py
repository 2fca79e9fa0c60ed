"""AMDGPU assembly: its metadata as written where that is literal, and else as the assembler builds it."""

import re
from dataclasses import replace
from pathlib import Path

from kernward.formats import cxx_types, descriptors, metadata, yaml_tree
from kernward.formats.errors import NoKernels, PastLimit, ReadError, ToolchainMissing
from kernward.formats.lint import lint
from kernward.formats.options import Options
from kernward.formats.outline import Block, Sources, gather
from kernward.model import architectures
from kernward.model.signatures import Format, Module, Signature


def read(sources: Sources, options: Options) -> Module:
    file = sources.main.file
    kernels = _kernels(sources, options)
    target = declared_target(sources) or options.target
    arch = metadata.processor(target) or next((kernel.arch for kernel in kernels), "")
    features = metadata.features(target)
    kernels = [cxx_types.described(replace(kernel, arch=arch, features=features)) for kernel in kernels]
    return Module(file=file, format=Format.AMDGPU_ASSEMBLY, arch=arch, kernels=tuple(kernels))


def declared_target(sources: Sources) -> str:
    """The target that the source names. Where it names several, conditions choose, and so it has none."""
    targets = [target for outline in sources.outlines for target in outline.targets]
    return targets[0] if len(set(map(metadata.processor, targets))) == 1 else ""


def needs_preprocessor(sources: Sources, options: Options) -> bool:
    """Otherwise a `-D` is taken as a symbol of the assembler's."""
    if sources.main.preprocessed:
        return True
    if not options.defines:
        return False
    words = {word for block in sources.main.blocks for word in re.findall(r"(?<![.\\\w])\w+", block.text)}
    return sources.main.file.suffix == ".S" or any(name in words for name, _ in options.defines)


def _kernels(sources: Sources, options: Options) -> list[Signature]:
    if not sources.blocks:
        for file, name, line in sources.missing:
            raise ReadError(
                file, f"no metadata here, and the included {name} is not found; add -I FOLDER", line
            )
        raise NoKernels(sources.main.file, "no .amdgpu_metadata block; is it AMDGPU assembly, and complete?")
    built = any(block.nested for block in sources.blocks) or len(sources.blocks) > len(sources.main.blocks)
    if built or needs_preprocessor(sources, options):
        return _assembled(sources, options)
    return _literal(sources, options)


def _block(block: Block, file: Path, options: Options) -> list[Signature]:
    try:
        documents = yaml_tree.documents(block.text, file, block.line) or [None]
    except PastLimit:
        raise
    except ReadError as error:
        return _lenient(block, file, options, error)
    return [
        kernel
        for each in documents
        for kernel in metadata.signatures(each, file, Format.AMDGPU_ASSEMBLY, block.line)
    ]


def _lenient(block: Block, file: Path, options: Options, error: ReadError) -> list[Signature]:
    """LLVM takes much that is not YAML, such as a block list inside braces, and real files rely on it."""
    # On its own, the block assembles quickly, and whichever processor the code is for.
    directive = "amd_amdgpu_hsa_metadata" if block.v2 else "amdgpu_metadata"
    alone = gather(f".{directive}{block.text}.end_{directive}", file, ())
    try:
        kernels = _assembled(alone, replace(options, target="gfx900", version="", features=(), for_clang=()))
    except ToolchainMissing:
        cause = f"{error.cause} (no llvm-mc or clang that could try it is installed)"
        raise ReadError(file, cause, error.line) from None
    except ReadError:
        raise error from None
    return [replace(kernel, line=block.line) for kernel in kernels]


def _literal(sources: Sources, options: Options) -> list[Signature]:
    kernels = [
        kernel for block in sources.main.blocks for kernel in _block(block, sources.main.file, options)
    ]
    labels = {label for outline in sources.outlines for label in outline.labels}
    blocks = {name: block for outline in sources.outlines for name, block in outline.descriptors.items()}
    symbols = labels | {f"{name}.kd" for name in blocks.keys() & labels}
    # A macro may make any name that starts with what stands before its argument.
    starts = tuple(name.partition("\\")[0] for name in (*labels, *blocks) if "\\" in name)
    if sources.missing or any(outline.alternate_macros for outline in sources.outlines):
        starts = ("",)
    known = {f"{name}.kd": descriptors.from_directives(block) for name, block in blocks.items() if block}
    return [
        replace(kernel, defined=_defined(kernel.symbol, symbols, starts), descriptor=known.get(kernel.symbol))
        for kernel in kernels
    ]


def _defined(symbol: str, symbols: set[str], unseen_starts: tuple[str, ...]) -> bool | None:
    if symbol in symbols:
        return True
    return None if symbol.startswith(unseen_starts) else False


def _assembled(sources: Sources, options: Options) -> list[Signature]:
    from kernward.formats import assembler, code_object, elf

    file = sources.main.file
    target = declared_target(sources) or options.target
    data = assembler.assemble(sources, options, target, preprocess=needs_preprocessor(sources, options))
    line = sources.main.blocks[0].line if len(sources.main.blocks) == 1 else None
    kernels = []
    for kernel in code_object.read(elf.Elf(memoryview(data), file)).kernels:
        # Where nobody named the architecture it is only a guess, and so is the wavefront size that follows.
        descriptor = kernel.descriptor
        descriptor = replace(descriptor, wavefront=None) if descriptor and not target else descriptor
        kernels.append(
            replace(kernel, format=Format.AMDGPU_ASSEMBLY, arch="", line=line, descriptor=descriptor)
        )
    return kernels


def loadable(sources: Sources, options: Options, arch: str) -> bytes:
    """A linked code object for a device of `arch`."""
    from kernward.formats import assembler, code_object, elf

    file = sources.main.file
    target = declared_target(sources) or options.target or arch
    if not architectures.can_run(metadata.processor(arch), metadata.processor(target)):
        raise ReadError(file, f"it is written for {metadata.processor(target)}, not for {arch}")
    data = assembler.assemble(sources, options, target, preprocess=needs_preprocessor(sources, options))
    # Only with a device is it known what size the wavefronts of a file that names no processor come to.
    for kernel in code_object.read(elf.Elf(memoryview(data), file)).kernels:
        for finding in lint(kernel):
            if finding.subject == "wavefront_size":
                raise ReadError(file, f"for {kernel.arch}, {finding.message}. {finding.hint}")
    return assembler.link(data, file)
