"""The one connection to a node, through which its workers are started, and noticing when it freezes."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import execnet

from kernward.distributed import agent
from kernward.distributed.launcher import ONE_TASK, Launcher
from kernward.distributed.nodes import Node
from kernward.model.errors import KernwardError
from kernward.reports.text import visible
from kernward.runner.supervisor import describe_exit
from kernward.suite.settings import is_setting

BEAT_SECONDS = 1.0
_WATCH_STEP = 0.25
_CLOSING_SECONDS = 15
_OVER = "the run is over"
_GREETING = "kernward-node"
BROKEN = (OSError, EOFError, ValueError, AssertionError, execnet.RemoteError)
"""What execnet raises, in one place or another, when the other end has gone."""


@dataclass(eq=False)
class Heartbeat:
    limit: float
    on_silence: Callable[[str], None]
    """Called once, in the watchdog's thread, with the cause. It must not block."""
    silence: float = 0

    def beat(self) -> None:
        self.silence = 0


class Watchdog:
    """It counts its own steps and reads no clock, so a controller that was suspended blames no one."""

    def __init__(self) -> None:
        self._heartbeats: set[Heartbeat] = set()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="kernward-watchdog", daemon=True).start()

    def add(self, heartbeat: Heartbeat) -> None:
        self._heartbeats.add(heartbeat)

    def discard(self, heartbeat: Heartbeat) -> None:
        self._heartbeats.discard(heartbeat)

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_STEP):
            for heartbeat in self._heartbeats.copy():
                heartbeat.silence += _WATCH_STEP
                if heartbeat.silence > heartbeat.limit + BEAT_SECONDS:
                    self.discard(heartbeat)
                    heartbeat.on_silence(f"no answer for {heartbeat.limit:g} s")


class LinkLost(Exception):
    """The message is the cause."""


def last_line(error: object) -> str:
    return str(error).strip().rpartition("\n")[2]


def command_for(node: Node) -> list[str]:
    if node.launch:
        # Its shell reads the script from its input, since some launchers split their words again.
        return [*node.launch, "sh"]
    shell = ["sh", "-c", _script_for(node)]
    # ssh takes an option's first value, so nothing later can bring a prompt back.
    return ["ssh", "-T", "-C", "-o", "BatchMode=yes", *node.ssh, shlex.join(shell)] if node.ssh else shell


def _script_for(node: Node) -> str:
    """One line that starts the node's Python, after a greeting that ends whatever a login prints."""
    from kernward.distributed.internals import BOOTSTRAP_CODE

    if node.python:
        # Quoted, a leading tilde would not be expanded.
        words = ("~/" + shlex.quote(w[2:]) if w.startswith("~/") else shlex.quote(w) for w in node.python)
        python = " ".join(words)
    else:
        python = f'"$(command -v {shlex.quote(sys.executable)} || echo python3)"'
    start = f"echo; echo {_GREETING}; exec {python} -u -c {shlex.quote(BOOTSTRAP_CODE)}"
    return f"{ONE_TASK}; {start}" if node.launch else start


class Link:
    """execnet's own `ssh=` gateway gives no way to read ssh's complaint, or to end one that hangs.

    `scratch` is the node's stand-in for the controller's root folder, once files have been sent.
    `greeted` says that a shell has run on the node, and `opened` that the agent has.
    """

    def __init__(self, node: Node, watchdog: Watchdog, timeout: float) -> None:
        # It loads pytest, which `kernward devices` needs for nothing else.
        from kernward.distributed.internals import NodeGateways

        self.scratch = ""
        self.greeted = self.opened = False
        self._node, self._watchdog = node, watchdog
        self._heartbeat = Heartbeat(timeout, self.cut)
        self._cause = ""
        self._process: subprocess.Popen[bytes] | None = None
        self._launcher: Launcher | None = None
        self._closing = threading.Lock()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._group = NodeGateways()

    def open(self, env: Mapping[str, str]) -> None:
        """Of Kernward's settings, the node gets those in `env` and no others. It waits out a queue."""
        with self.guarded():
            process = self._start()
            if not self._launcher:
                self._watchdog.add(self._heartbeat)
            if f"{_GREETING}\n".encode() not in (process.stdout or ()):
                raise EOFError
            self.greeted = True
            if self._launcher:
                self._launcher.note_start()
                self._watchdog.add(self._heartbeat)
            gateway = self._group.connect(process, "agent")
            self._beats = gateway.newchannel()
            self._beats.setcallback(lambda _: self._heartbeat.beat())
            self._agent = gateway.remote_exec(agent)
            self._agent.send((dict(env), self._beats, BEAT_SECONDS))
            names, assigned = self._agent.receive()
            self._agent.send([name for name in names if is_setting(name)])
            self._group.outlive_others("agent")
        self.opened = True
        for name, value in assigned.items():
            if not set(filter(None, env.get(name, "").split(","))) <= set(value.split(",")):
                raise KernwardError(
                    f"its env sets {name}={env[name]}, and Slurm assigned it {value}; take that out of `env`"
                )

    def _start(self) -> subprocess.Popen[bytes]:
        with self._closing:
            if self._cause:
                raise EOFError
            # In a session of its own it has no terminal to prompt on, and Ctrl-C leaves it time to clean up.
            self._process = subprocess.Popen(
                command_for(self._node),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                start_new_session=True,
                env=Launcher.environment() if self._node.launch else None,
            )
            if self._node.launch:
                self._launcher = Launcher(self._process, _script_for(self._node))
            return self._process

    def spawn(self, id: str) -> execnet.Gateway:
        """A new Python process on the node."""
        return self._group.makegateway(f"popen//via=agent//id={id}//execmodel=main_thread_only")

    def deliver(self, requests: Iterable[tuple[Any, ...]]) -> None:
        """Have the agent fill the scratch folder. The last request is `enter`."""
        with self.guarded():
            for request in requests:
                self._agent.send(request)
            kind, text = self._agent.receive()
        if kind == "error":
            raise KernwardError(f"its scratch folder cannot be written: {text}")
        self.scratch = text

    @property
    def alive(self) -> bool:
        return not (self._cause or self._agent.isclosed() or self._group.has_failed("agent"))

    def cause(self, otherwise: str = "") -> str:
        """Why the connection has ended."""
        if not self._cause and self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            status, program = self._process.returncode, command_for(self._node)[0]
            ended = f"the connection ended ({program if self._node.remote else 'it'} {describe_exit(status)})"
            self._cause = self._cause or self.last_words() or (status is None and otherwise) or ended
        return self._cause or otherwise

    def last_words(self) -> str:
        """Of ssh or the launcher."""
        with suppress(ValueError, OSError):  # Another thread has closed the link.
            size = os.fstat(self._log.fileno()).st_size
            said = os.pread(self._log.fileno(), 1000, max(size - 1000, 0)).decode(errors="replace")
            return visible(" ".join(said.strip().splitlines()[-4 if self._node.launch else -2 :]))
        return ""

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except BROKEN as error:
            raise LinkLost(self.cause(last_line(error))) from None

    def close(self) -> None:
        """At the end of its input, the agent ends the workers and removes the scratch folder."""
        with self._closing:
            self._cause = self._cause or _OVER
            if self._process and self._process.stdin and not self._log.closed:
                for gateway in self._group:
                    if gateway.spec.via:
                        with suppress(*BROKEN):
                            self._group.tell_to_exit(gateway)
                with suppress(OSError):
                    self._process.stdin.close()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_CLOSING_SECONDS * self.greeted)
                self.cut(_OVER)
                self._process.wait()
            if self._launcher:
                self._launcher.close()
            self._watchdog.discard(self._heartbeat)
            self._log.close()

    def cut(self, cause: str) -> None:
        """Ending ssh or the launcher wakes everything that waits for the node."""
        self._cause = self._cause or cause
        if self._launcher:
            self._launcher.cancel()
        elif self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
