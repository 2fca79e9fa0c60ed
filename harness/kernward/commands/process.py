"""Running a program: its environment, a process group of which nothing outlives the run, and its output."""

import codecs
import io
import os
import re
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from kernward.model.devices import Device
from kernward.model.entries import Entry
from kernward.runner.visibility import visible_only

KEPT = 32 << 10
"""Bytes from each end."""
LONGEST_MATCH = 16 << 10
"""Characters. A longer match may be missed."""
_LONGEST_WHOLE_MATCH = 1 << 20
_QUOTED = 200
_POLL = 0.05
_CHUNK = 64 << 10
_LARGEST_PIPE = 1 << 20


def command_env(
    shell: Mapping[str, str], entry: Entry, device: Device | None, scratch: Path
) -> dict[str, str]:
    return {
        **shell,
        **(visible_only(device, shell) if device else {}),
        **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(scratch)),
        "PWD": str(entry.file.absolute().parent),
        **entry.env,
    }


class Output:
    """`matches` maps each pattern that has matched to the line where it first did.

    `_window` is the text yet to be searched from `_start` on. What lies before that is there so
    that `^` and look-behinds see what really precedes. `whole` is for CTest's patterns, which span lines.
    """

    def __init__(self, patterns: Iterable[str] = (), *, whole: bool = False) -> None:
        self._longest = _LONGEST_WHOLE_MATCH if whole else LONGEST_MATCH
        self.matches: dict[str, str] = {}
        self._patterns = [re.compile(pattern, re.MULTILINE) for pattern in patterns]
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), True)
        self._window, self._start = "", 0
        self._head, self._tail, self._size = b"", b"", 0

    def feed(self, data: bytes) -> None:
        room = KEPT - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-KEPT:]
        self._size += len(data)
        if len(self.matches) < len(self._patterns):
            self._window += self._decoder.decode(data)
        if len(self._window) >= 4 * self._longest:
            # A match that starts near the end may look different once the rest has arrived.
            settled = len(self._window) - self._longest
            self._search(settled)
            self._window, self._start = self._window[settled - _QUOTED :], _QUOTED

    def finish(self) -> None:
        self._window += self._decoder.decode(b"", final=True)
        self._search(len(self._window) + 1)

    @property
    def text(self) -> str:
        missing = self._size - len(self._head) - len(self._tail)
        gap = b"\n[... %d bytes left out ...]\n" % missing if missing else b""
        return (self._head + gap + self._tail).decode(errors="replace").rstrip()

    def _search(self, settled: int) -> None:
        for pattern in self._patterns:
            match = None if pattern.pattern in self.matches else pattern.search(self._window, self._start)
            if match and match.start() < settled:
                before = self._window[max(match.start() - _QUOTED, 0) : match.start()].rpartition("\n")[2]
                after = self._window[match.start() : match.start() + _QUOTED].lstrip("\n").partition("\n")[0]
                self.matches[pattern.pattern] = before + after


class Lines:
    """Passes output on a line at a time, with its end. A very long one goes in pieces."""

    def __init__(self, reader: Callable[[bytes], None]) -> None:
        self._reader, self._unfinished = reader, b""

    def feed(self, data: bytes) -> None:
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        for line in lines:
            self._reader(line + b"\n")
        if len(self._unfinished) > _CHUNK:
            self.finish()

    def finish(self) -> None:
        self._reader(self._unfinished)
        self._unfinished = b""


Sink = Callable[[bytes], float | None]
"""Gets what a program prints. It may return the seconds that the program has from then on."""

# Its input ends without a second line only if the worker dies, even by SIGKILL.
_UNDERTAKER = 'read group; read finished && exit; [ "$group" ] && kill -s KILL -- "-$group"; rm -rf -- "$0"'


def run_program(
    words: Sequence[str],
    *,
    folder: Path,
    env: Mapping[str, str],
    scratch: Path,
    timeout: float,
    sink: Sink,
) -> int | None:
    """The exit status, negative for a signal, or None at the timeout. OSError if the program cannot start.

    `scratch` is the caller's to remove, unless the caller is killed.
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


def _follow(process: "subprocess.Popen[bytes]", pipe: int, deadline: float, sink: Sink) -> int | None:
    """Until the program ends, not its output: a process that it leaves behind may hold the pipe open."""
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while process.poll() is None and time.monotonic() < deadline:
            if not selector.select(_POLL):
                continue
            if data := os.read(pipe, _CHUNK):
                if (seconds := sink(data)) is not None:
                    deadline = time.monotonic() + seconds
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


def _drain(pipe: int, sink: Sink) -> None:
    """Only what is in the pipe already, since a daemon that has left the group may print for ever."""
    os.set_blocking(pipe, False)
    with suppress(BlockingIOError):
        sink(os.read(pipe, _LARGEST_PIPE))
