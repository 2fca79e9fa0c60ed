"""Runs as much of a CMake script as it takes to learn its tests, for one data type.

Variables get the values of a default configuration. A branch that another configuration could take is run
too, on a copy of the variables, so that its tests are found and its `set`s reach nothing else.
"""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kernward.importing.cmake_conditions import evaluate
from kernward.importing.cmake_syntax import MAX_DEPTH, Command
from kernward.importing.cmake_variables import UNSET, Variables, Word, split_list
from kernward.importing.found import TYPE_FLAGS, Place
from kernward.importing.pasted import SHAPE
from kernward.model.errors import KernwardError

CUSTOM_TEST = "add_custom_test"
MAX_STEPS = 200_000

_SWITCHES = {f"MIOPEN_TEST_{dtype.upper()}": dtype for dtype in TYPE_FLAGS}
_NOT_TESTS = ("execute_process", "add_custom_command", "message", "cmake_parse_arguments")


@dataclass(frozen=True)
class Call:
    """A command that may hold tests, with its arguments expanded."""

    command: Command
    words: list[Word]
    conditions: tuple[str, ...]
    """Those that a default configuration does not meet."""


class ScriptError(KernwardError):
    """It already names its place."""


class Interpreter:
    """`calls` are the commands with a COMMAND, and `environments` what `set_tests_properties` gave each test.

    `unread` are the commands that state a shape in some other way. With `every_branch`, those branches
    that no configuration takes are run too.
    `_conditions` are the branches that are open against the default, and `_elsewhere` is what earlier such
    branches set: it is seen in later ones, since one option often guards both a list and its use.
    """

    def __init__(self, file: str, dtype: str, *, every_branch: bool = False) -> None:
        self.calls: list[Call] = []
        self.unread: list[Command] = []
        self.environments: dict[str, list[str]] = {}
        self._file, self._every_branch = file, every_branch
        self._variables = Variables()
        self._functions: dict[str, Command] = {}
        self._conditions: tuple[str, ...] = ()
        self._elsewhere: dict[str, str] = {}
        self._steps = self._depth = 0
        for switch, its_type in _SWITCHES.items():
            self._variables.assign(switch, "ON" if its_type == dtype else "OFF", fixed=True)
        self._variables.values |= {
            "MIOPEN_TEST_FLOAT_ARG": TYPE_FLAGS[dtype],
            "MIOPEN_TEST_FLAGS_ARGS": "",
            "CMAKE_COMMAND": "cmake",
        }

    def run(self, commands: Iterable[Command]) -> None:
        self._depth += 1
        for command in commands:
            try:
                self._spend(1)
                self._execute(command)
            except ScriptError:
                raise
            except KernwardError as error:
                raise ScriptError(f"{Place(self._file, command.line)}: {error}") from None
        self._depth -= 1

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS or self._depth > 2 * MAX_DEPTH:
            raise KernwardError(f"the script takes more than {MAX_STEPS:,} steps, or calls itself")

    def _execute(self, command: Command) -> None:
        words = self._variables.words(command.arguments)
        texts, fixed = [word.text for word in words], all(word.fixed for word in words)
        self._spend(len(words) // 20)
        match command.name, texts:
            case "if", _:
                self._branch(command)
            case "function" | "macro", [name, *_]:
                self._functions[name.lower()] = command
            case "foreach", [name, *source]:
                for item in self._loop_items(source):
                    self._spend(1)
                    self._variables.assign(name, item, fixed=fixed)
                    self.run(command.body)
            case "block" | "while", _:
                self.run(command.body)
            case "set" | "unset" | "option" | "list" | "string" | "math" | "separate_arguments", _:
                self._assign(command.name, texts, fixed)
            case "set_tests_properties", _ if "ENVIRONMENT" in texts[:-1]:
                for test in itertools.takewhile("PROPERTIES".__ne__, texts):
                    self.environments[test] = split_list(texts[texts.index("ENVIRONMENT") + 1])
            case name, _ if self._is_worth_calling(name):
                self._call(self._functions[name], texts, fixed)
            case name, _ if name in (CUSTOM_TEST, "add_test") or (
                "COMMAND" in texts and name not in _NOT_TESTS
            ):
                self._spend(texts.count("COMMAND"))
                self.calls.append(Call(command, words, self._conditions))
            case name, _ if name not in _NOT_TESTS and SHAPE.search(" ".join(texts)):
                self.unread.append(command)

    def _assign(self, command: str, texts: Sequence[str], fixed: bool) -> None:
        known = self._variables
        match command, texts:
            case "set", [name, *values, "CACHE", _, _] | [name, *values, "CACHE", _, _, "FORCE"]:
                value, fixed = known.values.get(name, ";".join(values)), False
            case "set", [name, *values, "PARENT_SCOPE"] | [name, *values]:
                value = ";".join(values)
            case "unset", [name, *_]:
                value = ""
            case "option", [name, *values]:
                value, fixed = known.values.get(name, "".join(values[1:2])), False
            case "separate_arguments", [name, *values]:
                written = UNSET.sub("", " ".join(values[1:]) if values else known.values.get(name, ""))
                value = ";".join(written.split())
            case "list", [action, name, *values] if (
                items := _edited(action, known.items(name), values)
            ) is not None:
                value, fixed = ";".join(items), fixed and name in known.fixed
            case "string", ["APPEND", name, *values]:
                value, fixed = known.values.get(name, "") + "".join(values), fixed and name in known.fixed
            case ("string", ["REPLACE", old, new, name, *values]):
                value = "".join(values).replace(old, new) if len(new) < 100 else f"\0string({name})\0"
            case ("list", ["GET" | "JOIN" | "LENGTH" | "SUBLIST", *_, name]) | (
                "list" | "math",
                [
                    "TRANSFORM" | "FILTER" | "INSERT" | "REMOVE_AT" | "POP_BACK" | "POP_FRONT" | "EXPR",
                    name,
                    *_,
                ],
            ):
                # Better a command that is reported for its unknown value than one with a stale value.
                value, fixed = f"\0{command}({name})\0", False
            case _:
                return
        if name not in _SWITCHES:
            known.assign(name, value, fixed=fixed)

    def _branch(self, command: Command) -> None:
        before, after = self._variables, None
        earlier: list[str] = []
        touched: set[str] = set()
        for branch in (command, *command.branches):
            is_else = branch.name == "else"
            holds, fixed = (True, True) if is_else else evaluate(before.words(branch.arguments), before)
            fixed &= not self._every_branch
            if fixed and not holds:
                continue
            written = " ".join(argument.text for argument in branch.arguments)
            condition = " AND ".join(f"NOT ({one})" for one in earlier) if is_else else written
            is_default = holds and after is None
            result = self._run_branch(branch, before, None if is_default else condition)
            if is_default:
                after = result
            if earlier or not fixed:
                touched |= {name for name, value in result.values.items() if before.values.get(name) != value}
                touched |= before.fixed - result.fixed
            if fixed:
                break
            earlier.append(written)
        self._variables = after or before
        self._variables.fixed -= touched
        # What only a branch that was not taken sets is empty, and not missing from the input.
        for inner in command.walk():
            if inner.name == "set" and inner.arguments:
                self._variables.values.setdefault(inner.arguments[0].text, "")

    def _run_branch(self, branch: Command, before: Variables, condition: str | None) -> Variables:
        """The variables after a branch. It has a `condition` unless a default configuration takes it."""
        self._spend(len(before.values) // 200)
        outer, self._variables = self._conditions, before.copy()
        if condition is not None:
            self._conditions += (condition,)
            self._variables.values |= {n: v for n, v in self._elsewhere.items() if not before.values.get(n)}
        self.run(branch.body)
        self._conditions = outer
        if condition is not None:
            for name in self._variables.values.keys() - before.values.keys():
                self._elsewhere[name] = self._variables.values[name]
                before.values[name] = ""
        return self._variables

    def _loop_items(self, source: Sequence[str]) -> Iterable[str]:
        match source:
            case ["RANGE", *bounds] if 0 < len(bounds) < 4 and all(
                re.fullmatch("[0-9]{1,9}", b) for b in bounds
            ):
                numbers = [0] * (len(bounds) == 1) + [int(bound) for bound in bounds] + [1]
                return map(str, range(numbers[0], numbers[1] + 1, numbers[2] or 1))
            case ["RANGE", *_] | ["IN", "ZIP_LISTS", *_]:
                return ["\0the loop's variable\0"]
            case ["IN", *rest]:
                lists = list(itertools.takewhile("ITEMS".__ne__, rest))
                values = (self._variables.values.get(name, f"\0{name}\0") for name in lists[1:])
                return [*itertools.chain(*map(split_list, values)), *rest[len(lists) + 1 :]]
        return source

    def _is_worth_calling(self, name: str) -> bool:
        """MIOpen's own functions are not: what they do with their keywords is known."""
        function = self._functions.get(name)
        return (
            function is not None
            and name != CUSTOM_TEST
            and (function.name == "macro" or self._adds_tests(function, {name}))
        )

    def _adds_tests(self, function: Command, seen: set[str]) -> bool:
        called = {command.name for command in function.walk()} - seen
        seen |= called
        return CUSTOM_TEST in called or any(
            self._adds_tests(self._functions[name], seen) for name in called if name in self._functions
        )

    def _call(self, function: Command, values: Sequence[str], fixed: bool) -> None:
        outer = self._variables
        if function.name == "function":
            self._variables = outer.copy()
        names = [argument.text for argument in function.arguments[1:]]
        bound = {f"ARGV{number}": value for number, value in enumerate(values)}
        bound |= {"ARGV": ";".join(values), "ARGN": ";".join(values[len(names) :]), "ARGC": str(len(values))}
        for name, value in (*bound.items(), *zip(names, values, strict=False)):
            self._variables.assign(name, value, fixed=fixed)
        self.run(function.body)
        if function.name == "function":
            self._variables = outer


def _edited(action: str, items: list[str], values: Sequence[str]) -> list[str] | None:
    return {
        "APPEND": [*items, *values],
        "PREPEND": [*values, *items],
        "REMOVE_ITEM": [item for item in items if item not in values],
        "REMOVE_DUPLICATES": list(dict.fromkeys(items)),
        "REVERSE": items[::-1],
    }.get(action)
