"""Evaluating a declared extent, such as `n * c * ceil_div(h, 2)`, over a launch's scalar arguments."""

import ast
import functools
import operator
from collections.abc import Callable, Mapping

from kernward.messages import unknown
from kernward.model.errors import KernwardError

_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS: dict[str, Callable[..., int]] = {"min": min, "max": max, "ceil_div": lambda a, b: -(-a // b)}


def evaluate(extent: str | int, values: Mapping[str, int]) -> int:
    if isinstance(extent, int):
        return extent
    try:
        return _value(_parsed(extent), values)
    except (SyntaxError, ValueError, TypeError, ZeroDivisionError, RecursionError) as error:
        raise KernwardError(str(error)) from None


@functools.lru_cache(maxsize=1024)
def _parsed(extent: str) -> ast.expr:
    return ast.parse(f"({extent}\n)", mode="eval").body


def _value(node: ast.expr, values: Mapping[str, int]) -> int:
    match node:
        case ast.Name(id=name):
            if name not in values:
                raise KernwardError(unknown("integer argument", name, values))
            return values[name]
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left, values), _value(right, values))
        case ast.Constant(value=int(number)):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value(operand, values)
        case ast.Call(func=ast.Name(id=name), args=args, keywords=[]) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*(_value(arg, values) for arg in args))
    raise KernwardError(f"{ast.unparse(node)!r} is not made of integers, + - * // %, min, max and ceil_div")
