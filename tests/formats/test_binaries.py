"""Cubins, fat binaries, and the kernels in programs and libraries."""

import json
import os
import shutil
import tracemalloc

import pytest

from kernward.cli import inspect
from kernward.cli.main import main
from kernward.formats import survey
from kernward.formats.diff import Version, diff
from kernward.formats.errors import ReadError
from kernward.formats.files import format_of, kernel_requires, loadable, read_bytes, read_modules
from kernward.formats.lint import lint
from kernward.model.findings import Code
from kernward.model.plans import Kernel
from kernward.model.signatures import Format, Kind

HIP = "hipv4-amdgcn-amd-amdhsa--"
BLUR = [
    (Kind.BUFFER, "float*", 0, 8, False),
    (Kind.BUFFER, "float*", 8, 8, True),
    (Kind.SCALAR, "int", 16, 4, False),
    (Kind.BYTES, "Pair", 24, 16, False),
    (Kind.SCALAR, "float3", 40, 12, False),
]


@pytest.mark.parametrize(
    ("name", "format", "architectures"),
    [
        ("blur.ptx", Format.PTX, "sm_80"),
        ("sm_80.cubin", Format.CUBIN, "sm_80"),
        ("sm_90a.cubin", Format.CUBIN, "sm_90a"),
        ("sm_100f.cubin", Format.CUBIN, "sm_100"),
        *(
            (f"{mode}.fatbin", Format.FATBIN, "compute_80 sm_100f sm_80 sm_90a")
            for mode in ("none", "speed", "size")
        ),
        ("host.o", Format.FATBIN, "compute_80 sm_80"),
        ("host.a", Format.FATBIN, "compute_80 sm_80"),
    ],
)
def test_every_form_has_the_same_signatures(nvidia, name, format, architectures):
    path = nvidia / name
    modules = read_modules(path)
    assert (format_of(path), sorted(module.arch for module in modules)) == (format, architectures.split())
    assert read_bytes(path.read_bytes(), path) == modules
    for module in modules:
        assert sorted(kernel.title for kernel in module.kernels) == [
            "fill",
            "fill",
            "image::blur<float>",
            "plain",
        ]
        kernels = {kernel.title: kernel for kernel in module.kernels}
        blur = kernels["image::blur<float>"]
        assert [(p.kind, p.type_name, p.offset, p.size, p.const) for p in blur.params] == BLUR
        assert (blur.max_work_group, blur.local_memory, lint(blur)) == (128, 256, ())
        assert [(p.offset, p.size) for p in kernels["plain"].params] == [(0, 5000), (5000, 8)]


def test_a_device_gets_the_member_that_suits_it_best(nvidia):
    path = nvidia / "speed.fatbin"
    for arch, member in {"sm_86": "sm_80", "sm_90": "sm_90a", "sm_103": "sm_100f"}.items():
        assert loadable(path, arch, kernel="image::blur<float>") == (nvidia / f"{member}.cubin").read_bytes()
    assert b".target sm_80" in loadable(path, "sm_120")
    with pytest.raises(ReadError, match="no code for sm_75"):
        loadable(path, "sm_75")
    assert kernel_requires(Kernel(source=nvidia / "sm_80.cubin", name="plain")).arch == ("sm_8[0-9]",)


def test_a_cut_file_is_an_error(nvidia):
    for name in ("sm_80.cubin", "size.fatbin", "host.a"):
        data = (nvidia / name).read_bytes()
        for length in range(1, len(data) - 1, 97):
            with pytest.raises(ReadError):
                read_bytes(data[:length], nvidia)


def test_the_contract_finds_a_kernel_by_any_of_its_names(nvidia, run_entries):
    names = {"cxx": "fill(int*)", "mangled": "_Z4fillPi", "other": "fill(float *)", "either": "fill"}
    entries = (
        f"""
        [[entry]]
        name = "{entry}"
        check_only = true
        [entry.kernel]
        source = "{nvidia}/size.fatbin"
        name = "{name}"
        global = [1]
        args = [{{ name = "y", type = "int*", access = "out", size = 1 }}]
        """
        for entry, name in names.items()
    )
    codes = [one.primary and one.primary.code for one in run_entries("".join(entries)).values()]
    assert codes == [None, None, Code.ARG_TYPE, Code.KERNEL_MISSING]


def test_a_cxx_kernel_is_followed_through_a_change_of_its_symbol(nvidia):
    path = nvidia / "sm_80.cubin"
    kernels = {kernel.name: kernel for kernel in read_modules(path)[0].kernels}

    def changes(old, new):
        found = diff(*(Version(root=path, kernels=[kernels[name] for name in side]) for side in (old, new)))
        return [(change.what, change.breaking) for one in found for change in one.changes]

    assert changes(["_Z4fillPi"], ["_Z4fillPf"]) == [("symbol", True), ("type", True)]
    assert changes(["_Z4fillPi"], ["_Z4fillPi", "_Z4fillPf"]) == [("added", False)]


def test_zstd_and_a_spir_v_member(compiled, bundled, zstd_bundle, write, capsys):
    code = compiled("k.co").read_bytes()
    members = {"hip-spirv64-amd-amdhsa--amdgcnspirv": b"\x03\x02\x23\x07" + bytes(16), HIP + "gfx900": code}
    path = write(zstd_bundle(bundled(members)), "k.co")
    assert loadable(path, "gfx900") == code
    assert main(["inspect", str(path)]) == 0
    out, err = capsys.readouterr()
    assert ("2 kernels, 0 errors" in out, "amdgcnspirv is SPIR-V" in err) == (True, True)


def test_a_file_of_gigabytes_is_not_read_whole(compiled, write):
    path = write(compiled("k.co").read_bytes(), "k.co")
    os.truncate(path, 3 << 30)
    tracemalloc.start()
    try:
        assert len(read_modules(path)[0].kernels) == 2
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()


def test_a_folder_of_programs_for_one_architecture(nvidia, tool, tmp_path, capsys):
    shutil.copy(nvidia / "host.o", tmp_path / "libblur.so.1")
    (tmp_path / "libblur.so").symlink_to("libblur.so.1")
    shutil.copy(nvidia / "sm_90a.cubin", tmp_path)
    shutil.copy(tool("ar"), tmp_path / "no-kernels")
    assert main(["inspect", "--json", "--arch", "sm_90", str(tmp_path)]) == 0
    out, err = capsys.readouterr()
    found = [one for one in json.loads(out)["kernels"] if one["demangled"] == "image::blur<float>"]
    assert [(one["file"].rpartition("/")[2], one["arch"], one["name"][:4]) for one in found] == [
        ("libblur.so.1", "compute_80", "_ZN5"),
        ("sm_90a.cubin", "sm_90a", "_ZN5"),
    ]
    assert err == ""
    assert main(["inspect", "--arch", "sm_75", str(tmp_path)]) == 2
    assert "no kernels for sm_75" in capsys.readouterr().err


def test_several_processes_list_the_same_and_show_progress(nvidia, write, tmp_path, capsys, monkeypatch):
    write((nvidia / "none.fatbin").read_bytes() * 4, "units.fatbin")
    write(b"\x7fELF", "cut.cubin")
    shutil.copy(nvidia / "blur.ptx", tmp_path)
    assert main(["inspect", str(tmp_path)]) == 2
    alone = capsys.readouterr()
    monkeypatch.setattr(survey, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(survey, "_PART_BYTES", 1000)
    monkeypatch.setattr(inspect, "_LOGGED_SECONDS", 0)
    assert main(["inspect", str(tmp_path)]) == 2
    spread = capsys.readouterr()
    assert spread.out == alone.out
    assert spread.err.endswith("83% done (5 of 6)\n" + alone.err)
