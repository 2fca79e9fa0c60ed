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


def test_a_half_output_that_is_cut_off_fails_in_a_sweep_and_not_in_a_plain_entry(run_entries):
    source = """
        float stored(float x) {
            ushort bits;
            vstore_half(x, 0, (half*)&bits);
            return vload_half(0, (half*)&bits);
        }
        __kernel void third(__global half* y, __global const float* x, int how) {
            int i = get_global_id(0);
            if (how == 0) vstore_half(x[i] / 3, i, y);
            if (how == 1) vstore_half(stored(x[i]) * stored(1.0f / 3), i, y);
            if (how == 2) vstore_half_rtz(x[i] / 3, i, y);
        }
    """
    entries = """
        [defaults]
        stress = false
        [defaults.kernel]
        source = "k.cl"
        name = "third"
        global = [256]
        reference = "refs.py:third"
        [[entry]]
        name = "swept"
        sweep = { how = [0, 1, 2] }
        kernel.args = [BUFFERS, { value = "how" }]
        [[entry]]
        name = "plain"
        kernel.args = [BUFFERS, { value = 2 }]
    """.replace("BUFFERS", '{ access = "out", size = 256 }, { access = "in", size = 256 }')
    results = run_entries(entries, {"k.cl": source, "refs.py": "def third(x, how): return x / 3"})
    failed = {name: one.primary.message for name, one in results.items() if one.outcome != "passed"}
    assert {"swept[how2]", "swept[how2-large]"} <= set(failed)
    assert all("how2" in name and "cut off toward zero" in message for name, message in failed.items())
