"""The outlines that a child gave before, kept so that a find-db hit needs no child.

A fingerprint holds anywhere, but takes planning and reading every kernel. A recalled outline holds only on
this machine, for the same question in the same environment, and until a file behind it is touched.
"""

import hashlib
import os
from collections.abc import Mapping, Sequence

from kernward.entries.settings import is_setting
from kernward.model.stamps import Stamp, stamp_of
from kernward.search.protocol import Outline
from kernward.stores.database import Database, Record

_MAX_BYTES = 64 << 20
_MAX_FILES = 1000
"""Past this, looking at them all is no quicker than asking a child."""
_VOLATILE = ("_", "OLDPWD", "SHLVL", "PYTEST_CURRENT_TEST")


def environment() -> str:
    """What a child that started now would inherit. Settings reach it as data."""
    return repr(
        sorted(pair for pair in os.environ.items() if not (pair[0] in _VOLATILE or is_setting(pair[0])))
    )


class Recall:
    """`question` is the repr of all that the outlines depend on, files aside."""

    def __init__(self, target: str) -> None:
        self._database = Database(target, "plans", limit=_MAX_BYTES)

    def get(self, question: str) -> list[Outline] | None:
        for record in self._database.get(_key(question)):
            if _untouched({path: stamp and Stamp(*stamp) for path, stamp in record.body["files"].items()}):
                return [Outline(**fields) for fields in record.body["outlines"]]
        return None

    def put(self, question: str, outlines: Sequence[Outline]) -> None:
        """Faults are never kept: each Find meets them anew."""
        files = {path: stamp for outline in outlines for path, stamp in outline.files.items()}
        sound = all(outline.fingerprint and not outline.findings for outline in outlines)
        if sound and len(files) <= _MAX_FILES and _untouched(files):
            kept = [
                {"fingerprint": one.fingerprint, "workspace_bytes": one.workspace_bytes, "steps": one.steps}
                for one in outlines
            ]
            self._database.put([Record(_key(question), "", {"files": files, "outlines": kept})])


def _key(question: str) -> str:
    return hashlib.sha256(question.encode(errors="replace")).hexdigest()


def _untouched(files: Mapping[str, Stamp | None]) -> bool:
    return all(stamp_of(path) == stamp for path, stamp in files.items())
