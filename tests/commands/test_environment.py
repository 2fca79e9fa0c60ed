import pytest

from kernward.model.devices import Device
from kernward.runner.visibility import visible_only

CUDA, ROCR = "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"


@pytest.mark.parametrize(
    ("type", "vendor", "shell", "cuda", "rocr"),
    [
        ("gpu", "nvidia", {}, "1", ""),
        ("gpu", "nvidia", {CUDA: "5, 3"}, "3", ""),
        ("gpu", "nvidia", {CUDA: "GPU-aa,GPU-bb"}, "GPU-bb", ""),
        ("gpu", "amd", {}, "", "1"),
        ("gpu", "amd", {ROCR: "4,6"}, "", "6"),
        ("gpu", "amd", {ROCR: "4,6,7", "GPU_DEVICE_ORDINAL": "0,2"}, "", "7"),
        ("cpu", "pocl", {CUDA: "0,1", ROCR: "0,1"}, "", ""),
    ],
)
def test_only_the_workers_gpu_is_visible(type, vendor, shell, cuda, rocr):
    device = Device(name="", type=type, vendor=vendor, arch="", platform="", driver="", ordinal=1)
    env = shell | visible_only(device, shell)
    assert (env[CUDA], env[ROCR]) == (cuda, rocr)
    assert env.get("GPU_DEVICE_ORDINAL", "0") == "0"
