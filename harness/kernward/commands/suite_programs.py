"""One start of a live suite's program: for a single test, judged as CTest does, or for a batch."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernward.commands.gtest_output import SKIP, Sections, skip_reason
from kernward.commands.step import Program, end_of, judge_exit
from kernward.commands.watching import Ended
from kernward.formats.cmake_patterns import python_pattern
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding
from kernward.model.results import Observation, Reach
from kernward.suite.bundles import suite_test
from kernward.suite.gtest import selecting

_NO_TESTS = r"\] (\x1b\[m)?0 tests from 0 test (suites|cases) ran\."
_ANY_TESTS = r"\[==========\] "
_EXIT_FILE = "TEST_PREMATURE_EXIT_FILE"
_MOST_GROUPS = 31
"""As in the latest ctest."""
_TIMEOUT_HINT = "if it is slow and not stuck, raise the test's TIMEOUT property"


class SuiteProgram(Program):
    """Raises KernwardError for a property that cannot be used."""

    def __init__(self, case: Case, names: Sequence[str] = ()) -> None:
        super().__init__(case)
        self.test = test = suite_test(case)
        self.names = names or [test.gtest] * bool(test.gtest)
        self.words, self.folder, self.name = test.words, test.folder, Path(test.words[0]).name
        if test.timeout is not None:
            self.timeout = test.timeout or math.inf
        elif test.default_timeout and not case.entry.timeout:
            self.timeout = test.default_timeout
        written = (*test.pass_patterns, *test.fail_patterns, *test.skip_patterns, *test.timeout_patterns)
        self._translated = {pattern: _translated(pattern) for pattern in written}
        self.patterns |= {*self._translated.values(), _NO_TESTS}
        if len(self.names) == 1:
            self.patterns |= {SKIP, _ANY_TESTS}
        self.sections = Sections(())

    def environment(self, outer: Mapping[str, str]) -> dict[str, str]:
        from_ctest = {"CTEST_INTERACTIVE_DEBUG_MODE": "1"} if self.test.build else {}
        from_ctest |= {"CMAKE_CONFIG_TYPE": self.command.config} if self.command.config else {}
        try:
            env = self.test.env_from({**outer, **from_ctest, "PWD": str(self.folder)})
        except ValueError as error:
            raise KernwardError(f"ENVIRONMENT_MODIFICATION {error} is not valid") from None
        return env | dict(self.case.entry.env)

    def run(
        self, more: Sequence[str], scratch: Path, env: Mapping[str, str], wrapper: Sequence[str]
    ) -> Ended:
        """GoogleTest writes to the file as it begins and removes it at the end, whatever it prints."""
        self._exit_file = None
        if self.test.gtest and _EXIT_FILE not in env:
            self._exit_file = scratch / "gtest-running"
            self._exit_file.write_bytes(b"")
            env = {**env, _EXIT_FILE: str(self._exit_file)}
        return super().run(more, scratch, env, wrapper)

    def begin(self) -> None:
        super().begin()
        self.sections = Sections(self.names, self.patterns if len(self.names) > 1 else ())
        self._awaited = self.test.timeout_patterns

    def hear(self, data: bytes) -> float | None:
        super().hear(data)
        if self.names:
            self.sections.feed(data)
        if self._awaited and any(self._seen_so_far(pattern) for pattern in self._awaited):
            self._awaited, self.timeout = (), self.test.timeout_after_match or math.inf
            return self.timeout
        return None

    def _seen_so_far(self, pattern: str) -> bool:
        translated = self._translated[pattern]
        return translated in self.output.matches or bool(re.search(translated, self.output.text + "\n"))

    def judge(self, status: int | None) -> Observation:
        self.sections.finish()
        seen = super().judge(status)
        section = self.sections.by_name.get(self.test.gtest)
        cut_short = status == 0 and section is not None and not section.word
        notes = self.test.note, f"{self.name} exited before {self.test.gtest} had ended" * cut_short
        return replace(seen, notes=(*seen.notes, *filter(None, notes)))

    def failures(self, status: int | None) -> Iterator[Finding]:
        if status is None or status < 0:
            for finding in judge_exit(self.name, status, self.timeout, self.output.text):
                own_limit = status is None and (self.test.timeout or self.test.timeout_patterns)
                yield replace(finding, hint=_TIMEOUT_HINT) if own_limit else finding
        elif not self.test.will_fail:
            yield from self._faults(status)
        elif not any(self._faults(status)):
            yield self.failure(f"{self.name} succeeded, and the test has WILL_FAIL")

    def _faults(self, status: int) -> Iterator[Finding]:
        test, printed = self.test, self.output.text
        if not test.pass_patterns:
            section = self.sections.by_name.get(test.gtest)
            if status and section and section.word == "FAILED":
                own_lines = section.output.text.splitlines()[1:-1]
                yield self.failure(f"{test.gtest} of {self.name} failed", end_of("\n".join(own_lines)))
            else:
                yield from judge_exit(self.name, status, printed=printed)
        elif not self._matched(test.pass_patterns):
            wanted = " or ".join(f"'{pattern}'" for pattern in test.pass_patterns)
            message = f"the output of {self.name} does not match PASS_REGULAR_EXPRESSION {wanted}"
            yield self.failure(message)
        for pattern in self._matched(test.fail_patterns):
            line = self.output.matches[self._translated[pattern]]
            yield self.failure(f"the output of {self.name} matches FAIL_REGULAR_EXPRESSION '{pattern}'", line)

    def why_skipped(self, status: int) -> str:
        section, reason = self.sections.by_name.get(self.test.gtest), super().why_skipped(status)
        if status == self.test.skip_status:
            reason = f"{self.name} exited with its SKIP_RETURN_CODE, {status}"
        elif matched := self._matched(self.test.skip_patterns):
            reason = f"the output of {self.name} matches SKIP_REGULAR_EXPRESSION '{matched[0]}'"
        elif not reason and any(self.failures(status)):
            return ""
        # CTest calls all that follows a pass, unless it has a pattern for it.
        if section and section.word == "SKIPPED":
            ending = f", and {self.name} exited with status {status}" * bool(status)
            return skip_reason(section.output.text) + ending
        if section or self.test.judged_as_a_whole:
            return reason
        if _NO_TESTS in self.output.matches:
            return f"{self.name} ran no test: its filter or shard selects none"
        if SKIP in self.output.matches:  # By a global environment, or under --gtest_brief.
            return skip_reason(self.output.text)
        return reason or f"{self.name} ended before it ran any test" * self._never_began()

    def _never_began(self) -> bool:
        """A launcher may keep the variable from the program, so the output must agree."""
        untouched = self._exit_file and self._exit_file.exists() and not self._exit_file.stat().st_size
        return bool(untouched) and _ANY_TESTS not in self.output.matches

    def _matched(self, patterns: Sequence[str]) -> list[str]:
        return [pattern for pattern in patterns if self._translated[pattern] in self.output.matches]


def _translated(pattern: str) -> str:
    try:
        return python_pattern(pattern, _MOST_GROUPS)
    except KernwardError as error:
        raise KernwardError(f"the pattern '{pattern}' cannot be used: {error}") from None


class Batch(SuiteProgram):
    """GoogleTest tests in one process. It can only clear a test: a failure counts where it is seen alone."""

    def __init__(self, cases: Sequence[Case]) -> None:
        super().__init__(cases[0], [suite_test(case).gtest for case in cases])
        self.words = selecting(self.words, self.names)

    def hear(self, data: bytes) -> float | None:
        """Each test has its own time."""
        begun = len(self.sections.by_name)
        self.sections.feed(data)
        return self.timeout if len(self.sections.by_name) > begun else None

    def judge(self, status: int | None) -> Observation:
        self.sections.finish()
        return Observation(reach=Reach.RAN, findings=tuple(judge_exit(self.name, status, self.timeout)))

    def cleared(self, name: str) -> Observation | None:
        """After a good end of the program, what a process of its own would surely have shown."""
        section, sections = self.sections.by_name.get(name), self.sections
        if not section or sections.rest.matches or section.seconds + sections.overhead > self.timeout:
            return None
        seconds = section.seconds + sections.overhead / len(self.names)
        seen = Observation(reach=Reach.RAN, output=section.output.text, seconds=seconds)
        skips = {self._translated[pattern] for pattern in self.test.skip_patterns}
        if section.word == "SKIPPED" and section.output.matches.keys() <= skips:
            return replace(seen, reach=Reach.NOTHING, reason=skip_reason(section.output.text))
        return replace(seen, verified=True) if section.word == "OK" and not section.output.matches else None

    def suspicion(self, name: str) -> Finding | None:
        """A warning for a test that failed here, or was under way when the program ended."""
        section = self.sections.by_name.get(name)
        if not section or section.word in ("OK", "SKIPPED"):
            return None
        return Finding(
            code=Code.FLAKY,
            message=f"{name} passed alone, after it had failed in one process with other tests",
            subject=self.name,
            output=end_of(section.output.text),
            hint="it is flaky, or an earlier test leaves state behind",
            warning=True,
        )
