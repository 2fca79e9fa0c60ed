import pytest

from kernward.execute.runner import Step


def steps(config: pytest.Config) -> tuple[Step, ...]:
    return ()
