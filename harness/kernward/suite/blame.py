"""Turning an exception in a plugin's or a user's code into a finding."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kernward.model.findings import Code, Finding, FindingError

_HARNESS = str(Path(__file__).parent.parent)
_NO_DEBUGGER = (
    "this code runs in a child process, which has no terminal for a debugger. Use print(), whose output is "
    "shown with the case, or call the function from a Python test of your own"
)


@contextmanager
def blame(culprit: str) -> Iterator[None]:
    """`culprit` names the code that the block calls, as in `ImplicitGemm.plan`."""
    try:
        yield
    except FindingError:
        raise
    except (Exception, SystemExit) as error:
        debugged = type(error).__module__ == "bdb"  # pdb quits at the end of its input.
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith((f"{_HARNESS}/", "<"))
            and Path(frame.filename).name not in ("contextlib.py", "bdb.py", "pdb.py")
        ]
        summary = traceback.format_exception_only(error)[-1].strip().removeprefix("kernward.model.errors.")
        summary = summary.removeprefix("KernwardError: ")
        summary = "it reached a breakpoint" if debugged else summary
        raise FindingError(
            Finding(
                code=Code.SOLVER_ERROR,
                message=f"{culprit} failed: {summary}",
                subject=culprit,
                hint=_NO_DEBUGGER if debugged else "",
                place=f"{frames[-1].filename}:{frames[-1].lineno}" if frames else "",
                output="".join(traceback.format_list(frames)).rstrip(),
            )
        ) from error
