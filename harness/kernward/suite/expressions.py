"""Expressions such as `n * c * ceil_div(h, 2)`: an argument's extent, a number in an entry, a `where`.

Python parses the text, and the few forms below are turned into functions. Nothing reaches `eval`.
"""

import ast
import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from kernward.messages import unknown
from kernward.model.errors import KernwardError

MAX_LENGTH = 1000

Names = Mapping[str, int | float | str]
_Term = Callable[[Names], Any]

_OPERATORS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Div: operator.truediv,
}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "min": min,
    "max": max,
    "ceil_div": lambda a, b: -(-a // b),
    "round_up": lambda a, b: -(-a // b) * b,
}


@dataclass(frozen=True)
class Expression:
    names: frozenset[str]
    is_condition: bool
    _term: _Term

    def require(self, known: Names, what: str) -> None:
        """Refuses an unknown name, also in a branch that may never be taken."""
        if strangers := sorted(self.names - known.keys()):
            raise KernwardError(unknown(what, strangers[0], known))

    def __call__(self, values: Names) -> Any:
        try:
            value = self._term(values)
        except ZeroDivisionError:
            raise KernwardError("it divides by zero") from None
        except (TypeError, OverflowError, RecursionError) as error:
            raise KernwardError(str(error)) from None
        if isinstance(value, int) and value.bit_length() > 1000:
            raise KernwardError("its value has hundreds of digits")
        return value


def evaluate(extent: str | int, values: Mapping[str, int]) -> int:
    """An extent, over a launch's integer arguments."""
    if isinstance(extent, int):
        return extent
    expression = parse(extent)
    expression.require(values, "integer argument")
    return int(expression(values))


@functools.lru_cache(maxsize=1024)
def parse(text: str, *, real: bool = False, condition: bool = False) -> Expression:
    """`real` allows fractions and `/`, and `condition` allows comparisons too."""
    if len(text) > MAX_LENGTH:
        raise KernwardError(f"an expression has at most {MAX_LENGTH:,} characters")
    try:
        tree = ast.parse(f"({text}\n)", mode="eval").body
        term = _Compiler(real or condition, condition).any(tree)
    except SyntaxError as error:
        raise KernwardError(error.msg) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise KernwardError(str(error) or "it nests too deeply") from None
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    names = (node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called)
    return Expression(frozenset(names), _is_condition(tree), term)


def _is_condition(node: ast.expr) -> bool:
    negated = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    return negated or isinstance(node, ast.Compare | ast.BoolOp)


@dataclass(frozen=True)
class _Compiler:
    real: bool
    conditions: bool

    def any(self, node: ast.expr) -> _Term:
        return self._condition(node) if self.conditions and _is_condition(node) else self._number(node)

    def _number(self, node: ast.expr) -> _Term:
        match node:
            case ast.Name(id=name):
                return functools.partial(_number_named, name)
            case ast.Constant(value=int(number) | float(number)) if self.real or isinstance(number, int):
                return lambda _: number
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return _applied(operator.sub, lambda _: 0, self._number(operand))
            case ast.BinOp(op=ast.Div()) if not self.real:
                raise KernwardError("/ gives a fraction; write // or ceil_div")
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _applied(_OPERATORS[type(op)], self._number(left), self._number(right))
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]) if name in _FUNCTIONS:
                if len(args) < 2 or (len(args) > 2 and name not in ("min", "max")):
                    raise KernwardError(f"{name} takes two numbers")
                return functools.reduce(
                    functools.partial(_applied, _FUNCTIONS[name]), map(self._number, args)
                )
        numbers = "numbers, + - * /" if self.real else "integers, + - *"
        raise KernwardError(
            f"{ast.unparse(node)!r} is not made of {numbers} // %, min, max, ceil_div and round_up"
        )

    def _condition(self, node: ast.expr) -> _Term:
        match node:
            case ast.UnaryOp(operand=operand):
                negated = self.any(operand)
                return lambda values: not negated(values)
            case ast.BoolOp(op=op, values=operands):
                join, parts = all if isinstance(op, ast.And) else any, [self.any(one) for one in operands]
                return lambda values: join(part(values) for part in parts)
            case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _COMPARISONS:
                return _applied(_COMPARISONS[type(op)], self._compared(left), self._compared(right))
            case ast.Compare(left=left, ops=[op, *ops], comparators=[middle, *rest]) if ops:
                links = [ast.Compare(left, [op], [middle]), ast.Compare(middle, ops, rest)]
                return self._condition(ast.BoolOp(ast.And(), list(links)))
        raise KernwardError(f"{ast.unparse(node)!r} does not compare with == != < <= > or >=")

    def _compared(self, node: ast.expr) -> _Term:
        """Only a comparison takes words, as in `T == 'half'`."""
        match node:
            case ast.Name(id=name):
                return operator.itemgetter(name)
            case ast.Constant(value=str(word)):
                return lambda _: word
        return self.any(node)


def _applied(function: Callable[[Any, Any], Any], left: _Term, right: _Term) -> _Term:
    return lambda values: function(left(values), right(values))


def _number_named(name: str, values: Names) -> float:
    if isinstance(value := values[name], str):
        raise KernwardError(f"{name} is the word {value!r}, not a number")
    return value
