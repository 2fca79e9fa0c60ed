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
_GRACE_SECONDS = 4
_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK")


def serve(channel: Any) -> None:
    env, heartbeat, period = channel.receive()
    threading.Thread(target=_beat, args=(heartbeat, period), daemon=True).start()
    with suppress(PermissionError):  # Under sshd it leads its session already.
        os.setpgid(0, 0)
    # Slurm names a job's GPUs in variables, and may do nothing else to keep it off the others.
    has_gpus = {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS"} & os.environ.keys()
    assigned = {name: os.environ[name] for name in _GPU_VARIABLES if has_gpus and name in os.environ}
    channel.send((list(os.environ), assigned))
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
        _end_workers()
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)


def _end_workers() -> None:
    """They get time to finish, and then to handle an interruption: either way they remove their own files."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for number in (signal.SIGINT, signal.SIGTERM):
        deadline = time.monotonic() + _GRACE_SECONDS
        with suppress(ChildProcessError):
            while time.monotonic() < deadline:
                if not os.waitpid(-1, os.WNOHANG)[0]:
                    time.sleep(0.02)
        os.killpg(0, number)


def _obey(channel: Any, scratch: Path, verb: str, original: str, *details: Any) -> None:
    """The scratch folder stands for the controller's root, so that relative paths lead where they did."""
    path = scratch / original.lstrip("/")
    (path if verb in ("folder", "enter") else path.parent).mkdir(parents=True, exist_ok=True)
    if verb == "append":
        with path.open("ab") as file:
            file.write(details[0])
    elif verb == "status":
        mode, changed = details
        path.touch()
        path.chmod(mode)
        os.utime(path, ns=(changed, changed))  # pytest's --nf sorts by it.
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


def _beat(heartbeat: Any, period: float) -> None:
    with suppress(OSError):
        while True:
            heartbeat.send(True)
            time.sleep(period)


if __name__ == "__channelexec__":
    serve(globals()["channel"])
