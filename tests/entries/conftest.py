import textwrap

import pytest

from kernward import KernwardError
from kernward.suite.cases import collect


@pytest.fixture
def load(tmp_path, registry):
    """The entries of a file with this text, or these bytes."""

    def load(content):
        path = tmp_path / "entries.toml"
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return list({case.entry.name: case.entry for case in collect(path, registry)}.values())

    return load


@pytest.fixture
def refusal(load, tmp_path):
    """The message for a bad file, without the file's folder."""

    def refusal(content):
        with pytest.raises(KernwardError) as caught:
            load(content)
        return str(caught.value).replace(f"{tmp_path}/", "")

    return refusal
