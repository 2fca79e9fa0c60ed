"""The names of C++ kernels: from a symbol to what C++ spells, and when a user's spelling means a symbol."""

import functools
import re
from collections.abc import Iterator
from itertools import pairwise

INSTANTIATE = "--instantiate="
"""Kernward's own build option for C++ source. A template's name, with its arguments, follows it."""
_LONGEST_SYMBOL = 8192
"""The demangler recurses, and could exhaust the stack on a longer one."""
# In an expression, the operators `<` and `>` stand after a space, and brackets never do.
_MARK = re.compile(r" [<>]+=? |->|[<>()\[\]{}, ]")
_UNNAMED_NAMESPACE = "(anonymous namespace)::"
_CAST = re.compile(r"\((?:unsigned |signed )?(?:char|short|int|long|long long)\)(?=-?\d)")
_LITERAL_SUFFIX = re.compile(r"\b(\d+)(?:ull|ul|ll|u|l)\b", re.IGNORECASE)


def names_kernel(wanted: str, symbol: str) -> bool:
    """Whether a kernel's name in an entry or a plan means this symbol.

    It may be the symbol itself, the C++ name (`image::blur<float>`), or, to tell overloads apart, the C++
    name with its parameters (`blur(float*, int)`). Spaces and the types of integer literals do not count.
    """
    if wanted == symbol or not symbol.startswith("_Z"):
        return wanted == symbol
    return not wanted.startswith("_Z") and _canonical(wanted) in _spellings(symbol)


def instantiating(wanted: str) -> tuple[str, ...]:
    """The build options that make C++ source yield this kernel. Only a template needs any."""
    name = split(wanted.strip())[0]
    return (INSTANTIATE + " ".join(name.split()),) if "<" in name else ()


def cxx_name(symbol: str) -> str:
    """A kernel as an entry would name it."""
    return split(demangle(symbol))[0]


def declaration(symbol: str) -> str:
    """With its parameters, which tell overloads apart."""
    return "".join(split(demangle(symbol)))


@functools.lru_cache(maxsize=1 << 15)
def demangle(symbol: str) -> str:
    """The whole declaration, or the symbol as it stands where it is not a mangled one."""
    if not symbol.startswith("_Z") or len(symbol) > _LONGEST_SYMBOL or not symbol.isascii():
        return symbol
    # LLVM's demangler, since the system's may be too old for `_Float16` and gives up on long names.
    from pycxxfilt import itanium_demangle

    try:
        # A compiler may append `.intern.1234` to the name of a static kernel.
        text: str = itanium_demangle(symbol.partition(".")[0]) or symbol
    except ValueError:
        return symbol
    return text.replace(_UNNAMED_NAMESPACE, "")


@functools.lru_cache(maxsize=1 << 15)
def split(declaration: str) -> tuple[str, str]:
    """The name and the parameter list of `void image::blur<float>(float*)`."""
    outer = list(_marks(declaration, 0))
    end = max((position for position, mark in outer if mark == "("), default=0)
    if not end or not declaration.endswith(")"):
        return declaration, ""
    start = max((position + 1 for position, mark in outer if mark == " " and position < end - 1), default=0)
    return declaration[start:end].rstrip(), declaration[end:]


@functools.lru_cache(maxsize=1 << 15)
def parameter_types(listed: str) -> tuple[str, ...]:
    """Each type in a list such as `(float*, Pair<int, int>)`."""
    cuts = [0, *(position for position, mark in _marks(listed, 1) if mark == ","), -1]
    return tuple(filter(None, (listed[left + 1 : right].strip() for left, right in pairwise(cuts))))


def _marks(text: str, wanted_depth: int) -> Iterator[tuple[int, str]]:
    """The brackets, commas and spaces that are inside so many brackets."""
    depth = 0
    for found in _MARK.finditer(text):
        mark = found[0]
        depth -= mark in (">", ")", "]", "}")
        if depth == wanted_depth:
            yield found.start(), mark
        depth += mark in ("<", "(", "[", "{")


@functools.lru_cache(maxsize=1 << 15)
def _spellings(symbol: str) -> tuple[str, str]:
    return _canonical(cxx_name(symbol)), _canonical(declaration(symbol))


@functools.lru_cache(maxsize=256)
def _canonical(name: str) -> str:
    plain = _LITERAL_SUFFIX.sub(r"\1", _CAST.sub("", name.replace(_UNNAMED_NAMESPACE, "")))
    plain = re.sub(r"\bconst (\w+(?:::\w+)*)(?= ?[*,>)])", r"\1 const", plain)
    plain = re.sub(r"\bunsigned\b(?! (?:char|short|int|long))", "unsigned int", plain)
    return re.sub(r"\s+", "", re.sub(r"\bhalf\b", "__half", plain)).removeprefix("::")
