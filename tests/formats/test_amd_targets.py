"""Which processor and mode AMD code is assembled for, and which devices it then runs on."""

import shutil
import subprocess

import pytest

from kernward.formats import assembler
from kernward.formats.elf import Elf
from kernward.formats.errors import ReadError, ToolchainMissing
from kernward.formats.files import kernel_requires, loadable, read_bytes, read_modules
from kernward.formats.lint import lint
from kernward.model.devices import Device, Requires
from kernward.model.plans import Kernel

MACHINE = 48
WAVE64 = ("-mwavefrontsize64", "-mcumode")


@pytest.fixture
def anywhere(scale):
    """It names no processor, and its metadata has wavefronts of 64."""
    return scale.replace('.amdgcn_target "amdgcn-amd-amdhsa--gfx908"', "")


def descriptor(binary):
    parsed = Elf(memoryview(binary), None)
    data = bytes(parsed.at(parsed.symbols()["scale.kd"], 64))
    return data[:16] + data[24:]  # Without the code's offset, which linking fills in.


def flaws(modules):
    return [(one.message, one.warning) for module in modules for k in module.kernels for one in lint(k)]


def runs_on(path, *names):
    wanted = kernel_requires(Kernel(source=path, name=read_modules(path)[0].kernels[0].name))
    return [name for name in names if not wanted.unmet_by(device(name))]


def device(name):
    vendor = "amd" if name.startswith("gfx") else "nvidia"
    return Device(name=name, type="gpu", vendor=vendor, arch=name.partition(":")[0], platform="", driver="")


@pytest.mark.parametrize("tools", [("llvm-mc", "ld.lld"), ("clang", "ld.lld")])
def test_the_assembler_gets_its_options(llvm, write, anywhere, tmp_path, tools, request):
    path = write(anywhere.replace("s_endpgm", "v_cmp_eq_u32 s[0:1], v0, v1").replace(": n,", ": m,"))
    path.write_text(path.read_text().replace(".name: y", ".name: out").replace(".name: on", ".name: flag"))
    clang = ["clang", "-c", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1030", *WAVE64, path, "-o", "k.o"]
    subprocess.run(clang, cwd=tmp_path, check=True)
    found = list(map(shutil.which, tools))
    folder = request.getfixturevalue("no_toolchain")
    for name, program in zip(tools, found, strict=True):
        (folder / name).symlink_to(program)
    ours = loadable(path, "gfx1030", WAVE64)
    assert descriptor(ours) == descriptor((tmp_path / "k.o").read_bytes())
    assert descriptor(ours) != descriptor(loadable(path, "gfx1030", WAVE64[:1]))


def test_an_option_is_passed_on_or_refused(llvm, write, anywhere):
    path = write(anywhere)
    assert loadable(path, "gfx908", ["-O3", "-cl-fast-relaxed-math", "-Wa,--no-warn"])
    assert read_bytes(loadable(path, "gfx908", ["-mxnack"]), path)[0].kernels[0].features == (":xnack+",)
    for option in ("-mwavefrontsize65", "-Wa,--no-such-thing", "-mattr=+no-such-thing"):
        with pytest.raises(ReadError, match=r"wavefrontsize65|no-such-thing"):
            loadable(path, "gfx908", [option])


@pytest.mark.parametrize("setting", ["1", "2 - 1"])
def test_a_wave32_descriptor_under_wave64_metadata(llvm, write, anywhere, setting):
    wrong = anywhere.replace(".end_amdhsa_kernel", f".amdhsa_wavefront_size32 {setting}\n.end_amdhsa_kernel")
    path = write(wrong)
    message = "scale: the metadata has wavefronts of 64, the descriptor of 32"
    assert flaws(read_modules(path)) == [(message, False)] * (setting == "1")
    with pytest.raises(ReadError, match=f"for gfx1030, {message}.*-mwavefrontsize64"):
        loadable(path, "gfx1030")
    path = write(wrong.replace("wavefront_size: 64", "wavefront_size: 32"), "right.s")
    right = loadable(path, "gfx1030")
    assert flaws(read_modules(path)) == flaws(read_bytes(right, path)) == []
    edited = right.replace(b".wavefront_size\x20", b".wavefront_size\x40")
    assert flaws(read_bytes(edited, path)) == [(message, False)]


@pytest.mark.parametrize(
    ("directive", "expected"),
    [
        ("group_segment_fixed_size 0x200", []),
        (
            "group_segment_fixed_size 1024",
            [(".group_segment_fixed_size is 512, the descriptor's is 1024", False)],
        ),
        (
            "group_segment_fixed_size 256",
            [(".group_segment_fixed_size is 512, the descriptor's is 256", True)],
        ),
        (
            "private_segment_fixed_size 16",
            [(".private_segment_fixed_size is 0, the descriptor's is 16", False)],
        ),
        ("kernarg_size 16", [(".kernarg_segment_size is 24, the descriptor's is 16", True)]),
    ],
)
def test_sizes_in_the_descriptor(llvm, write, scale, directive, expected):
    path = write(scale.replace(".end_amdhsa_kernel", f".amdhsa_{directive} ; bytes\n.end_amdhsa_kernel"))
    expected = [(f"scale: the metadata's {message}", warning) for message, warning in expected]
    assert flaws(read_modules(path)) == flaws(read_bytes(loadable(path, ""), path)) == expected


def test_an_llvm_mc_that_ignores_the_processor_is_passed_over(llvm, write, anywhere, request):
    path, (_, real, linker) = write(anywhere), llvm
    folder = request.getfixturevalue("no_toolchain")
    (folder / "ld.lld").symlink_to(linker)
    old = folder / "llvm-mc"
    warning = "'gfx908' is not a recognized processor for this target (ignoring processor)"
    old.write_text(
        f'#!/bin/sh\necho "{warning}" >&2\nshift 2\n{real} -triple=amdgcn-amd-amdhsa -mcpu=gfx900 "$@"'
    )
    old.chmod(0o755)
    with pytest.raises(ToolchainMissing, match="assembles it for gfx908"):
        loadable(path, "gfx908")
    (folder / "llvm-mc-99").symlink_to(real)
    assert assembler.find("llvm-mc")[0] == old
    assert read_bytes(loadable(path, "gfx908"), path)[0].arch == "gfx908"


@pytest.mark.parametrize(
    ("machine", "arch", "devices"),
    [
        (0x5F, "gfx9-4-generic", ["gfx942", "gfx950:xnack-"]),
        (0x51, "gfx9-generic", ["gfx906"]),
        (0x59, "gfx12-generic", ["gfx1201"]),
        (0x49, "gfx1250", ["gfx1250"]),
        (0x5A, "gfx1251", ["gfx1251"]),
    ],
)
def test_generic_and_new_targets(compiled, write, machine, arch, devices):
    data = bytearray(compiled("k.co").read_bytes())
    data[MACHINE] = machine
    path = write(data, "k.co")
    assert read_modules(path)[0].arch == arch
    every = ["gfx906", "gfx90a", "gfx942", "gfx950:xnack-", "gfx1201", "gfx1250", "gfx1251"]
    assert runs_on(path, *every) == devices
    assert loadable(path, devices[0]) == data


def test_a_processors_own_code_comes_before_generic_code(compiled, bundled, write):
    own = compiled("k.co", cpu="gfx906").read_bytes()
    generic = own[:MACHINE] + b"\x51" + own[MACHINE + 1 :]
    hip = "hipv4-amdgcn-amd-amdhsa--"
    path = write(bundled({f"{hip}gfx9-generic": generic, f"{hip}gfx906": own}), "k.co")
    assert (loadable(path, "gfx906"), loadable(path, "gfx900")) == (own, generic)


def test_features_are_matched(compiled, bundled, write, scale):
    on, off, silent = "gfx90a:sramecc+:xnack+", "gfx90a:sramecc+:xnack-", "gfx90a"
    built = {
        cpu: compiled("k.co", cpu=cpu)
        for cpu in ("gfx90a:xnack+", "gfx90a:xnack-", "gfx90a:sramecc-", silent)
    }
    assert [runs_on(path, on, off, silent) for path in built.values()] == [
        [on, silent],
        [off, silent],
        [silent],
        [on, off, silent],
    ]
    with pytest.raises(ReadError, match=r"only for gfx90a:xnack\+"):
        loadable(built["gfx90a:xnack+"], off)
    both = {f"hipv4-amdgcn-amd-amdhsa--{cpu}": built[cpu].read_bytes() for cpu in built if "xnack" in cpu}
    assert runs_on(write(bundled(both), "k.co"), on, off) == [on, off]
    assert runs_on(write(scale.replace("gfx908", "gfx90a:xnack+")), on, off) == [on]
    assert Requires(arch="gfx90a:xnack+").unmet_by(device(off)) == f"needs gfx90a:xnack+, the device is {off}"


@pytest.mark.parametrize(
    ("target", "devices"),
    [
        ("compute_80", "sm_80 sm_90 sm_100 sm_103 sm_120"),
        ("sm_90a", "sm_90"),
        ("sm_100", "sm_100 sm_103 sm_120"),
        ("sm_100f", "sm_100 sm_103"),
    ],
)
def test_ptx_targets(write, target, devices):
    path = write(f".version 8.8\n.target {target}\n.entry k() {{ ret; }}", "k.ptx")
    assert runs_on(path, "sm_75", "sm_80", "sm_90", "sm_100", "sm_103", "sm_120") == devices.split()
