"""A child process: it answers its supervisor's calls, and never outlives it."""

import faulthandler
import gc
import importlib
import os
import pickle
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from kernward.child.progress import ProgressWriter
from kernward.child.protocol import Greeting, Reply
from kernward.child.service import Call
from kernward.child.session import Session
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError


def main(descriptor: int, lifeline: int, progress_file: int, modules: Sequence[str]) -> None:
    faulthandler.enable(all_threads=False)
    # Or a compiler's subprocess would hold the socket open, and hide this process's death.
    os.set_inheritable(descriptor, False)
    threading.Thread(target=_die_with_supervisor, args=(lifeline,), daemon=True).start()
    _import_ahead(modules)
    supervisor, progress = socket.socket(fileno=descriptor), ProgressWriter(progress_file)
    incoming, session = supervisor.makefile("rb"), Session(None, progress.enter)
    while incoming.peek(1):
        try:
            request = pickle.load(incoming)
            if isinstance(request, Greeting):
                sys.path[:], session = request.path, Session(request.device, progress.enter)
                importlib.invalidate_caches()  # A folder on the path may be newer than this process.
                continue
            progress.begin()
            # A call is pickled twice, so that one which cannot be loaded is still read to its end.
            reply = Reply(_answer(session, *pickle.loads(request)))
        except FindingError as error:
            reply = Reply(error=FindingError(error.finding))
        except KernwardError as error:
            reply = Reply(error=KernwardError(str(error)))
        except Exception:
            reply = Reply(error=RuntimeError(traceback.format_exc()))
        supervisor.sendall(pickle.dumps(reply))


def _import_ahead(modules: Sequence[str]) -> None:
    gc.disable()
    for module in modules:
        with suppress(Exception):  # The call that needs it reports that.
            importlib.import_module(module)
    gc.freeze()  # Modules live to the end, and a collection would walk them again and again.
    gc.enable()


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
    main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
