from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def files():
    """The kernels and references that these entries name."""
    return {name: (Path(__file__).parent / name).read_text() for name in ("kernels.cl", "refs.py")}
