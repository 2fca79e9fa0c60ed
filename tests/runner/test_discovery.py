from dataclasses import replace

import pytest

from kernward import KernwardError, Requires
from kernward.model.devices import Device
from kernward.runner.discovery import discover, select

CPU = Device(name="EPYC", type="cpu", vendor="pocl", arch="x86_64", platform="PoCL", driver="3.1", index=2)
GPU = Device(name="RTX 4090", type="gpu", vendor="nvidia", arch="sm_89", platform="CUDA", driver="580")
MACHINE = [GPU, replace(GPU, index=1), CPU]


@pytest.mark.parametrize(
    ("specs", "indices"),
    [([], [0, 1]), (["CPU"], [2]), (["all"], [0, 1, 2]), (["1", "epyc"], [1, 2]), (["4090"], [0, 1])],
)
def test_specs(specs, indices):
    assert [device.index for device in select(MACHINE, specs)] == indices


def test_without_a_gpu_the_default_is_one_cpu():
    assert select([CPU, replace(CPU, driver="3.0")]) == [CPU]


@pytest.mark.parametrize(
    ("second", "specs", "each_device", "count"),
    [
        ({"driver": "3.0"}, ["CPU"], False, 1),
        ({"driver": "3.0"}, ["cpu"], True, 2),
        ({"driver": "3.0"}, ["all"], False, 2),
        ({"driver": "3.0"}, ["cpu", "3"], False, 2),
        ({"driver": "2024", "vendor": "intel"}, ["cpu"], False, 2),
        ({"name": "basic"}, ["cpu"], False, 2),
    ],
)
def test_cpu_passes_over_a_second_pocl_alone(second, specs, each_device, count):
    both = [CPU, replace(CPU, index=3, **second)]
    assert select(both, specs, each_device) == both[:count]


@pytest.mark.parametrize("spec", ["gpu", "0", "radeon", ""])
def test_no_match_is_an_error_and_never_a_fallback(spec):
    with pytest.raises(KernwardError, match=r"no device matches .* This machine has 2: EPYC"):
        select([CPU], ["cpu", spec])


def test_each_real_device_is_listed_once_and_oclgrind_never():
    devices = discover()
    assert len({(device.model, device.slot) for device in devices}) == len(devices) > 0
    assert "oclgrind" not in {device.vendor for device in devices}


@pytest.mark.parametrize(
    ("wanted", "arch", "fits"),
    [
        ("sm_80+", "sm_100", True),
        ("sm_80+", "sm_75", False),
        ("gfx908+", "gfx90a", True),
        ("gfx908+", "sm_120", False),
        ("GFX9*", "gfx942", True),
        ("gfx908", "gfx1010", False),
    ],
)
def test_architectures(wanted, arch, fits):
    assert (Requires(arch=wanted).unmet_by(replace(GPU, arch=arch)) is None) == fits
