"""Running a program in a process group of its own, of which nothing outlives the run."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_POLL = 0.05
_CHUNK = 64 << 10
_LARGEST_PIPE = 1 << 20
# Its input ends without a second line only if the worker dies, even by SIGKILL.
_UNDERTAKER = 'read group; read finished && exit; [ "$group" ] && kill -s KILL -- "-$group"; rm -rf -- "$0"'


def run_program(
    words: Sequence[str],
    *,
    folder: Path,
    env: Mapping[str, str],
    scratch: Path,
    timeout: float,
    sink: Callable[[bytes], None],
) -> int | None:
    """The exit status, negative for a signal, or None at the timeout. OSError if the program cannot start.

    `sink` gets what it prints. `scratch` is the caller's to remove, unless the caller is killed.
    """
    with _undertaker(scratch) as entrust:
        process = subprocess.Popen(
            words,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        assert process.stdout is not None
        with process.stdout as pipe:
            try:
                entrust(process.pid)
                status = _follow(process, pipe.fileno(), time.monotonic() + timeout, sink)
            finally:
                _end_group(process)
            _drain(pipe.fileno(), sink)
    return status


@contextmanager
def _undertaker(scratch: Path) -> Iterator[Callable[[int], object]]:
    with subprocess.Popen(
        ["/bin/sh", "-c", _UNDERTAKER, scratch],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as undertaker:
        lifeline = undertaker.stdin
        assert lifeline is not None
        try:
            yield lambda group: lifeline.write(b"%d\n" % group)
        finally:
            with suppress(BrokenPipeError):
                lifeline.write(b"\n\n")


def _follow(
    process: "subprocess.Popen[bytes]", pipe: int, deadline: float, sink: Callable[[bytes], None]
) -> int | None:
    """Until the program ends, not its output: a process that it leaves behind may hold the pipe open."""
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while process.poll() is None and time.monotonic() < deadline:
            if not selector.select(_POLL):
                continue
            if data := os.read(pipe, _CHUNK):
                sink(data)
            else:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(deadline - time.monotonic())
    return process.returncode


def _end_group(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    # A process stuck inside a GPU driver may take its time; the run need not wait for it.
    with suppress(subprocess.TimeoutExpired):
        process.wait(10)


def _drain(pipe: int, sink: Callable[[bytes], None]) -> None:
    """Only what is in the pipe already, since a daemon that has left the group may print for ever."""
    os.set_blocking(pipe, False)
    with suppress(BlockingIOError):
        sink(os.read(pipe, _LARGEST_PIPE))
