"""What runs first on a node, for as long as the controller is connected.

execnet sends this source, so it needs the standard library alone. The node's other processes are its
children: they inherit its environment and its folder, and they end with it.
"""

import fcntl
import os
import shutil
import signal
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

_PREFIX = "kernward-node-"
_ABANDONED_SECONDS = 600


def serve(channel: Any) -> None:
    env, pulse, period = channel.receive()
    threading.Thread(target=_beat, args=(pulse, period), daemon=True).start()
    with suppress(PermissionError):  # Under sshd it leads its session already.
        os.setpgid(0, 0)
    channel.send(list(os.environ))
    for name in channel.receive():
        del os.environ[name]
    os.environ.update(env)
    scratch = None
    try:
        for request in channel:
            try:
                scratch = scratch or _new_scratch()
                _obey(channel, scratch, *request)
            except OSError as error:
                channel.send(("error", str(error)))
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(0, signal.SIGTERM)
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)


def _obey(channel: Any, scratch: Path, verb: str, original: str, *details: Any) -> None:
    """The scratch folder stands for the controller's root, so that relative paths lead where they did."""
    path = scratch / original.lstrip("/")
    (path if verb in ("folder", "enter") else path.parent).mkdir(parents=True, exist_ok=True)
    if verb == "append":
        with path.open("ab") as file:
            file.write(details[0])
    elif verb == "mode":
        path.touch()
        path.chmod(details[0])
    elif verb == "link":
        path.symlink_to(scratch / details[0].lstrip("/"))
    elif verb == "enter":
        os.chdir(path)
        channel.send(("scratch", str(scratch)))


def _new_scratch() -> Path:
    """It stays locked while this process lives. An unlocked one is left from a node that was killed."""
    scratch = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    with suppress(OSError):
        fcntl.flock(os.open(scratch, os.O_RDONLY), fcntl.LOCK_EX)
    for other in scratch.parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            _remove_if_abandoned(other)
    return scratch


def _remove_if_abandoned(folder: Path) -> None:
    status = folder.lstat()
    if status.st_uid != os.getuid() or time.time() - status.st_mtime < _ABANDONED_SECONDS:
        return
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)
    finally:
        os.close(descriptor)


def _beat(pulse: Any, period: float) -> None:
    with suppress(OSError):
        while True:
            pulse.send(True)
            time.sleep(period)


if __name__ == "__channelexec__":
    serve(globals()["channel"])
