"""The process of a node's `launch`, such as srun, and making sure that its job ends with the run."""

import os
import shlex
import shutil
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress

ONE_TASK = '[ "${SLURM_STEP_NUM_TASKS:-1}" = 1 ] || { echo "srun needs --ntasks=1" >&2; exit 2; }'
"""Shell code. Several tasks would all answer on one stream."""
_GRACE_SECONDS = 15
# Its input ends when the controller dies. A line before that says that the job has started: it then ends by
# itself, since its own input has ended too, and gets time to tidy up.
_GUARD = f"""
wait_for_end() {{ for _ in $(seq {_GRACE_SECONDS}); do kill -s 0 "$0" || exit; sleep 1; done; }}
if read -r _; then read -r _; wait_for_end; fi
kill -s TERM -- "-$0"; wait_for_end; kill -s KILL -- "-$0"
"""


class Launcher:
    """Takes a process that leads its group. `_guard` ends it should the controller be killed.

    It is always sent SIGTERM first: only the launcher can take its job off the queue.
    """

    def __init__(self, process: subprocess.Popen[bytes], script: str) -> None:
        self._process = process
        self._guard = subprocess.Popen(
            ["sh", "-c", _GUARD, str(process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        _write_line(process, script)

    @staticmethod
    def environment() -> dict[str, str]:
        """Without unbuffered streams, srun holds the node's answers back."""
        return {"SLURM_JOB_NAME": "kernward", **os.environ, "SLURM_UNBUFFEREDIO": "1"}

    def note_start(self) -> None:
        _write_line(self._guard, "")

    def cancel(self) -> None:
        """It does not wait."""
        self._signal(signal.SIGTERM)
        timer = threading.Timer(_GRACE_SECONDS, self._signal, [signal.SIGKILL])
        timer.daemon = True
        timer.start()

    def close(self) -> None:
        """Once the process has ended."""
        self._guard.kill()
        self._guard.communicate()

    def _signal(self, number: int) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)


def _write_line(process: subprocess.Popen[bytes], line: str) -> None:
    assert process.stdin
    with suppress(OSError, ValueError):  # It has ended, and its output says why.
        os.write(process.stdin.fileno(), os.fsencode(f"{line}\n"))


def remedy(launch: Sequence[str], greeted: bool) -> str:
    """For a launch that gave no Python. `greeted` says that it did give a shell."""
    if greeted:
        return (
            "set the node's `python` to one that has Kernward, and leave `--pty` or `-t` out of its `launch`"
        )
    if not shutil.which(launch[0]):
        return f"install {launch[0]} on this machine, or give its path in the node's `launch`"
    trial = f"echo hostname | {shlex.join([*launch, 'sh'])}"
    return f"mend the node's `launch` until `{trial}` prints a name; kubectl and docker need -i for that"
