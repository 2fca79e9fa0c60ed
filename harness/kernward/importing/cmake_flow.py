"""Which commands of a CMake script run for certain, given its branches, `return`, `break` and `continue`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class _Scope:
    ended_by: str
    given: tuple[str, ...]
    """The guesses at its start."""
    doubts: list[str] = field(default_factory=list)
    """What must hold for the rest of it to run."""


class Flow:
    """`branches` are the open ones that some configuration may not take. `jump` is the one under way."""

    def __init__(self) -> None:
        self.branches: tuple[str, ...] = ()
        self.jump = ""
        self._scopes = [_Scope("return", ())]

    @property
    def doubts(self) -> tuple[str, ...]:
        return tuple(doubt for scope in self._scopes for doubt in scope.doubts)

    @property
    def guesses(self) -> tuple[str, ...]:
        """All that the present command's running depends on."""
        return self.branches + self.doubts

    @contextmanager
    def scope(self, ended_by: str, *doubts: str) -> Iterator[None]:
        self._scopes.append(_Scope(ended_by, self.guesses, list(doubts)))
        yield
        self._scopes.pop()
        if self.jump == ended_by:
            self.jump = ""

    def leave(self, jump: str) -> None:
        """Where only some configurations get here, the rest of the scope runs, in doubt."""
        scope = next((one for one in reversed(self._scopes) if one.ended_by == jump), None)
        if scope is None:
            return
        if not any(guess not in scope.given for guess in self.guesses):
            self.jump = jump
        elif (doubt := f"no {jump}() comes first") not in scope.doubts:
            scope.doubts.append(doubt)
