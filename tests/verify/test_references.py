"""Calling a kernel entry's reference."""

import os
import py_compile

import pytest

from kernward.child.verify.references import call_reference
from kernward.suite.cases import collect

ENTRY = """
[[entry]]
name = "constant"
[entry.kernel]
source = "k.cl"
name = "k"
global = [1]
reference = "refs.py:want"
args = [{ name = "y", type = "int*", access = "out", size = 1 }]
"""


@pytest.mark.parametrize("module", ["constants", "package.constants"])
def test_an_imported_module_is_read_again_though_its_size_and_time_are_the_same(project, registry, module):
    project.write("k.cl", "")
    project.write("refs.py", f"from {module} import ANSWER\ndef want(): return ANSWER")
    (case,) = collect(project.write("entries.toml", ENTRY), registry)
    spec = case.entry.kernel
    for answer in (1, 2):
        file = project.write(f"{module.replace('.', '/')}.py", f"ANSWER = {answer}")
        os.utime(file, (10**9, 10**9))
        if answer == 1:
            py_compile.compile(file, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
        assert call_reference(*spec.reference, spec, {}) == {"y": answer}
