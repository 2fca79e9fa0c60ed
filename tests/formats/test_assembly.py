import shutil
from pathlib import Path

import pytest

from kernward.formats import errors
from kernward.formats.errors import NoKernels, PastLimit, ReadError, ToolchainMissing
from kernward.formats.files import loadable, read_bytes, read_modules
from kernward.model.signatures import Format, Kind

TOOLS = {name: Path(shutil.which(name) or name).resolve() for name in ("llvm-mc", "clang")}
TARGET = '.amdgcn_target "amdgcn-amd-amdhsa--gfx908"'
END = ".end_amdgpu_metadata"

# Not YAML: a block list inside braces, and commas left out. LLVM takes it.
LENIENT_V2 = """
.hsa_code_object_version 2,1
.hsa_code_object_isa
.amdgpu_hsa_kernel old
old:
    s_endpgm
.amd_amdgpu_hsa_metadata
{ Version: [ 1, 0 ],
    Kernels:
    - { Name: old, SymbolName: 'old@kd',
        Attrs:
          { ReqdWorkGroupSize: [ 64, 2, 1 ] }
        CodeProps:
          { KernargSegmentSize: 16, GroupSegmentFixedSize: 0, PrivateSegmentFixedSize: 0,
            KernargSegmentAlign: 8, WavefrontSize: 64 }
        Args:
        - { Name: n, Size: 4, Align: 4, ValueKind: ByValue, TypeName: int }
        - { Name: x, Size: 8, Align: 8, ValueKind: GlobalBuffer, IsConst: true }
      }
}
.end_amd_amdgpu_hsa_metadata
"""


def in_macro(scale):
    """The sample with its metadata in a macro, and its local memory taken from the symbol LDS."""
    text = scale.replace(".amdgpu_metadata\n", ".altmacro\n.macro METADATA lds\n.amdgpu_metadata\n")
    return text.replace("512", "\\lds") + ".endm\nMETADATA %LDS\n"


def names(kernel):
    return [parameter.name for parameter in kernel.params]


def test_a_literal_block_needs_no_toolchain(read, scale, no_toolchain):
    (kernel,) = read(scale)
    assert names(kernel) == ["y", "x", "n", "on"]
    assert [(p.kind, p.scalar, p.offset, p.const) for p in kernel.params[1:3]] == [
        (Kind.BUFFER, "float", 8, True),
        (Kind.SCALAR, "int", 16, False),
    ]
    assert (kernel.arch, kernel.line, kernel.defined) == ("gfx908", 21, True)
    assert (kernel.required_local, kernel.max_work_group, kernel.local_memory) == ((64, 1, 1), 256, 512)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: b"; caf\xe9\n" + text.encode(),
        lambda text: text.replace("}\n", "}\t\n").replace(".size: ", ".size:\t"),
        lambda text: text.replace("}\n", "} ; a remark\n    // and: another\n"),
        lambda text: f"/*\n.amdgpu_metadata\n.if 0\n*/\n{text}",
        lambda text: f".macro twice\n.rept 2\ns_nop 0\n.endr\n.endm\n.if 1\n.endif\n{text}",
        lambda text: f'.include "absent.inc"\n{text}',
        lambda text: text.replace(".offset: 16", ".offset: 0x10").replace(".name: n", ".name: !str n"),
        lambda text: text.replace("---\n", "").replace("...\n", ""),
        lambda text: text.replace("i32", "&int i32", 1).replace("type: i32", "type: *int"),
    ],
)
def test_other_ways_to_write_the_same_file(read, scale, no_toolchain, change):
    assert read(change(scale))[0].params == read(scale, name="plain.s")[0].params


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (".size: 4, .value_kind: by_value", {"kind": Kind.BYTES, "scalar": None}),
        (".size: 4, .value_kind: by_value, .type_name: FLOAT", {"kind": Kind.BYTES}),
        (".size: 8, .value_kind: by_value, .value_type: struct", {"kind": Kind.BYTES}),
        (".size: 8, .value_kind: by_value, .value_type: f32", {"kind": Kind.BYTES}),
        (".size: 2, .value_kind: by_value, .type_name: real, .value_type: f16", {"scalar": "half"}),
        (".size: 16, .value_kind: by_value, .type_name: float3", {"scalar": "float", "lanes": 3}),
        (".size: 4, .value_kind: by_value, .is_const: true", {"const": False}),
        (".size: 8, .value_kind: global_buffer, .actual_access: read_only", {"const": True}),
        (".size: 8, .value_kind: global_buffer, .actual_access: write_only", {"const": False}),
        (".size: 8, .value_kind: global_buffer, .address_space: constant", {"const": True}),
        (".size: 8, .value_kind: image, .access: read_only", {"kind": Kind.IMAGE, "const": True}),
        (".size: 4, .value_kind: by_value, .name: __pack_0", {"padding": True}),
        (".size: 4, .value_kind: by_value, .name: pad_h", {"padding": False}),
        (".size: 8, .value_kind: global_buffer, .name: a.coerce", {"name": "a"}),
    ],
)
def test_what_an_argument_is(read, scale, fields, expected):
    parameter = read(scale.replace("...", f"    - {{ .offset: 32, {fields} }}"))[0].params[-1]
    assert {key: getattr(parameter, key) for key in expected} == expected


def test_several_blocks(read, scale):
    assert [kernel.name for kernel in read(scale + scale.replace("scale", "other"))] == ["scale", "other"]


@pytest.mark.usefixtures("llvm")
def test_the_architecture_is_the_files_then_the_options_then_unknown(read, scale):
    assert read(scale, "-mcpu=gfx90a")[0].arch == "gfx908"
    assert read(scale.replace(TARGET, ""), "-mcpu=gfx90a:xnack-")[0].arch == "gfx90a"
    assert read(scale.replace(TARGET, ""))[0].arch == ""
    assert read(in_macro(scale).replace(TARGET, ""), "-DLDS=0")[0].arch == ""


@pytest.mark.parametrize(
    ("old", "new", "defined"),
    [
        ("scale.kd", "scales.kd", False),
        ("scale:", "; scale:", False),
        ("scale:", ".macro begin name\n\\name:\n.endm\nbegin scale", None),
        ("scale:", ".macro begin name\nloop_\\name:\n.endm", False),
        ("scale:", '.include "absent.inc"', None),
        ("scale:", '.include "code.inc"', True),
    ],
)
def test_whether_the_symbol_is_defined(read, write, scale, old, new, defined):
    write("scale:\n", "code.inc")
    assert read(scale.replace(old, new))[0].defined is defined


@pytest.mark.parametrize(
    "options", [["-DLDS=128"], ["-D", "LDS=128"], ["-Wa,-defsym,LDS=128"], ["--defsym", "LDS=128", "-O3"]]
)
@pytest.mark.usefixtures("llvm")
def test_macros_build_the_block(read, scale, options):
    (kernel,) = read(in_macro(scale), *options)
    assert (names(kernel), kernel.local_memory) == (["y", "x", "n", "on"], 128)
    assert (kernel.format, kernel.arch, kernel.defined) == (Format.AMDGPU_ASSEMBLY, "gfx908", True)


@pytest.mark.parametrize("place", ["bin/llvm-mc-14", "bin/clang", "rocm/llvm/bin/llvm-mc"])
@pytest.mark.usefixtures("llvm")
def test_any_one_assembler_will_do(read, scale, no_toolchain, place):
    link = no_toolchain.parent / place
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(TOOLS[link.name.removesuffix("-14")])
    assert read(in_macro(scale).replace("gfx908", "gfx908:xnack-"), "-DLDS=64")[0].local_memory == 64


@pytest.mark.usefixtures("llvm")
def test_a_condition_chooses_the_block(read, scale):
    code, block = scale.split(".amdgpu_metadata")
    text = (
        f"{code}.if WIDE\n.amdgpu_metadata{block.replace('512', '1024')}.else\n.amdgpu_metadata{block}.endif"
    )
    assert [read(text, f"-DWIDE={wide}")[0].local_memory for wide in (0, 1)] == [512, 1024]


@pytest.mark.parametrize(("head", "options"), [("#define LDS 96\n", []), ("", ["-DLDS=96"])])
@pytest.mark.usefixtures("llvm")
def test_the_c_preprocessor_builds_the_block(read, scale, head, options):
    assert read(head + scale.replace("512", "LDS"), *options)[0].local_memory == 96


@pytest.mark.usefixtures("llvm")
def test_an_edit_to_an_include_is_seen(write, scale):
    code, block = scale.split(".amdgpu_metadata")
    path = write(f'{code}.include "meta.inc"\n')
    with pytest.raises(ReadError, match=r"kernel.s:17: .*meta.inc is not found; add -I"):
        read_modules(path)
    for size in (512, 256):
        write(".amdgpu_metadata" + block.replace("512", str(size)), "include/meta.inc")
        assert read_modules(path, ["-Iinclude"])[0].kernels[0].local_memory == size


@pytest.mark.usefixtures("llvm")
def test_llvms_lenient_version_2(read):
    (kernel,) = read(LENIENT_V2)
    assert [(p.name, p.offset, p.const) for p in kernel.params] == [("n", 0, False), ("x", 8, True)]
    assert (kernel.required_local, kernel.defined) == ((64, 2, 1), True)


@pytest.mark.usefixtures("llvm")
def test_a_missing_toolchain_is_named(read, write, scale, no_toolchain):
    with pytest.raises(ToolchainMissing, match="install llvm-mc or clang"):
        read(in_macro(scale))
    with pytest.raises(ReadError, match=r"not valid YAML.*no llvm-mc or clang"):
        read(LENIENT_V2)
    (no_toolchain / "llvm-mc").symlink_to(TOOLS["llvm-mc"])
    with pytest.raises(ToolchainMissing, match=r"install ld\.lld"):
        loadable(write(scale), "gfx908")


@pytest.mark.usefixtures("llvm")
def test_a_processor_that_no_assembler_knows(read, scale):
    with pytest.raises(ToolchainMissing, match="gfx9ff"):
        read(in_macro(scale).replace("gfx908", "gfx9ff"), "-DLDS=0")


@pytest.mark.usefixtures("llvm")
def test_an_assemblers_error_has_the_users_file_and_line(read, write, scale):
    write("\n\ns_bogus 1\n", "bad.inc")
    with pytest.raises(ReadError, match=r"bad\.inc:3: llvm-mc.*: invalid instruction"):
        read('.include "bad.inc"\n' + in_macro(scale), "-DLDS=0")


@pytest.mark.usefixtures("llvm")
def test_an_assembler_that_never_ends_is_stopped(read, scale, monkeypatch):
    monkeypatch.setattr(errors, "TOOL_SECONDS", 0.3)
    endless = ".rept 10000\n.rept 10000\n.rept 10000\nx = 1\n.endr\n.endr\n.endr\n"
    with pytest.raises(PastLimit, match="did not finish"):
        read(endless + in_macro(scale))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (END, "", r"kernel\.s:17: .*cut short"),
        (".offset: 16, ", "", r"kernel\.s:35: kernel scale, argument 2: \.offset is missing"),
        (".size: 4", ".size: four", r"kernel\.s:35: .*\.size should be a whole number, not 'four'"),
        ("by_value", "by_valeu", "did you mean 'by_value'"),
        (".is_const: true", ".is_const: [true]", "true or false, not a list"),
        ("[ 64, 1, 1 ]", "[ 64 ]", "three numbers"),
        ("[ 64, 1, 1 ]", "*size", r"kernel\.s:30: the alias \*size has no anchor"),
        ("amdhsa.kernels", "kernels", r"no amdhsa\.kernels"),
    ],
)
def test_broken_metadata(read, scale, no_toolchain, old, new, message):
    with pytest.raises(ReadError, match=message):
        read(scale.replace(old, new))


def test_host_assembly_has_no_kernels(read):
    with pytest.raises(NoKernels):
        read(".globl main\nmain:\n  ret\n")


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("[" * 1_000_000, "nests deeper than 64"),
        ("- " * 100_000, "nests deeper than 64"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "1,000,000 values",
        ),
    ],
    ids=["brackets", "dashes", "aliases"],
)
def test_metadata_past_a_limit(read, block, message):
    with pytest.raises(PastLimit, match=message):
        read(f".amdgpu_metadata\n{block}\n{END}")


def test_a_file_may_include_itself(read, scale):
    assert len(read('.ifndef ONCE\nONCE = 1\n.include "kernel.s"\n.endif\n' + scale)) == 1


@pytest.mark.usefixtures("llvm")
def test_loadable_is_a_linked_object_with_the_same_arguments(write, scale):
    path = write(scale.replace(TARGET, ""))
    binary = loadable(path, "gfx906:xnack-")
    (module,) = read_bytes(binary, path)
    assert (binary[16], module.arch) == (3, "gfx906")
    assert module.kernels[0].params == read_modules(path)[0].kernels[0].params
    with pytest.raises(ReadError, match="written for gfx908, not for gfx1010"):
        loadable(write(scale), "gfx1010")
