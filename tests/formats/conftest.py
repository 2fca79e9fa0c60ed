import functools
import importlib
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from kernward.formats.files import read_modules

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture(scope="session")
def samples():
    return SAMPLES


@pytest.fixture(scope="session")
def scale():
    return (SAMPLES / "scale.s").read_text()


@pytest.fixture(scope="session")
def compiled(tmp_path_factory, llvm):
    """What clang makes of every_kind.cl."""

    @functools.cache
    def build(name, *flags, cpu="gfx900"):
        output = tmp_path_factory.mktemp("compiled") / name
        amdgpu = ["amdgcn-amd-amdhsa", f"-mcpu={cpu}", "-nogpulib"]
        target = ["nvptx64-nvidia-nvcl", f"-march={cpu}"] if cpu.startswith("sm_") else amdgpu
        source = SAMPLES / "every_kind.cl"
        subprocess.run(
            ["clang", "-target", *target, "-cl-kernel-arg-info", *flags, source, "-o", output], check=True
        )
        return output

    return build


@pytest.fixture(scope="session")
def bundled():
    """An offload bundle of members by target, after the host's empty one."""

    def build(members):
        members = {"host-x86_64-unknown-linux": b"", **members}
        header = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(members))
        offset = 4096
        for target, data in members.items():
            header += struct.pack("<QQQ", offset, len(data), len(target)) + target.encode()
            offset += len(data)
        return header.ljust(4096, b"\0") + b"".join(members.values())

    return build


@pytest.fixture(scope="session")
def zstd_bundle():
    """A plain bundle as recent clang compresses it."""
    zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")

    def build(plain):
        packed = zstd.compress(plain)
        return b"CCOB" + struct.pack("<HHQQ8x", 3, 1, 32 + len(packed), len(plain)) + packed

    return build


@pytest.fixture(scope="session")
def nvidia(tool, tmp_path_factory):
    """A folder of what NVIDIA's tools make of blur.cu. Each fat binary is named for its compression."""
    folder = tmp_path_factory.mktemp("nvidia")

    def run(name, *words):
        subprocess.run([tool(name), *words], cwd=folder, check=True)

    run(
        "nvcc",
        "-c",
        "-gencode=arch=compute_80,code=[sm_80,compute_80]",
        "--keep",
        SAMPLES / "blur.cu",
        "-o",
        "host.o",
    )
    run("ar", "rc", "host.a", "host.o")
    images = ["--image3=kind=ptx,sm=80,file=blur.ptx"]
    for arch in ("80", "90a", "100f"):
        run("ptxas", f"-arch=sm_{arch}", "blur.ptx", "-o", f"sm_{arch}.cubin")
        images.append(f"--image3=kind=elf,sm={arch},file=sm_{arch}.cubin")
    for mode in ("none", "speed", "size"):
        packing = ["--compress=false"] if mode == "none" else ["--compress-all", f"--compress-mode={mode}"]
        run("fatbinary", f"--create={mode}.fatbin", "-64", *packing, *images)
    return folder


@pytest.fixture
def write(tmp_path):
    def save(content, name="kernel.s"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(write):
    """The kernels of a file with this content."""

    def kernels(content, *options, name="kernel.s"):
        return [kernel for module in read_modules(write(content, name), options) for kernel in module.kernels]

    return kernels


@pytest.fixture
def no_toolchain(tmp_path, monkeypatch):
    """An empty folder that is all of PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "rocm"))
    return folder
