"""PTX: the parameters, launch bounds and shared memory of each `.entry`."""

import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernward.formats import cxx_types, errors
from kernward.formats import text as content
from kernward.formats.errors import PastLimit, ReadError
from kernward.model.signatures import Format, Kind, Module, Parameter, Signature, is_padding
from kernward.model.types import NUMBERS, SCALARS

_NAME = re.compile(r"[A-Za-z_$%][\w$]*", re.ASCII)
_STRING_OR_COMMENT = re.compile(r'"(?>[^"\\\n]|\\.)*+"?|/\*(?s:.*?)(?:\*/|\Z)|//[^\n]*')
# A dot starts a new token, so `.param.u64` is two.
_TOKEN = re.compile(r"\s*+(\.?[\w$%]+|\S|\Z)", re.ASCII)
_BRACE = re.compile(r"[{}]")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|(0[0-7]{0,22})|[1-9][0-9]{0,19})U?")


def without_comments(text: str) -> str:
    """With comments and the content of strings gone, and every line still at its number."""
    return _STRING_OR_COMMENT.sub(lambda found: " " + "\n" * found[0].count("\n"), text)


def is_ptx(data: memoryview) -> bool:
    return bool(re.match(r"\s*\.version\s+\d", without_comments(content.decode(bytes(data[: 1 << 16])))))


class _Tokens:
    """`next` is the token to come, and empty at the end of the text."""

    def __init__(self, text: str, file: Path) -> None:
        self.file = file
        self.code = without_comments(text)
        self._lines = content.Lines(self.code)
        self.seek(0)

    def seek(self, position: int) -> None:
        match = _TOKEN.match(self.code, position)
        assert match, "the pattern matches anywhere"
        self.next: str = match[1]
        self.position, self._end = match.span(1)

    @property
    def line(self) -> int:
        return self._lines.at(self.position if self.next else len(self.code.rstrip()))

    def take(self) -> str:
        token = self.next
        self.seek(self._end)
        return token

    def skip(self, token: str) -> bool:
        return self.next == token and bool(self.take())

    def unexpected(self, wanted: str) -> ReadError:
        found = repr(self.next[:40]) if self.next else "the end of the file; is it cut short?"
        return ReadError(self.file, f"expected {wanted}, found {found}", self.line)

    def expect(self, token: str) -> None:
        if not self.skip(token):
            raise self.unexpected(repr(token))

    def name(self, what: str) -> str:
        if not _NAME.fullmatch(self.next):
            raise self.unexpected(what)
        return self.take()

    def integer(self) -> int:
        match = _INTEGER.fullmatch(self.next)
        if not match:
            raise self.unexpected("a whole number")
        self.take()
        return int(match[1], 8 if match[2] else 0)

    def block(self) -> tuple[int, int]:
        """Pass over the braces that open here, and give the extent of the text that they hold."""
        start = self.position
        depth = 0
        for brace in _BRACE.finditer(self.code, start):
            depth += 1 if brace[0] == "{" else -1
            if depth > errors.NESTING:
                raise PastLimit(self.file, f"braces nest deeper than {errors.NESTING}", self.line)
            if depth == 0:
                self.seek(brace.end())
                return start, brace.start()
        raise ReadError(self.file, "this '{' is never closed; is the file cut short?", self.line)


_SCALARS = {f".{scalar.kind[0]}{8 * scalar.size}": scalar.name for scalar in NUMBERS} | {".bf16": "bfloat16"}
_HANDLES = {".texref": Kind.IMAGE, ".surfref": Kind.IMAGE, ".samplerref": Kind.SAMPLER}
_SIZES = (
    {name: SCALARS[scalar].size for name, scalar in _SCALARS.items()}
    | {f".b{8 * size}": size for size in (1, 2, 4, 8, 16)}
    | {".f16x2": 4, ".bf16x2": 4}
    | dict.fromkeys(_HANDLES, 8)
)
_LINKAGES = (".visible", ".extern", ".weak")
_DECLARATIONS = (".entry", ".func", *_LINKAGES)
_MOST_DIMENSIONS = 16
_LANES = {".v2": 2, ".v4": 4, ".v8": 8}
_SPACES = {".global": "global", ".const": "constant", ".shared": "local", ".local": "private"}
_GENERATED = re.compile(r"(?:^|_)param_\d+$")
# Not the `.shared` of `ld.shared.f32`.
_SHARED = re.compile(r"\.shared\b(?<![\w$]\.shared)")


@dataclass(kw_only=True)
class _Type:
    name: str = ""
    lanes: int = 1
    align: int | None = None
    space: str = ""
    """What a `.ptr` points into; empty for anything else."""

    @property
    def size(self) -> int:
        return _SIZES[self.name] * self.lanes


@dataclass
class _Scope:
    """A function's body, or a shared variable: its bytes of shared memory, and the names that it uses."""

    shared: int = 0
    uses: set[str] = field(default_factory=set)


def read(text: str, file: Path, *, may_be_empty: bool = False) -> Module:
    tokens = _Tokens(text, file)
    if not tokens.skip(".version"):
        raise tokens.unexpected("PTX's .version")
    arch = ""
    address_size = 8
    kernels = []
    scopes: dict[str, _Scope] = {}
    while tokens.next:
        if tokens.next == "{":
            tokens.block()
            continue
        line, token = tokens.line, tokens.take()
        if token == ".target":
            arch = _target(tokens) or arch
        elif token == ".address_size":
            address_size = tokens.integer() // 8
        elif token == ".shared":
            scopes |= {name: _Scope(size) for name, size in _shared(tokens).items()}
        elif token == ".func":
            _function(tokens, scopes)
        elif token == ".entry" and (kernel := _entry(tokens, address_size, scopes)):
            kernels.append(replace(kernel, arch=arch, line=line))
        elif token in _LINKAGES and not tokens.next.startswith("."):
            raise tokens.unexpected("a declaration")
    if not kernels and not may_be_empty and not any(scope.uses for scope in scopes.values()):
        raise ReadError(file, "the PTX defines no .entry; is it cut short?")
    sized = (replace(kernel, local_memory=_shared_bytes(kernel.name, scopes)) for kernel in kernels)
    return Module(file=file, format=Format.PTX, arch=arch, kernels=tuple(map(cxx_types.described, sized)))


def _target(tokens: _Tokens) -> str:
    names = [tokens.name("a target")]
    while tokens.skip(","):
        names.append(tokens.name("a target"))
    return next((name for name in names if name.startswith(("sm_", "compute_"))), "").replace(
        "compute_", "sm_"
    )


def _entry(tokens: _Tokens, address_size: int, scopes: dict[str, _Scope]) -> Signature | None:
    """None for a declaration with no body."""
    name = tokens.name("the kernel's name")
    params: list[Parameter] = []
    if tokens.skip("(") and not tokens.skip(")"):
        while not params or tokens.skip(","):
            end = (params[-1].offset or 0) + params[-1].size if params else 0
            parameter = _parameter(tokens, address_size)
            params.append(replace(parameter, offset=end + -end % (parameter.align or 1)))
        tokens.expect(")")
    bounds = _directives(tokens)
    if tokens.skip(";") or tokens.next in _DECLARATIONS:
        return None
    scopes[name] = _body(tokens)
    required, most = bounds.get(".reqntid"), bounds.get(".maxntid")
    return Signature(
        name=name,
        file=tokens.file,
        format=Format.PTX,
        params=tuple(params),
        required_local=(*required, 1, 1)[:3] if required else None,
        max_work_group=math.prod(most) if most else None,
        symbol=name,
        defined=True,
    )


def _directives(tokens: _Tokens) -> dict[str, list[int]]:
    """What stands between a parameter list and the body, each with its numbers."""
    found: dict[str, list[int]] = {}
    while tokens.next.startswith(".") and tokens.next not in _DECLARATIONS:
        directive = tokens.take()
        numbers = found[directive] = []
        if directive == ".pragma":
            while tokens.skip(","):
                pass
            tokens.expect(";")
        elif tokens.next[:1].isdigit() or directive in (".reqntid", ".maxntid"):
            while not numbers or (len(numbers) < 3 and tokens.skip(",")):
                numbers.append(tokens.integer())
    return found


def _function(tokens: _Tokens, scopes: dict[str, _Scope]) -> None:
    """A `.func` matters only for the shared memory that it brings to the kernels that call it."""
    name = ""
    depth = 0
    while tokens.next != "{":
        if not tokens.next:
            raise tokens.unexpected("the function's body")
        token = tokens.take()
        if token == ";":
            return
        depth += (token == "(") - (token == ")")
        if not name and not depth and _NAME.fullmatch(token):
            name = token
    scopes[name] = _body(tokens)


def _body(tokens: _Tokens) -> _Scope:
    if tokens.next != "{":
        raise tokens.unexpected("'{'")
    start, end = tokens.block()
    own: dict[str, int] = {}
    size = 0
    for declaration in _SHARED.finditer(tokens.code, start, end):
        tokens.seek(declaration.end())
        variables = _shared(tokens)
        size += sum(variables.values())
        own |= variables
    tokens.seek(end + 1)
    return _Scope(size, set(_NAME.findall(tokens.code, start, end)) - own.keys())


def _shared_bytes(kernel: str, scopes: dict[str, _Scope]) -> int:
    reached = {kernel}
    waiting = [kernel]
    while waiting:
        new = {name for name in scopes[waiting.pop()].uses if name in scopes} - reached
        reached |= new
        waiting += new
    return sum(scopes[name].shared for name in reached)


def _shared(tokens: _Tokens) -> dict[str, int]:
    """The sizes of the variables in one declaration. An array with no length is sized at the launch."""
    declared = _type(tokens)
    sizes: dict[str, int] = {}
    while not sizes or tokens.skip(","):
        name = tokens.name("a variable's name")
        count = 1
        if tokens.skip("<"):
            count = tokens.integer()
            tokens.expect(">")
        sizes[name] = declared.size * count * math.prod(_dimensions(tokens))
    return sizes


def _type(tokens: _Tokens) -> _Type:
    found = _Type()
    while True:
        if tokens.skip(".align"):
            align = tokens.integer()
            # After `.ptr` it is the alignment of what is pointed to.
            found.align = found.align if found.space else align
        elif tokens.skip(".ptr"):
            found.space = _SPACES[tokens.take()] if tokens.next in _SPACES else "generic"
        elif tokens.next in _LANES:
            found.lanes = _LANES[tokens.take()]
        elif tokens.next in _SIZES:
            found.name = tokens.take()
        elif found.name:
            return found
        else:
            raise tokens.unexpected("a type")


def _dimensions(tokens: _Tokens) -> list[int]:
    lengths: list[int] = []
    while len(lengths) < _MOST_DIMENSIONS and tokens.skip("["):
        lengths.append(0 if tokens.next == "]" else tokens.integer())
        tokens.expect("]")
    return lengths


def _parameter(tokens: _Tokens, address_size: int) -> Parameter:
    tokens.expect(".param")
    declared = _type(tokens)
    name = tokens.name("a parameter's name")
    name = "" if _GENERATED.search(name) else name
    lengths = _dimensions(tokens)
    spelled = declared.name[1:] + (f"x{declared.lanes}" if declared.lanes > 1 else "")
    plain = Parameter(
        name=name,
        kind=Kind.BYTES,
        size=declared.size * math.prod(lengths),
        type_name=spelled + "".join(f"[{length}]" for length in lengths),
        align=declared.align or declared.size,
        padding=is_padding(name),
    )
    if lengths:
        return plain
    if declared.name in _HANDLES:
        return replace(plain, kind=_HANDLES[declared.name])
    if declared.space:
        kind = Kind.LOCAL if declared.space == "local" else Kind.BUFFER
        return replace(
            plain, kind=kind, type_name="ptr", space=declared.space, const=declared.space == "constant"
        )
    scalar = _SCALARS.get(declared.name)
    signless = re.fullmatch(r"\.[ub]\d+", declared.name) is not None
    maybe_pointer = signless and declared.lanes == 1 and declared.size == address_size
    return replace(
        plain,
        kind=Kind.SCALAR if scalar or maybe_pointer else Kind.BYTES,
        scalar=scalar,
        lanes=declared.lanes,
        signless=signless,
        maybe_pointer=maybe_pointer,
    )
