"""Child processes: the clocks that end one, and the pool that keeps them warm."""

import fcntl
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import TypeVar, cast

from kernward.child.protocol import Greeting, Phase, Progress, Reply
from kernward.child.service import Call
from kernward.model.devices import SIMULATOR, Device
from kernward.model.findings import Code, Finding, FindingError
from kernward.runner.sanitizer import sanitizer_env
from kernward.stores.kernels import OWN_VARIABLES

DEFAULT_TIMEOUT = 300.0
_OUTPUT_KEPT = 32 << 10
"""Bytes from each end of what a call prints."""
_POLL = 1.0
_PING_SECONDS = 30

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
        if phase in (Phase.PLAN, Phase.LAUNCH):
            return self.run
        # Kernward's own work does not count against a case, but a reference can hang too.
        return self.build if phase is Phase.BUILD else max(self.run, 2 * DEFAULT_TIMEOUT)


class ChildLost(FindingError):
    """The child crashed or was ended in the middle of a call."""

    def __init__(self, finding: Finding, phase: Phase) -> None:
        super().__init__(finding)
        self.phase = phase


class Child(AbstractContextManager["Child"]):
    """A fresh interpreter in a process group of its own, bound to one device and one environment.

    It is always started by exec: a fork of a process that has touched a driver hangs, and many
    variables are read only at load time.
    """

    def __init__(
        self, device: Device | None, env: Mapping[str, str] = {}, wrapper: Sequence[str] = ()
    ) -> None:
        self._device = device
        self._answered = False
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        # The child must append, or it would write past a hole each time that the file is emptied.
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)
        ours, theirs = socket.socketpair()
        lifeline, self._lifeline = os.pipe()
        with theirs:
            self._process = subprocess.Popen(
                [
                    *wrapper,
                    sys.executable,
                    "-P",
                    "-u",
                    "-m",
                    "kernward.child",
                    str(theirs.fileno()),
                    str(lifeline),
                ],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                # pyopencl's own cache has run stale kernels after a header changed.
                env={**os.environ, "PYOPENCL_NO_CACHE": "1", **env},
                pass_fds=(theirs.fileno(), lifeline),
                start_new_session=True,
            )
        os.close(lifeline)
        self._connection = Connection(ours.detach())
        # `Connection.poll` builds a selector for each message.
        self._incoming = select.poll()
        self._incoming.register(self._connection, select.POLLIN)
        path = [*filter(None, env.get("PYTHONPATH", "").split(os.pathsep)), *sys.path]
        with suppress(OSError):  # If it is dead already, the first call says so.
            self._connection.send(Greeting(path=path, device=device))

    @property
    def alive(self) -> bool:
        """Only an answer proves it: a process that was killed a moment ago has not ended yet."""
        if self._connection.closed or self._process.poll() is not None:
            return False
        if not self._answered:
            return True
        try:
            self._connection.send(None)
            if self._incoming.poll(1000 * _PING_SECONDS):
                return self._connection.recv() is None
        except (EOFError, OSError):
            pass
        except BaseException:
            self._kill()
            raise
        self._kill()
        return False

    def call(self, call: Call[R], deadlines: Deadlines | None = None, env: Mapping[str, str] = {}) -> R:
        """The function's value, or its exception. `env` is set in the child for this call alone.

        Raises ChildLost if the child dies or takes too long.
        """
        try:
            reply = self._await((call, env), deadlines or Deadlines())
        except BaseException:
            self._kill()
            raise
        self._answered = True
        if reply.error:
            raise reply.error
        return cast("R", reply.value)

    def output(self) -> str:
        """What it has printed since the last time this was asked: the start and the end, if that is a lot."""
        descriptor = self._log.fileno()
        size = os.fstat(descriptor).st_size
        if not size:
            return ""
        if size <= 2 * _OUTPUT_KEPT:
            printed = os.pread(descriptor, size, 0)
        else:
            start, end = (os.pread(descriptor, _OUTPUT_KEPT, at) for at in (0, size - _OUTPUT_KEPT))
            printed = b"%s\n[... %d bytes left out ...]\n%s" % (start, size - 2 * _OUTPUT_KEPT, end)
        self._log.truncate(0)
        return printed.decode(errors="replace").rstrip()

    def whole_output(self) -> str:
        """What `output` will give next, with nothing left out."""
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def finish(self) -> None:
        """Let it end by itself, so that a wrapper can write its report."""
        with (
            suppress(OSError, subprocess.TimeoutExpired),
            socket.socket(fileno=os.dup(self._connection.fileno())) as ours,
        ):
            ours.shutdown(socket.SHUT_WR)
            self._process.wait(60)

    def close(self) -> None:
        self._kill()
        self._log.close()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _await(self, request: object, deadlines: Deadlines) -> Reply:
        at, since, spent = Progress(Phase.START, ""), time.monotonic(), 0.0
        with suppress(EOFError, ConnectionError):
            self._connection.send(request)
            while True:
                running = at.phase in (Phase.PLAN, Phase.LAUNCH)
                left = deadlines.allowance(at.phase) - spent * running - (time.monotonic() - since)
                if self._incoming.poll(1000 * min(max(left, 0), _POLL)):
                    message = self._connection.recv()
                    if isinstance(message, Reply):
                        return message
                    spent += (time.monotonic() - since) * running
                    at, since = message, time.monotonic()
                elif self._process.poll() is not None:
                    break
                elif left <= 0:
                    raise self._lost(Code.TIMEOUT, f"no end after {deadlines.allowance(at.phase):g} s", at)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        raise self._lost(Code.CRASH, f"the process {describe_exit(self._process.returncode)}", at)

    def _lost(self, code: Code, what: str, at: Progress) -> ChildLost:
        self._kill()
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

    def _kill(self) -> None:
        if self._connection.closed:
            return
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._connection.close()
        os.close(self._lifeline)
        # A process stuck inside a GPU driver may take its time; the run need not wait for it.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(10)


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
            children[key] = Child(device, {**self._env, **own, **env, OWN_VARIABLES: "=".join(env)})
        children.move_to_end(key)
        return children[key]

    def close(self) -> None:
        for children in self._children.values():
            while children:
                children.popitem()[1].close()
