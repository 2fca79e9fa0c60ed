"""The names of C++ kernels: from a symbol to what C++ spells, and when a user's spelling means a symbol."""

import ctypes
import functools
import re
from collections.abc import Callable

_LONGEST_SYMBOL = 8192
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
    name, parameters = split(demangle(symbol))
    return _canonical(wanted) in (_canonical(name), _canonical(name + parameters))


def cxx_name(symbol: str) -> str:
    """A kernel as an entry would name it."""
    return split(demangle(symbol))[0]


@functools.lru_cache(maxsize=1 << 16)
def demangle(symbol: str) -> str:
    """The whole declaration, or the symbol as it stands where it is not a mangled one."""
    if not symbol.startswith("_Z") or len(symbol) > _LONGEST_SYMBOL or not symbol.isascii():
        return symbol
    return _demangler()(symbol) or symbol


def split(declaration: str) -> tuple[str, str]:
    """The name and the parameter list of `void image::blur<float>(float*)`."""
    text, depth = declaration.removeprefix("void "), 0
    if text.endswith(")"):
        for position in reversed(range(len(text))):
            depth += {")": 1, "(": -1}.get(text[position], 0)
            if not depth:
                return text[:position], text[position:]
    return text, ""


def _canonical(name: str) -> str:
    plain = _LITERAL_SUFFIX.sub(r"\1", _CAST.sub("", name.replace(_UNNAMED_NAMESPACE, "")))
    plain = re.sub(r"\bconst (\w+(?:::\w+)*)(?= ?[*,>)])", r"\1 const", plain)
    plain = re.sub(r"\bunsigned\b(?! (?:char|short|int|long))", "unsigned int", plain)
    return re.sub(r"\s+", "", re.sub(r"\bhalf\b", "__half", plain)).removeprefix("::")


@functools.cache
def _demangler() -> Callable[[str], str]:
    """The C++ library's own, which NumPy needs too."""
    try:
        library = ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return lambda _: ""
    run, free = library["__cxa_demangle"], ctypes.CDLL(None).free
    run.restype, run.argtypes, free.argtypes = ctypes.c_void_p, [ctypes.c_void_p] * 4, [ctypes.c_void_p]

    def demangled(symbol: str) -> str:
        text = run(symbol.encode(), None, None, None)
        try:
            return ctypes.string_at(text).decode(errors="replace") if text else ""
        finally:
            free(text)

    return demangled
