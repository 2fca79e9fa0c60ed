import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest

from kernward.child.service import Call
from kernward.model.settings import OWN_VARIABLES
from kernward.runner.supervisor import Child
from kernward.stores.database import Database, target_name
from kernward.stores.kernels import Compiled, KernelStore

SOURCE = """
typedef struct { int a; float b; } Pair;
#ifndef VALUE
#define VALUE 1
#endif
__kernel __attribute__((reqd_work_group_size(1, 1, 1))) void k(__global int *y) { *y = VALUE; }
__kernel void other(Pair pair, __local float *scratch) {}
"""


@pytest.fixture
def use(tmp_path, cpu, monkeypatch):
    """Use a kernel in a new process: its signatures, what it wrote, and the number of compiles."""
    monkeypatch.syspath_prepend(Path(__file__).parent)
    from kernel_probe import use_kernel

    def run(name="k.cl", launch=True, save=False, env=None, device=cpu):
        (tmp_path / name).write_text(SOURCE)
        with Child(device, env or {}) as child:
            return child.call(Call(use_kernel, tmp_path / name, launch, save))

    return run


def test_signatures_and_binaries_outlive_a_process(use, cpu, tmp_path):
    fresh, value, compiles = use(save=True)
    assert (fresh["other"].params[0].size, value, compiles) == (8, 1, 1)
    moved = {name: replace(one, file=tmp_path / "moved.cl") for name, one in fresh.items()}
    assert use("moved.cl") == (moved, 1, 0)
    assert use(env={"POCL_EXTRA_BUILD_FLAGS": "-DVALUE=5"})[1:] == (5, 1)

    store = Database(target_name(cpu), "kernels")
    store.put([replace(one, data=b"the driver refuses this") for one in store.everything()])
    assert use(launch=False) == (fresh, 0, 0)
    assert use()[1:] == (1, 1)
    assert use()[1:] == (1, 0)


def test_a_parameter_is_stored_with_the_keys_of_version_1(use, cpu):
    use(launch=False)
    (record,) = Database(target_name(cpu), "kernels").everything()
    keys = "name kind size type_name scalar lanes signless maybe_pointer fields space const restrict"
    assert record.body[0]["params"][0].keys() == {*keys.split(), "offset", "align", "padding"}


def test_another_driver_stores_its_binary_at_once_and_does_without_a_store(use, cpu, home):
    other = replace(cpu, vendor="other", platform="other")
    assert [use(device=other)[1:] for _ in range(2)] == [(1, 1), (1, 0)]
    (home / "stores").rename(home / "gone")
    (home / "stores").write_text("not a folder")
    assert use(device=other)[1:] == (1, 1)


@pytest.mark.parametrize(
    ("env", "shared"),
    [
        ({"AMD_OCL_BUILD_OPTIONS_APPEND": "-O0"}, False),
        ({"ANYTHING": "1", OWN_VARIABLES: "OTHER=ANYTHING"}, False),
        ({"ANYTHING": "1", "POCL_CACHE_DIR": "elsewhere"}, True),
    ],
)
def test_variables_that_may_reach_the_compiler_keep_programs_apart(monkeypatch, env, shared):
    KernelStore("t", "compiler").put("digest", Compiled({}, b"binary"))
    assert KernelStore("t", "another").get("digest", Path()) is None
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    assert (KernelStore("t", "compiler").get("digest", Path()) is not None) is shared


def test_nothing_is_stored_where_a_variable_brings_in_headers(monkeypatch):
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-O1 -include extra.h")
    store = KernelStore("t", "compiler")
    store.put("digest", Compiled({}, b"binary"))
    assert store.get("digest", Path()) is None


def test_a_build_waits_for_the_same_one_until_its_process_dies():
    holding = (
        "from kernward.stores.kernels import KernelStore\n"
        "with KernelStore('t', 'compiler').turn('digest', None): print(flush=True); input()"
    )
    store, waits = KernelStore("t", "compiler"), []
    with subprocess.Popen(
        [sys.executable, "-c", holding], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline()

        def waiting():
            waits.append(holder.kill())
            return nullcontext()

        with store.turn("another", waiting):
            assert not waits
        with store.turn("digest", waiting):
            assert len(waits) == 1
