import struct
import subprocess
import zlib

import pytest

from kernward.formats import assembler
from kernward.formats.errors import NoKernels, PastLimit, ReadError
from kernward.formats.files import loadable, read_bytes, read_modules
from kernward.formats.lint import lint
from kernward.model.signatures import Kind

HIP = "hipv4-amdgcn-amd-amdhsa--"
ABI_VERSION, MACHINE, GENERIC_VERSION = 8, 48, 51
EXPECTED = [
    ("y", Kind.BUFFER, "float", 0, 8, False),
    ("x", Kind.BUFFER, "float", 8, 8, True),
    ("table", Kind.BUFFER, "int", 16, 8, True),
    ("scratch", Kind.LOCAL, "float", 24, 4, False),
    ("n", Kind.SCALAR, "int", 28, 4, False),
    ("a", Kind.SCALAR, "float", 32, 4, False),
    ("v", Kind.SCALAR, "float", 48, 16, False),
    ("pair", Kind.BYTES, None, 64, 8, False),
    ("on", Kind.SCALAR, "uchar", 72, 1, False),
    ("big", Kind.SCALAR, "ulong", 80, 8, False),
]


def check(modules, arch="gfx900"):
    (module,) = modules
    kernel, bare = module.kernels
    assert [(p.name, p.kind, p.scalar, p.offset, p.size, p.const) for p in kernel.params] == EXPECTED
    assert (module.arch, kernel.arch, kernel.required_local, kernel.local_memory) == (
        arch,
        arch,
        (64, 1, 1),
        64,
    )
    assert (kernel.params[0].restrict, kernel.params[6].lanes, bare.params) == (True, 4, ())
    assert lint(kernel) == lint(bare) == ()
    return kernel


def compress(data, version, size=None, method=0):
    packed = zlib.compress(data)
    size = len(data) if size is None else size
    layout, sizes = {
        1: ("I", [size]),
        2: ("II", [24 + len(packed), size]),
        3: ("QQ", [32 + len(packed), size]),
    }[version]
    return b"CCOB" + struct.pack(f"<HH{layout}8x", version, method, *sizes) + packed


@pytest.fixture
def objects(compiled):
    return {cpu: compiled("k.co", cpu=cpu).read_bytes() for cpu in ("gfx900", "gfx90a")}


@pytest.mark.parametrize("version", [2, 3, 4])
@pytest.mark.parametrize(("name", "stage"), [("k.s", "-S"), ("k.o", "-c")])
def test_clangs_output(compiled, version, name, stage):
    path = compiled(name, stage, "-O0", f"-mcode-object-version={version}")
    kernel = check(read_modules(path))
    assert (kernel.defined, kernel.hidden[0].name) == (True, "hidden_global_offset_x")
    linked = loadable(path, "gfx900")
    assert linked[16] == 3
    check(read_bytes(linked, path))


def test_versions_5_and_6(samples, tmp_path):
    path = tmp_path / "k.o"
    flags = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx900", "-nogpulib", "-cl-kernel-arg-info", "-O0", "-c"]
    arguments = [*flags, "-mcode-object-version=5", samples / "every_kind.cl", "-o", path]
    if all(subprocess.run([clang, *arguments]).returncode for clang in assembler.find("clang")):
        pytest.skip("version 5 needs clang 15")
    assert check(read_modules(path)).hidden[0].name == "hidden_block_count_x"
    # Version 6 has the same metadata. Its header has another ABI version, and may name a generic processor.
    data = bytearray(path.read_bytes())
    data[ABI_VERSION], data[MACHINE], data[GENERIC_VERSION] = 4, 0x51, 1
    check(read_bytes(bytes(data), path), "gfx9-generic")


@pytest.mark.parametrize("cpu", ["gfx803", "gfx906", "gfx908", "gfx90c", "gfx1010", "gfx1030"])
def test_the_processor_comes_from_the_header(compiled, cpu):
    check(read_modules(compiled("k.o", "-c", "-mcode-object-version=3", cpu=cpu)), cpu)


def test_without_section_headers(objects, write):
    data = bytearray(objects["gfx900"])
    data[40:48], data[60:64] = bytes(8), bytes(4)
    assert check(read_modules(write(data, "k.co"))).defined is None


@pytest.mark.usefixtures("llvm")
def test_a_name_with_no_symbol(write, scale):
    path = write(scale.replace("scale.kd", "scales.kd"))
    assert read_bytes(loadable(path, ""), path)[0].kernels[0].defined is False


@pytest.mark.parametrize("version", [None, 1, 2, 3])
def test_bundles(objects, bundled, write, version):
    data = bundled({HIP + cpu: each for cpu, each in objects.items()})
    path = write(compress(data, version) if version else data, "k.hsaco")
    modules = read_modules(path)
    check(modules[:1])
    check(modules[1:], "gfx90a")
    assert loadable(path, "gfx90a:xnack-") == objects["gfx90a"]
    with pytest.raises(ReadError, match="no code for gfx1010, only for gfx900, gfx90a"):
        loadable(path, "gfx1010")


def test_features_choose_the_member(compiled, bundled, write):
    members = {cpu: compiled("k.co", cpu=cpu).read_bytes() for cpu in ("gfx90a:xnack+", "gfx90a:xnack-")}
    path = write(bundled({HIP + cpu: data for cpu, data in members.items()}), "k.co")
    check(read_modules(path), "gfx90a")
    assert loadable(path, "gfx90a:sramecc+:xnack-") == members["gfx90a:xnack-"]


@pytest.mark.usefixtures("llvm")
def test_a_hip_library_of_two_translation_units(write, bundled, tmp_path):
    source = """
    #define __global__ __attribute__((global))
    struct dim3 { unsigned x, y, z; };
    extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
    __global__ void NAME(float *y, int n) { y[n] = 1; }
    """
    for name in ("one", "two"):
        unit = write(source.replace("NAME", name), f"{name}.hip")
        clang = [
            "clang",
            "-nogpulib",
            "-nogpuinc",
            "-fhip-new-launch-api",
            "--offload-arch=gfx908",
            "-O1",
            "-c",
            unit,
        ]
        subprocess.run(
            [*clang, "--cuda-device-only", "--no-gpu-bundle-output", "-o", "k.co"], cwd=tmp_path, check=True
        )
        write(bundled({HIP + "gfx908": (tmp_path / "k.co").read_bytes()}), "k.hipfb")
        embed = ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", "k.hipfb"]
        subprocess.run([*clang, "--cuda-host-only", "-fPIC", *embed], cwd=tmp_path, check=True)
    subprocess.run(["ld.lld", "-shared", "one.o", "two.o", "-o", "lib.so"], cwd=tmp_path, check=True)
    (module,) = read_modules(tmp_path / "lib.so")
    assert (module.arch, [kernel.name for kernel in module.kernels]) == ("gfx908", ["_Z3onePfi", "_Z3twoPfi"])
    assert [(p.kind, p.size) for p in module.kernels[0].params] == [(Kind.BUFFER, 8), (Kind.SCALAR, 4)]
    second = loadable(tmp_path / "lib.so", "gfx908", kernel="_Z3twoPfi")
    assert read_bytes(second, tmp_path)[0].kernels[0].name == "_Z3twoPfi"


@pytest.mark.usefixtures("llvm")
def test_a_host_object_has_no_kernels(write, tmp_path):
    subprocess.run(["clang", "-c", write("int x;", "host.c")], cwd=tmp_path, check=True)
    with pytest.raises(NoKernels, match=r"no \.hip_fatbin"):
        read_modules(tmp_path / "host.o")


def test_every_truncation_is_an_error(objects, bundled, tmp_path):
    plain = bundled({HIP + "gfx900": objects["gfx900"]})
    for data in (objects["gfx900"], plain, compress(plain, 3)):
        for length in range(0, len(data), 37):
            with pytest.raises(ReadError):
                read_bytes(data[:length], tmp_path)


def test_bundles_that_cannot_be_read(bundled, tmp_path):
    with pytest.raises(ReadError, match=r"member hip.*gfx908: LLVM bitcode"):
        read_bytes(bundled({HIP + "gfx908": b"BC\xc0\xde"}), tmp_path)
    with pytest.raises(ReadError, match=r"zstd|damaged"):
        read_bytes(compress(b"x", 2, method=1), tmp_path)
    with pytest.raises(PastLimit, match="1024 MiB"):
        read_bytes(compress(b"x", 3, size=1 << 40), tmp_path)
    with pytest.raises(ReadError, match="should hold 10 bytes"):
        read_bytes(compress(bytes(1 << 20), 3, size=10), tmp_path)
