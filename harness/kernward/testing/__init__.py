"""The conformance kit: one line in a test file that tries a solver on what solvers usually get wrong.

    test_conformance = conformance("MyConv", tiles=[64])

The names in `__all__` are public. The submodules are internal.
"""

from kernward.testing.suite import conformance

__all__ = ["conformance"]
