"""AMDGPU assembly: its metadata as written where that is literal, and else as the assembler builds it."""

import re
from dataclasses import replace

from kernward.model.signatures import Format, Module, Signature
from kernward.readers import metadata, yaml_tree
from kernward.readers.errors import NoKernels, PastLimit, ReadError, ToolchainMissing
from kernward.readers.options import Options
from kernward.readers.outline import Sources


def read(sources: Sources, options: Options) -> Module:
    file = sources.main.file
    kernels = _kernels(sources, options)
    target = declared_target(sources) or options.target
    arch = metadata.processor(target) or next((kernel.arch for kernel in kernels), "")
    kernels = [replace(kernel, arch=arch) for kernel in kernels]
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
    try:
        return _literal(sources)
    except PastLimit:
        raise
    except ReadError as error:
        # LLVM takes much that is not YAML, such as a block list inside braces, and real files rely on it.
        try:
            return _assembled(sources, options)
        except ToolchainMissing:
            cause = f"{error.cause} (no llvm-mc or clang is installed to try it with)"
            raise ReadError(error.file, cause, error.line) from None
        except ReadError:
            raise error from None


def _literal(sources: Sources) -> list[Signature]:
    file = sources.main.file
    kernels = []
    for block in sources.main.blocks:
        for document in yaml_tree.documents(block.text, file, block.line) or [None]:
            kernels += metadata.signatures(document, file, Format.AMDGPU_ASSEMBLY, block.line)
    labels = {label for outline in sources.outlines for label in outline.labels}
    descriptors = {name for outline in sources.outlines for name in outline.descriptors}
    symbols = labels | {f"{name}.kd" for name in descriptors & labels}
    # A macro may make any name that starts with what stands before its argument.
    starts = tuple(name.partition("\\")[0] for name in labels | descriptors if "\\" in name)
    if sources.missing or any(outline.alternate_macros for outline in sources.outlines):
        starts = ("",)
    return [replace(kernel, defined=_defined(kernel.symbol, symbols, starts)) for kernel in kernels]


def _defined(symbol: str, symbols: set[str], unseen_starts: tuple[str, ...]) -> bool | None:
    if symbol in symbols:
        return True
    return None if symbol.startswith(unseen_starts) else False


def _assembled(sources: Sources, options: Options) -> list[Signature]:
    from kernward.readers import assembler, code_object

    file = sources.main.file
    target = declared_target(sources) or options.target
    data = assembler.assemble(sources, options, target, preprocess=needs_preprocessor(sources, options))
    line = sources.main.blocks[0].line if len(sources.main.blocks) == 1 else None
    # The object's architecture is only a guess where nobody named one.
    kernels = code_object.read(data, file).kernels
    return [replace(kernel, format=Format.AMDGPU_ASSEMBLY, arch="", line=line) for kernel in kernels]
