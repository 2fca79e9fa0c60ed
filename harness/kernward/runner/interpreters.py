"""A child's process, and the spare: one that is started before it is needed, or left by an earlier task.

pytest starts the spare and then imports the rest of Kernward, so this module must import none of that.
"""

import atexit
import fcntl
import os
import pickle
import resource
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress

_THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_DEFAULTS = {"OPENBLAS_THREAD_TIMEOUT": "16"}
"""NumPy's idle threads sleep after 2**16 cycles. By default they spin on cores that others need."""
_OPENCL = "kernward.runtimes.opencl"
_FOR_CASES = ("kernward.child.self_test", "kernward.child.pipeline", "kernward.child.programs")


class Interpreter:
    """A fresh Python in a process group of its own. It imports `modules` while it waits for its first call.

    It is always started by exec: a fork of a process that has touched a driver hangs, and many
    variables are read only at load time. `used` says that it has answered a call.
    """

    def __init__(self, env: Mapping[str, str], wrapper: Sequence[str] = (), modules: Sequence[str] = ()):
        self.setting, self.inherited, self.used = _setting(env), _setting({}), False
        self.log, self.progress = (tempfile.TemporaryFile(buffering=0) for _ in range(2))  # noqa: SIM115
        # The child must append, or it would write past a hole each time that the file is emptied.
        fcntl.fcntl(self.log, fcntl.F_SETFL, os.O_APPEND)
        self._socket, theirs = socket.socketpair()
        for end in (self._socket, theirs):
            end.setblocking(True)  # Whatever a conftest has made the default.
        self._incoming = select.poll()
        self._incoming.register(self._socket, select.POLLIN)
        lifeline, self._lifeline = os.pipe()
        passed = theirs.fileno(), lifeline, self.progress.fileno()
        with theirs:
            self.process = subprocess.Popen(
                [*wrapper, sys.executable, "-P", "-u", "-m", "kernward.child", *map(str, passed), *modules],
                stdin=subprocess.DEVNULL,
                stdout=self.log,
                stderr=self.log,
                # pyopencl's own cache has run stale kernels after a header changed.
                env={**_DEFAULTS, **os.environ, "PYOPENCL_NO_CACHE": "1", **env},
                pass_fds=passed,
                start_new_session=True,
            )
        os.close(lifeline)

    @property
    def running(self) -> bool:
        return self._socket.fileno() >= 0 and self.process.poll() is None

    def send(self, message: object, within: float | None = None) -> None:
        """Raises TimeoutError if the child has not taken it after so many seconds."""
        self._socket.settimeout(within)
        try:
            self._socket.sendall(pickle.dumps(message))
        finally:
            self._socket.settimeout(None)

    def has_sent(self, within: float) -> bool:
        """Whether a message, or the end of them, comes within so many seconds."""
        return bool(self._incoming.poll(max(1000 * within, 1)))

    def receive(self) -> object:
        """A child sends one message for each that it gets, so nothing is left in the buffer."""
        with self._socket.makefile("rb") as incoming:
            return pickle.load(incoming)

    def finish(self) -> None:
        with suppress(OSError, subprocess.TimeoutExpired):
            self._socket.shutdown(socket.SHUT_WR)
            self.process.wait(60)

    def kill(self) -> None:
        """What it printed can still be read."""
        if self._socket.fileno() < 0:
            return
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self._socket.close()
        os.close(self._lifeline)
        # A process stuck inside a GPU driver may take its time; the run need not wait for it.
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10)

    def close(self) -> None:
        self.kill()
        self.log.close()
        self.progress.close()


_spare: list[Interpreter] = []
os.register_at_fork(after_in_child=_spare.clear)


def interpreter_for(env: Mapping[str, str], wrapper: Sequence[str] = ()) -> Interpreter:
    """The spare, if a new one would be started just as that was."""
    if _spare and not wrapper and _spare[0].running and _spare[0].setting == _setting(env):
        return _spare.pop()
    if _spare and _spare[0].inherited != _setting({}):
        close_spare()
    return Interpreter(env, wrapper)


def start_spare(threads: int | None, *, for_cases: bool) -> None:
    """Without `for_cases` it is only to list devices."""
    with suppress(OSError):  # It only saves time.
        modules = [_OPENCL, *_FOR_CASES] if for_cases else [_OPENCL]
        keep_spare(Interpreter(thread_limits(threads), modules=modules))


def keep_spare(interpreter: Interpreter) -> None:
    close_spare()
    _spare.append(interpreter)


@atexit.register
def close_spare() -> None:
    while _spare:
        _spare.pop().close()


def thread_limits(threads: int | None) -> dict[str, str]:
    """The variables that hold NumPy to so many threads, where the user has not set them."""
    return {name: str(threads) for name in _THREAD_COUNTS if threads and name not in os.environ}


def _setting(env: Mapping[str, str]) -> object:
    """What a process takes from its parent and that a conftest may change."""
    limits = [resource.getrlimit(limit) for name, limit in vars(resource).items() if "RLIMIT_" in name]
    share = hasattr(os, "sched_getaffinity") and os.sched_getaffinity(0), os.getpriority(os.PRIO_PROCESS, 0)
    with suppress(FileNotFoundError):
        return {**os.environ, **env, "PYTEST_CURRENT_TEST": ""}, os.getcwd(), limits, share  # noqa: PTH109
    return object()
