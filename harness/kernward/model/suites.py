"""A test of a live suite, as CTest or a GoogleTest program describes it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

JOINTS = {"string": "", "path_list": os.pathsep, "cmake_list": ";"}


@dataclass(frozen=True, kw_only=True, slots=True)
class SuiteTest:
    """Most fields are CTest's properties. Patterns are in CMake's dialect."""

    name: str
    number: int = 0
    """Its position in CTest's list."""
    build: Path | None = None
    """None for a GoogleTest program that is named without CTest."""
    words: tuple[str, ...]
    """Empty where CTest does not find the program."""
    folder: Path
    gtest: str = ""
    """The one GoogleTest test that the words select."""
    is_part: bool = False
    """CTest knows only the whole program, which `name` names."""
    note: str = ""
    environment: tuple[str, ...] = ()
    modifications: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    disabled: bool = False
    required_files: tuple[str, ...] = ()
    pass_patterns: tuple[str, ...] = ()
    fail_patterns: tuple[str, ...] = ()
    skip_patterns: tuple[str, ...] = ()
    skip_status: int | None = None
    will_fail: bool = False
    timeout: float | None = None
    """0 is no limit."""
    default_timeout: float | None = None
    """The build's, for where neither the test nor the entry has one."""
    timeout_patterns: tuple[str, ...] = ()
    timeout_after_match: float = 0
    locks: tuple[str, ...] = ()
    serial: bool = False
    depends: tuple[str, ...] = ()
    """The names of the tests that come first, if they run. CTest adds those that fixtures imply."""
    requires: tuple[str, ...] = ()
    """Fixtures, like the next two."""
    sets_up: tuple[str, ...] = ()
    cleans_up: tuple[str, ...] = ()

    @property
    def judged_as_a_whole(self) -> bool:
        """Its properties speak of one whole run of the program, which can be neither split nor shared."""
        own_verdict = self.will_fail or self.pass_patterns or self.skip_status == 0 or self.timeout_patterns
        return bool(own_verdict or self.sets_up or self.cleans_up)

    def env_from(self, outer: Mapping[str, str]) -> dict[str, str]:
        """Raises ValueError with a modification that CTest would refuse too."""
        env = dict(outer)
        for name, equals, value in (item.partition("=") for item in self.environment):
            _put(env, name, value if equals else None)
        unmodified = dict(env)
        for item in self.modifications:
            name, _, rest = item.partition("=")
            operation, colon, value = rest.partition(":")
            kind, _, end = operation.rpartition("_")
            if colon and operation in ("set", "unset", "reset"):
                _put(env, name, {"set": value, "unset": None, "reset": unmodified.get(name)}[operation])
            elif colon and kind in JOINTS and end in ("append", "prepend"):
                parts = [env[name], value] if env.get(name) else [value]
                env[name] = JOINTS[kind].join(parts if end == "append" else reversed(parts))
            else:
                raise ValueError(item)
        return env


def _put(env: dict[str, str], name: str, value: str | None) -> None:
    env.pop(name, None)
    if name and value is not None:
        env[name] = value
