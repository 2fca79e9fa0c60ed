"""Kernward on devices that answer as ROCm's do."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from kernward.distributed.slots import worker_devices
from kernward.model.devices import Device, Limits, target_for
from kernward.model.errors import KernwardError
from kernward.model.findings import Code
from kernward.model.results import Outcome
from kernward.reports.results_file import read_results
from kernward.runner.discovery import _add, discover
from kernward.runner.runner import Runner
from kernward.runner.timing import Baseline
from kernward.runner.visibility import allotted, visible_only

CUDA, HIP, ROCR = (f"{runtime}_VISIBLE_DEVICES" for runtime in ("CUDA", "HIP", "ROCR"))
NAME, DRIVER = "gfx90a:sramecc+:xnack-", "3625.0 (HSA1.1,LC)"
FOUR = {"POCL_DEVICES": "pthread pthread pthread pthread"}
FILES = {
    "k.cl": """
        kernel void plain(global int* y) { y[get_global_id(0)] = 1; }
        kernel __attribute__((reqd_work_group_size(512, 1, 1))) void sized(global int* y) { plain(y); }
    """,
    "bounded.cl": """
        #ifdef __AMDGCN__
        __attribute__((amdgpu_flat_work_group_size(1, 512)))
        #endif
        kernel void bounded(global int* y) { y[get_global_id(0)] = 1; }
    """,
}


def entry(kernel, group, more=""):
    return f"""
        [[entry]]
        name = "{kernel}-{group}"
        {more}
        [entry.kernel]
        source = "{"bounded" if kernel == "bounded" else "k"}.cl"
        name = "{kernel}"
        global = [512]
        local = [{group}]
        args = [{{ name = "y", type = "int*", access = "out", size = 512 }}]
    """


def verdicts(results):
    return {name: one.primary.code if one.primary else one.outcome for name, one in results.items()}


@pytest.fixture(scope="module")
def rocm(tool, system_library, tmp_path_factory):
    """The environment in which they do."""
    system_library("libOpenCL.so")
    library = tmp_path_factory.mktemp("rocm") / "rocm.so"
    source = Path(__file__).with_name("rocm.c")
    subprocess.run([tool("gcc"), "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    return {"LD_PRELOAD": str(library)}


@pytest.fixture
def cards(rocm, monkeypatch):
    def listed(**more):
        for name, value in (rocm | more).items():
            monkeypatch.setenv(name, value)
        return [device for device in discover() if device.vendor == "amd"]

    return listed


def test_a_group_is_bound_by_the_kernels_own_maximum(cards, registry, run_entries):
    (card,) = cards()
    assert (card.limits.work_group, target_for(card, card.limits).work_group) == (1024, 256)
    with Runner([card], registry) as runner:
        results = run_entries(entry("sized", 512) + entry("plain", 512) + entry("plain", 256), FILES, runner)
    assert verdicts(results) == {
        "sized-512": Outcome.PASSED,
        "plain-512": Code.GEOMETRY,
        "plain-256": Outcome.PASSED,
    }
    assert "the kernel allows 256" in results["plain-512"].primary.message
    assert results["plain-256"].device == f"{NAME} [AMD Instinct MI210, 104 CUs]"


def test_amds_limits_know_what_clang_builds_for(run_entries):
    launches = [("sized", 512), ("bounded", 512), ("plain", 512), ("plain", 256)]
    results = run_entries("".join(entry(*one, 'limits = "gfx908"') for one in launches), FILES)
    assert list(verdicts(results).values()) == [Outcome.PASSED, Outcome.PASSED, Code.GEOMETRY, Outcome.PASSED]
    assert "reqd_work_group_size" in results["plain-512"].primary.hint
    assert target_for(None, Limits(work_group=1024, opencl_work_group=256)).work_group == 256


def test_a_driver_that_allows_groups_of_32_passes_the_self_test(cards, registry, run_entries):
    # Other compute units keep the stored signatures of the other tests apart.
    with Runner(cards(ROCM_KERNEL_GROUP="32", ROCM_UNITS="4"), registry) as runner:
        results = run_entries(entry("plain", 32) + entry("plain", 64), FILES, runner)
    assert verdicts(results) == {"plain-32": Outcome.PASSED, "plain-64": Code.GEOMETRY}


@pytest.mark.parametrize(
    ("more", "slots"),
    [
        ({}, "0000:02:00 0000:02:00#1 0000:02:00#2 0000:02:00#3"),
        ({"ROCM_UUID": "1"}, "0000:02:00 0001:02:00 0002:02:00 0003:02:00"),
        ({"ROCM_PARTITIONS": "1"}, "0000:02:00 0000:02:00.1 0000:02:00.2 0000:02:00.3"),
    ],
    ids=["untold domains", "domains", "partitions"],
)
def test_each_card_has_a_slot_and_workers_of_its_own(cards, more, slots):
    four = cards(**FOUR, **more)
    assert [card.slot for card in four] == slots.split()
    assert len(worker_devices(four, 64)) == 32
    two_drivers = [four[0], replace(four[0], driver="another")]
    assert len(worker_devices(two_drivers, 64)) == 8


def test_programs_are_sent_only_to_the_cards_that_are_ours(project, rocm):
    script = f"echo ${ROCR}/${HIP} >> seen"
    project.write("e.toml", f"[[entry]]\nname = 'program'\ncommand = ['sh', '-c', '{script}']")
    env = rocm | FOUR | {HIP: "2,3"}
    listed = json.loads(project.kernward("devices", "--json", env=env).out)["devices"]
    assert [one["ordinal"] for one in listed if one["vendor"] == "amd"] == [2, 3]
    assert project.pytest("e.toml", env=env).status == 0
    assert (project.root / "seen").read_text() == "2/0\n"


def card(ordinal, vendor="amd", **more):
    named = {"name": NAME, "arch": "gfx90a", "platform": "", "driver": DRIVER}
    board = "104 CUs" * (vendor == "amd")
    return Device(type="gpu", vendor=vendor, ordinal=ordinal, board=board, **named, **more)


@pytest.mark.parametrize(
    ("shell", "listed", "ours"),
    [
        ({}, 4, "0 1 2 3"),
        ({HIP: "2, 3", CUDA: "0"}, 4, "2 3"),
        ({CUDA: "1"}, 4, "1"),
        ({CUDA: ""}, 2, "0 1"),
        ({CUDA: "GPU-of-nvidia"}, 2, "0 1"),
        ({ROCR: "4,5,6", HIP: "1,2"}, 3, "5 6"),
        ({ROCR: "2,3", CUDA: "2,3", HIP: "2,3"}, 2, "2 3"),
        ({ROCR: "0,2", CUDA: "0,2"}, 2, "0 2"),
        ({"GPU_DEVICE_ORDINAL": "1,3", HIP: "3"}, 2, "3"),
    ],
)
def test_the_variables_of_users_and_schedulers(shell, listed, ours):
    kept = allotted([card(ordinal) for ordinal in range(listed)], shell)
    assert [visible_only(one, shell)[ROCR] for one in kept] == ours.split()


def test_hip_tells_the_domain_that_opencl_does_not():
    cards = [card(2, slot="0000:02:00#2"), card(3, slot="0000:02:00#3")]
    for ordinal, slot in enumerate(("0002:02:00", "0003:02:00", "0003:05:00")):
        _add(cards, card(ordinal, slot=slot, runtime="hip"))
    assert [(one.slot, one.ordinal, one.runtimes) for one in cards] == [
        ("0002:02:00", 2, ("opencl", "hip")),
        ("0003:02:00", 3, ("opencl", "hip")),
        ("0003:05:00", 2, ("hip",)),
    ]


def test_whose_variable_it_is():
    mixed = [card(0, "nvidia"), card(0), card(1)]
    assert allotted(mixed, {CUDA: "0"}) == mixed
    assert allotted(mixed, {HIP: "1"}) == [mixed[0], mixed[2]]
    assert visible_only(card(1, runtime="hip"), {HIP: "2,3"})[ROCR] == "3"
    with pytest.raises(KernwardError, match=f"set {ROCR} instead"):
        allotted(mixed, {HIP: "GPU-4b2c"})


def test_unlike_boards_of_one_name_stay_apart_and_old_results_match(project, rocm):
    project.write("k.cl", FILES["k.cl"])
    project.write("e.toml", entry("plain", 64, "timed = true"))
    boards = {"a": {}, "b": {"ROCM_BOARD": "AMD Instinct MI250X", "ROCM_UNITS": "110"}}
    for name, board in boards.items():
        done = project.pytest("e.toml", "--kw-shard=1/1", f"--kw-results={name}.json", env=rocm | board)
        assert done.status == 0
    assert project.kernward("merge", "a.json", "b.json", "-o", "both.json").status == 0
    both = read_results(project.root / "both.json")
    assert [one.device.partition("[")[2] for one in both.results] == [
        "AMD Instinct MI210, 104 CUs]",
        "AMD Instinct MI250X, 110 CUs]",
    ]
    project.write("old.json", (project.root / "a.json").read_text().replace(both.results[0].device, NAME))
    for old, new, count in (
        ("old", "both", "2 results"),
        ("a", "old", "1 result"),
        ("a", "both", "1 result"),
    ):
        assert f"compared {count};" in project.kernward("compare", f"{old}.json", f"{new}.json").out
    assert "nothing was compared" in project.kernward("compare", "a.json", "b.json").out
    for name, matches in (("old", True), ("b", False)):
        baseline = Baseline.of(read_results(project.root / f"{name}.json"), 10)
        assert bool(baseline.timing_of(both.results[0].id, card(0))) is matches
