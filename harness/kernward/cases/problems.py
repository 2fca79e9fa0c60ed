"""The distinct problems that an op entry's lines ask for."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kernward.entries.document import MAX_REPORTED
from kernward.entries.loading import Draft
from kernward.entries.nodes import Node, NodeError
from kernward.model.errors import KernwardError, ProblemError, unknown
from kernward.model.operations import Operation, Problem
from kernward.model.types import element_type
from kernward.plugins.discovery import Plugin, raised

_ID_PART = re.compile(r"[^\s\[\]@\x00-\x1f]+")


@dataclass(frozen=True, slots=True)
class Labelled:
    stem: str
    """`label-dtype-direction`: a case's id, less the entry and the solver."""
    problem: Problem
    cost: float


class _Breach(Exception):
    """An operation answered with something that its interface does not allow."""


def read_dtype(node: Node, operation: Operation[Any]) -> str:
    """The operation's own name for a type, which may be written as an alias such as `fp16`."""
    for dtype in operation.dtypes:
        if _canonical(dtype) == _canonical(node.text()):
            return dtype
    raise node.error(unknown(f"{operation.name} data type", node.text(), operation.dtypes))


def problems_of(draft: Draft, operation: Operation[Any], plugin: Plugin) -> list[Labelled]:
    """Raises an ExceptionGroup of the bad lines."""
    args = draft.table.get("args")
    shared = args.flags() if args else []
    dtypes: Sequence[str | None] = [None]
    if "dtypes" in draft.table:
        dtypes = list(
            dict.fromkeys(read_dtype(item, operation) for item in draft.table["dtypes"].some_items())
        )
    found: dict[str, Labelled] = {}
    errors: list[NodeError] = []
    for line in draft.lines():
        own: list[str] = []
        try:
            own = line.flags()
            if not own and "cases" in draft.table:
                raise line.error("a case is empty")
            for dtype in dtypes:
                _fold(found, operation, shared + own, dtype)
        except NodeError as error:
            errors.append(error)
        except ProblemError as error:
            errors.append(_culprit(error.word, line, own, args).error(str(error), error.word))
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, _Breach) else f"raised {raised(error)}"
            errors.append(line.error(f"the operation {operation.name} of {plugin} {cause}"))
        if len(errors) > MAX_REPORTED:
            break
    if errors:
        raise ExceptionGroup("bad cases", errors)
    return list(found.values())


def _culprit(word: str | None, line: Node, own: list[str], args: Node | None) -> Node:
    """The case, unless the offending word is only in `args`."""
    if word is None or args is None or word in own:
        return line
    return next((item for item in args.items() if word in item.word().split()), line)


def _canonical(dtype: str) -> str:
    try:
        return element_type(dtype).name
    except KernwardError:
        return dtype.lower()


def _fold(found: dict[str, Labelled], operation: Operation[Any], words: list[str], dtype: str | None) -> None:
    problems = operation.parse(words, dtype)
    if not isinstance(problems, Sequence):
        raise _Breach(f"returned {problems!r} from parse; expected a list of problems")
    if not problems:
        raise ProblemError("the arguments ask for nothing to be run")
    for problem in problems:
        stem = _stem(operation, problem, dtype)
        if (earlier := found.get(stem)) is None:
            found[stem] = Labelled(stem, problem, float(operation.cost(problem)))
        elif earlier.problem != problem:
            raise _Breach(
                f"gives two problems the id {stem}; its label must tell {earlier.problem} from {problem}"
            )
        elif problem.validate:
            found[stem] = dataclasses.replace(earlier, problem=problem)


def _stem(operation: Operation[Any], problem: object, dtype: str | None) -> str:
    if not isinstance(problem, Problem):
        raise _Breach(f"returned {problem!r} from parse, which is not a kernward.Problem")
    if dtype is not None and problem.dtype != dtype:
        raise _Breach(f"was asked to parse a {dtype} problem, and returned a {problem.dtype} one")
    stem = f"{operation.label(problem)}-{problem.dtype}-{problem.direction}"
    if not _ID_PART.fullmatch(stem) or "::" in stem:
        raise _Breach(f"gives the id {stem!r}; a label or direction cannot hold a space, :: [ ] or @")
    return stem
