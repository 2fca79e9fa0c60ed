"""A worker's reports in the form that travels to the controller."""

import io
import pickle
from collections.abc import Generator
from typing import Any

import pytest


def packed(events: object) -> bytes:
    pickled = io.BytesIO()
    _PlainPickler(pickled).dump(events)
    return pickled.getvalue()


class _PlainPickler(pickle.Pickler):
    """execnet's serializer is pure Python, and takes longer over three reports than a small case runs."""

    def reducer_override(self, value: object) -> Any:
        """What is not plain data, as in a test's properties, goes as text: its class may be only here."""
        return NotImplemented if value is str else (str, (str(value),))


class HomePaths:
    """On a node, takes the scratch folder out of every report. What is left is the controller's path."""

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch

    @pytest.hookimpl(wrapper=True)
    def pytest_report_to_serializable(self) -> Generator[None, object, object]:
        return self._rewritten((yield))

    def _rewritten(self, value: Any) -> Any:
        if type(value) is str:
            return value.replace(self._scratch, "")
        if type(value) in (list, tuple):
            return type(value)(map(self._rewritten, value))
        if type(value) is dict:
            return {key: self._rewritten(item) for key, item in value.items()}
        return value
