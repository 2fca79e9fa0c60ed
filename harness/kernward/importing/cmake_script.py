"""Runs as much of a CMake script as it takes to learn its tests, for one data type.

Variables get the values of a default configuration. A branch that another configuration could take is run
too, on a copy of the variables, so that its tests are found and its `set`s reach nothing else.
"""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from kernward.importing.cmake_conditions import evaluate
from kernward.importing.cmake_flow import Flow
from kernward.importing.cmake_project import CUSTOM_TEST, LISTS, Call, Calls, Tree, absolute
from kernward.importing.cmake_syntax import MAX_DEPTH, Command
from kernward.importing.cmake_values import (
    ASK_THE_BUILD,
    ASSIGNS,
    UNSET,
    Variables,
    Word,
    assignments,
    parsed_arguments,
    split_list,
    unknown,
)
from kernward.importing.found import TYPE_FLAGS, LeftOut
from kernward.importing.pasted import SHAPE
from kernward.model.errors import KernwardError

MAX_STEPS = 200_000

_SWITCHES = {f"MIOPEN_TEST_{dtype.upper()}": dtype for dtype in TYPE_FLAGS}
_NOT_TESTS = ("execute_process", "add_custom_command", "message")
_OTHER_FILES = ("include", "add_subdirectory", "subdirs")
_ABOUT_TESTS = frozenset(
    ("add_test", "set_tests_properties", "set_property", "add_executable", "cmake_language", *_OTHER_FILES)
)
_DISCOVERS = re.compile(r"\w*discover_tests\w*|gtest_add_tests")
_ADDS_TESTS = re.compile(r"(\w+_)?add_(\w+_)?g?tests?(_\w+)?")
_UNFOLLOWED = re.compile(r"TEST_INCLUDE_FILES?|(CMAKE_)?(TEST_LAUNCHER|CROSSCOMPILING_EMULATOR)")


class ScriptError(KernwardError):
    """It already names its place."""


class Interpreter:
    """`calls` are the commands with a COMMAND, and `unread` those that may hold tests in some other way.

    `targets` has the source folder of each executable, or nothing where they are all built in one place.
    With `every_branch`, those branches that no configuration takes are run too.
    `_conditions` are the branches that are open against the default, and `_elsewhere` is what earlier such
    branches set: it is seen in later ones, since one option often guards both a list and its use.
    `_undecided` is the open condition, if any, that only CMake can work out.
    """

    def __init__(self, tree: Tree, dtype: str, *, every_branch: bool = False) -> None:
        self.calls = Calls(as_ctest=tree.is_generated)
        self.unread: list[LeftOut] = []
        self.targets: dict[str, str] = {}
        self._tree, self._folder, self._every_branch = tree, tree.folder, every_branch
        self._open_files = [absolute(tree.file)]
        self._flow = Flow()
        self._variables = Variables()
        self._functions: dict[str, Command] = {}
        self._conditions: tuple[str, ...] = ()
        self._elsewhere: dict[str, str] = {}
        self._steps = self._depth = 0
        self._undecided = ""
        self.is_miopen = False
        for switch, its_type in _SWITCHES.items():
            self._variables.assign(switch, "ON" if its_type == dtype else "OFF", fixed=True)
        self._variables.values |= {
            "MIOPEN_TEST_FLOAT_ARG": TYPE_FLAGS[dtype],
            "MIOPEN_TEST_FLAGS_ARGS": "",
        }
        self._variables.assign("CMAKE_COMMAND", "cmake", fixed=True)
        if tree.read:
            self._locate(is_folder=Path(tree.file).name == LISTS)

    def run(self, commands: Iterable[Command]) -> None:
        self._depth += 1
        for command in commands:
            if self._flow.jump:
                break
            try:
                self._spend(1)
                self._execute(command)
            except ScriptError:
                raise
            except KernwardError as error:
                raise ScriptError(f"{command.place}: {error}") from None
        self._depth -= 1

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS or self._depth > 2 * MAX_DEPTH:
            raise KernwardError(f"the script takes more than {MAX_STEPS:,} steps, or calls itself")

    def _execute(self, command: Command) -> None:
        words = self._variables.words(command.arguments)
        texts, fixed = [word.text for word in words], all(word.fixed for word in words)
        self._spend(len(words) // 20)
        self.is_miopen |= command.name == CUSTOM_TEST or CUSTOM_TEST in self._functions
        if command.name.startswith("set") and (unfollowed := next(filter(_UNFOLLOWED.fullmatch, texts), "")):
            self._report(command, f"{unfollowed} is not followed; {ASK_THE_BUILD}")
        match command.name, texts:
            case "if", _:
                self._branch(command)
            case "function" | "macro", [name, *_]:
                self._functions[name.lower()] = command
            case "foreach" | "while" | "block" | "return" | "break" | "continue", _:
                self._steer(command, texts, fixed)
            case name, _ if ASSIGNS.fullmatch(name) and name not in self._functions:
                self._assign(name, texts, fixed)
            case "cmake_parse_arguments", _:
                for name, value in parsed_arguments(texts, self._variables).items():
                    self._variables.assign(name, value, fixed=fixed and "ARGV" in self._variables.fixed)
            case ("set_tests_properties", rest) | ("set_property", ["TEST", *rest]):
                self._set_properties(command, rest)
                self._note_guessed_values(command, texts)
            case "project" | "add_executable", [name, *_]:
                self._declare(command.name, name)
            case name, _ if name in _OTHER_FILES:
                self._follow(command, texts)
            case _:
                self._look_for_tests(command, words, fixed)

    def _steer(self, command: Command, texts: Sequence[str], fixed: bool) -> None:
        match command.name, texts:
            case "foreach", [name, *source]:
                with self._flow.scope("break"):
                    for item in self._loop_items(source):
                        self._spend(1)
                        self._variables.assign(name, item, fixed=fixed)
                        with self._flow.scope("continue"):
                            self.run(command.body)
                        if self._flow.jump:
                            break
            case "while", _:
                if self._called_by(command, set()) & {CUSTOM_TEST, *_ABOUT_TESTS}:
                    self._report(command, f"only the first pass of while() is read; {ASK_THE_BUILD}")
                with self._flow.scope("break", "the loop runs once"), self._flow.scope("continue"):
                    self.run(command.body)
            case "block", _:
                self.run(command.body)
            case jump, _:
                self._flow.leave(jump)

    def _look_for_tests(self, command: Command, words: list[Word], fixed: bool) -> None:
        name, texts = command.name, [word.text for word in words]
        has_shape = name not in _NOT_TESTS and bool(SHAPE.search(" ".join(texts)))
        has_command = name not in _NOT_TESTS and "COMMAND" in texts
        may_add = name not in self._functions and bool(_ADDS_TESTS.fullmatch(name))
        if _DISCOVERS.fullmatch(name):
            self._report(command, f"{name}() finds its tests in a build; build, then {ASK_THE_BUILD}")
        elif self._is_worth_calling(name, has_command and has_shape):
            self._call(self._functions[name], texts, fixed)
        elif name == "add_test" and self._undecided:
            self._report(command, f"add_test(): only CMake can work out {self._undecided}; {ASK_THE_BUILD}")
        elif name in (CUSTOM_TEST, "add_test") or (has_command and (has_shape or not may_add)):
            self._spend(texts.count("COMMAND"))
            self.calls.add(Call(command, words, self._conditions, self._flow.guesses, self._folder))
            if name == "add_test":
                self._note_guessed_values(command, texts)
        elif has_shape:
            self.unread.append(LeftOut(command.place, f"{name}() states a shape, but has no COMMAND"))
        elif may_add or (name == "cmake_language" and texts[:1] in (["CALL"], ["EVAL"], ["DEFER"])):
            self._report(command, f"{name}() may add tests, and is not followed; {ASK_THE_BUILD}")

    def _report(self, command: Command, reason: str) -> None:
        self.unread.append(LeftOut(command.place, reason, commented=True))

    def _note_guessed_values(self, command: Command, texts: Sequence[str]) -> None:
        """MIOpen's defaults are known to be the ones that it is tested with. Another project's are not."""
        if self.is_miopen or any(map(UNSET.search, texts)):
            return
        # Quoted, so that an empty list still gives a word.
        words = self._variables.words(
            replace(one, kind="quoted") for one in command.arguments if one.kind != "bracket"
        )
        if not all(word.fixed for word in words):
            reason = f"{command.name}() depends on the configuration, and gets the default's values"
            self.unread.append(
                LeftOut(command.place, f"{reason}; {ASK_THE_BUILD}", commented=True, partly=True)
            )

    def _set_properties(self, command: Command, texts: Sequence[str]) -> None:
        try:
            steps = self.calls.set_properties(texts, self._folder, self._flow.guesses)
        except KernwardError as error:
            self._report(command, f"{command.name}(): {error}; {ASK_THE_BUILD}")
        else:
            self._spend(steps)

    def _declare(self, command: str, name: str) -> None:
        known = self._variables
        if command == "add_executable":
            if not known.values.get(
                "CMAKE_RUNTIME_OUTPUT_DIRECTORY", known.values.get("EXECUTABLE_OUTPUT_PATH")
            ):
                self.targets[name] = str(self._folder)
            self.targets.setdefault(name, "")
            return
        known.assign("PROJECT_NAME", name, fixed=True)
        if folder := known.values.get("CMAKE_CURRENT_SOURCE_DIR"):
            for prefix in ("PROJECT", name, *["CMAKE"] * (self._folder == self._tree.folder)):
                known.assign(f"{prefix}_SOURCE_DIR", folder, fixed=True)

    def _locate(self, *, is_folder: bool) -> None:
        file = self._open_files[-1]
        self._variables.assign("CMAKE_CURRENT_LIST_FILE", str(file), fixed=True)
        for name in ("LIST", *["SOURCE"] * is_folder):
            self._variables.assign(f"CMAKE_CURRENT_{name}_DIR", str(file.parent), fixed=True)

    def _follow(self, command: Command, texts: Sequence[str]) -> None:
        try:
            files = self._tree.files_of(command.name, texts, self._folder, self._variables)
            scripts = {absolute(file): self._tree.script(file) for file in files}
        except KernwardError as error:
            written = " ".join(argument.text for argument in command.arguments)
            self._report(command, f"any tests under {command.name}({written}): {error}")
            return
        for file, script in scripts.items():
            # Files that include each other have a guard, which is not followed.
            if file in self._open_files:
                continue
            outer, folder = self._variables, self._folder
            if command.name != "include":
                self._variables, self._folder = outer.inner(), file.parent
            self._open_files.append(file)
            self._locate(is_folder=command.name != "include")
            with self._flow.scope("return"):
                self.run(script.commands)
            self._open_files.pop()
            if command.name != "include":
                self._variables, self._folder = outer.after(self._variables), folder
            self._locate(is_folder=False)

    def _assign(self, command: str, texts: Sequence[str], fixed: bool) -> None:
        for name, value, is_fixed in assignments(command, texts, fixed, self._variables):
            if name not in _SWITCHES:
                self._variables.assign(name, value, fixed=is_fixed and not self._flow.doubts)

    def _branch(self, command: Command) -> None:
        before, after = self._variables, None
        earlier: list[str] = []
        touched: set[str] = set()
        outer, undecided = self._undecided, ""
        for branch in (command, *command.branches):
            is_else = branch.name == "else"
            words, sees_files = before.words(branch.arguments), self._tree.is_generated
            holds, fixed, exact = (
                (True, True, True) if is_else else evaluate(words, before, sees_files=sees_files)
            )
            fixed &= not self._every_branch
            if fixed and not holds:
                continue
            written = " ".join(argument.text for argument in branch.arguments)
            condition = " AND ".join(f"NOT ({one})" for one in earlier) if is_else else written
            undecided = undecided or (f"if({written})" if not exact and after is None else "")
            self._undecided = outer or undecided
            is_default = holds and after is None
            guesses = self._flow.branches
            self._flow.branches += (condition,) * (bool(earlier) or not fixed)
            result = self._run_branch(branch, before, None if is_default else condition)
            self._flow.branches = guesses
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
        self._undecided = outer
        if undecided:
            self._variables.values |= {name: unknown("if", name) for name in touched}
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
                items = range(numbers[0], numbers[1] + 1, numbers[2] or 1)
                if len(items) > MAX_STEPS:
                    self._spend(len(items))
                return map(str, items)
            case ["RANGE", *_] | ["IN", "ZIP_LISTS", *_]:
                return ["\0the loop's variable\0"]
            case ["IN", *rest]:
                lists = list(itertools.takewhile("ITEMS".__ne__, rest))
                values = (self._variables.values.get(name, f"\0{name}\0") for name in lists[1:])
                return [*itertools.chain(*map(split_list, values)), *rest[len(lists) + 1 :]]
        return source

    def _is_worth_calling(self, name: str, states_a_case: bool) -> bool:
        """MIOpen's own functions are not: what they do with their keywords is known."""
        function = self._functions.get(name)
        if function is None or name in (CUSTOM_TEST, "add_test"):
            return False
        called = self._called_by(function, {name})
        if function.name == "macro" or CUSTOM_TEST in called:
            return True
        if states_a_case and self.is_miopen:
            return False
        exports = any(word.text == "PARENT_SCOPE" for one in function.walk() for word in one.arguments)
        return exports or any(
            one in _ABOUT_TESTS or _DISCOVERS.fullmatch(one) or _ADDS_TESTS.fullmatch(one)
            for one in called - {name}
        )

    def _called_by(self, function: Command, seen: set[str]) -> set[str]:
        called = {command.name for command in function.walk()} - seen
        seen |= called
        for name in called & self._functions.keys():
            self._called_by(self._functions[name], seen)
        return seen

    def _call(self, function: Command, values: Sequence[str], fixed: bool) -> None:
        outer = self._variables
        if function.name == "function":
            self._variables = outer.inner()
        names = [argument.text for argument in function.arguments[1:]]
        bound = {f"ARGV{number}": value for number, value in enumerate(values)}
        bound |= {"ARGV": ";".join(values), "ARGN": ";".join(values[len(names) :]), "ARGC": str(len(values))}
        for name, value in (*bound.items(), *zip(names, values, strict=False)):
            self._variables.assign(name, value, fixed=fixed)
        if function.name == "macro":
            self.run(function.body)
            return
        with self._flow.scope("return"):
            self.run(function.body)
        self._variables = outer.after(self._variables)
