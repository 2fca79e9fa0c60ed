"""A child process: it answers its supervisor's calls, and never outlives it."""

import faulthandler
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from multiprocessing.connection import Connection

from kernward.child.protocol import Greeting, Reply
from kernward.child.service import Call
from kernward.child.session import Session
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError


def main(socket: int, lifeline: int) -> None:
    faulthandler.enable(all_threads=False)
    # Or a compiler's subprocess would hold the socket open, and hide this process's death.
    os.set_inheritable(socket, False)
    threading.Thread(target=_die_with_supervisor, args=(lifeline,), daemon=True).start()
    connection = Connection(socket)
    greeting: Greeting = connection.recv()
    sys.path[:] = greeting.path
    session = Session(greeting.device, connection.send)
    while True:
        try:
            request = connection.recv()  # None asks only for a sign of life.
            reply = request and Reply(_answer(session, *request))
        except EOFError:
            return
        except FindingError as error:
            reply = Reply(error=FindingError(error.finding))
        except KernwardError as error:
            reply = Reply(error=KernwardError(str(error)))
        except Exception:
            reply = Reply(error=RuntimeError(traceback.format_exc()))
        connection.send(reply)


def _answer(session: Session, call: Call[object], env: Mapping[str, str]) -> object:
    with _environment(env):
        return call(session)


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    former = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in former.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _die_with_supervisor(lifeline: int) -> None:
    """Nothing is ever written to the pipe: the read returns when its other end closes, even by SIGKILL."""
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
