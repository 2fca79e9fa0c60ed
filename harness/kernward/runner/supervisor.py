"""Child processes: the clocks that end one, and the pool that keeps them warm."""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import TypeVar, cast

from kernward.child.progress import TIMED, Progress, read_progress
from kernward.child.protocol import Greeting, Phase, Reply
from kernward.child.service import Call
from kernward.model.devices import SIMULATOR, Device
from kernward.model.findings import Code, Finding, FindingError
from kernward.model.settings import OWN_VARIABLES
from kernward.runner.interpreters import interpreter_for, keep_spare
from kernward.runner.sanitizer import sanitizer_env

DEFAULT_TIMEOUT = 300.0
_OUTPUT_KEPT = 32 << 10
"""Bytes from each end of what a call prints."""
_POLL = 1.0
_WAKING_SECONDS = 30
"""For an idle child to take up a call."""

R = TypeVar("R")
KEPT_FOR_EACH_DEVICE = 3


@dataclass(frozen=True, kw_only=True)
class Deadlines:
    """Seconds that a call may take."""

    run: float = DEFAULT_TIMEOUT
    """In all, to plan and to launch."""
    build: float = DEFAULT_TIMEOUT
    """For each build."""

    def allowance(self, phase: Phase) -> float:
        if phase is Phase.WAIT:
            return float("inf")
        if phase in TIMED:
            return self.run
        # Kernward's own work does not count against a case, but a reference can hang too.
        return self.build if phase is Phase.BUILD else max(self.run, 2 * DEFAULT_TIMEOUT)


class ChildLost(FindingError):
    """The child crashed or was ended in the middle of a call."""

    def __init__(self, finding: Finding, phase: Phase) -> None:
        super().__init__(finding)
        self.phase = phase


class Child(AbstractContextManager["Child"]):
    """An interpreter that is bound to one device and one environment."""

    def __init__(
        self, device: Device | None, env: Mapping[str, str] = {}, wrapper: Sequence[str] = ()
    ) -> None:
        self._device, self._env, self._wrapper = device, env, wrapper
        self._start()

    @property
    def alive(self) -> bool:
        return self._interpreter.running

    def call(self, call: Call[R], deadlines: Deadlines | None = None, env: Mapping[str, str] = {}) -> R:
        """The function's value, or its exception. `env` is set in the child for this call alone.

        Raises ChildLost if the child dies or takes too long. If it was lost while idle, another takes over.
        """
        request = pickle.dumps((call, env))
        try:
            while (reply := self._await(request, deadlines or Deadlines())) is None:
                self._interpreter.close()
                self._start()
        except BaseException:
            self._interpreter.kill()
            raise
        self._interpreter.used = True
        if reply.error:
            raise reply.error
        return cast("R", reply.value)

    def output(self) -> str:
        """What it has printed since the last time this was asked: the start and the end, if that is a lot."""
        descriptor = self._interpreter.log.fileno()
        size = os.fstat(descriptor).st_size
        if not size:
            return ""
        if size <= 2 * _OUTPUT_KEPT:
            printed = os.pread(descriptor, size, 0)
        else:
            start, end = (os.pread(descriptor, _OUTPUT_KEPT, at) for at in (0, size - _OUTPUT_KEPT))
            printed = b"%s\n[... %d bytes left out ...]\n%s" % (start, size - 2 * _OUTPUT_KEPT, end)
        os.ftruncate(descriptor, 0)
        return printed.decode(errors="replace").rstrip()

    def whole_output(self) -> str:
        """What `output` will give next, with nothing left out."""
        descriptor = self._interpreter.log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def finish(self) -> None:
        """Let it end by itself, so that a wrapper can write its report."""
        self._interpreter.finish()

    def leave_as_spare(self) -> None:
        """In the place of `close`."""
        self.output()
        keep_spare(self._interpreter)

    def close(self) -> None:
        self._interpreter.close()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _start(self) -> None:
        self._interpreter = interpreter_for(self._env, self._wrapper)
        path = [*filter(None, self._env.get("PYTHONPATH", "").split(os.pathsep)), *sys.path]
        with suppress(OSError):  # If it is dead already, the first call says so.
            self._interpreter.send(Greeting(path=path, device=self._device))

    def _await(self, request: bytes, deadlines: Deadlines) -> Reply | None:
        """None if the child was lost before it took up the request, and had answered an earlier one."""
        child, sent = self._interpreter, time.monotonic()
        at = waiting = Progress(Phase.START, "", sent)
        with suppress(EOFError, ConnectionError, pickle.UnpicklingError):
            try:
                child.send(request, max(_WAKING_SECONDS, _POLL) if child.used else None)
            except TimeoutError:
                return None
            left = deadlines.allowance(Phase.START)
            # A phase may begin at any moment, so the pause is no longer than any phase could be allowed.
            while not child.has_sent(min(left, deadlines.run - at.spent, deadlines.build, _POLL)):
                if not child.running:
                    raise EOFError
                now = time.monotonic()
                at = read_progress(child.progress.fileno(), sent) or waiting
                if at is waiting and child.used and now - sent > _WAKING_SECONDS:
                    return None
                left = deadlines.allowance(at.phase) - at.spent * (at.phase in TIMED) - (now - at.since)
                if left <= 0:
                    raise self._lost(Code.TIMEOUT, f"no end after {deadlines.allowance(at.phase):g} s", at)
            return cast("Reply", child.receive())
        with suppress(subprocess.TimeoutExpired):
            child.process.wait(5)
        at = read_progress(child.progress.fileno(), sent) or waiting
        if at is waiting and child.used:
            return None
        raise self._lost(Code.CRASH, f"the process {describe_exit(child.process.returncode)}", at)

    def _lost(self, code: Code, what: str, at: Progress) -> ChildLost:
        self._interpreter.kill()
        subject = f" of {at.subject}" if at.subject else ""
        device = f" on {self._device.model}" if self._device else ""
        remedy = "raise KERNWARD_BUILD_TIMEOUT" if at.phase is Phase.BUILD else "raise the entry's `timeout`"
        finding = Finding(
            code=code,
            message=f"{what} in the {at.phase}{subject}{device}",
            kernel=at.subject.partition(" in ")[0] if at.phase in (Phase.LAUNCH, Phase.BUILD) else "",
            subject=at.phase,
            hint=f"if it is slow and not stuck, {remedy}" if code is Code.TIMEOUT else "",
            output=self.output(),
        )
        return ChildLost(finding, at.phase)


def describe_exit(status: int | None) -> str:
    if status is None:
        return "stopped answering"
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"died of {names.get(-status, f'signal {-status}')}"


class Pool:
    """`_children` holds, for each device, a child for each environment, the least recently used first."""

    def __init__(self, env: Mapping[str, str] = {}) -> None:
        self._env = env
        self._children: dict[Device | None, OrderedDict[frozenset[tuple[str, str]], Child]] = {}

    def child(self, device: Device | None, env: Mapping[str, str] = {}) -> Child:
        children, key = self._children.setdefault(device, OrderedDict()), frozenset(env.items())
        if key in children and not children[key].alive:
            children.pop(key).close()
        if key not in children:
            if len(children) >= KEPT_FOR_EACH_DEVICE:
                children.popitem(last=False)[1].close()
            own = sanitizer_env() if device and device.type == SIMULATOR else {}
            names = {OWN_VARIABLES: "=".join(env)} if env else {}
            children[key] = Child(device, {**self._env, **own, **env, **names})
        children.move_to_end(key)
        return children[key]

    def leave_as_spare(self) -> None:
        """Part with the child that has no device, if there is one."""
        for child in self._children.pop(None, {}).values():
            child.leave_as_spare()

    def close(self) -> None:
        for children in self._children.values():
            while children:
                children.popitem()[1].close()
