import pytest

from kernward import Kernel, Requires
from kernward.formats.files import kernel_requires


def ptx(target):
    return f".version 8.0\n.target {target}\n.address_size 64\n.visible .entry k() {{ ret; }}\n"


def assembly(arch, name):
    return f""".amdgcn_target "amdgcn-amd-amdhsa--{arch}"
{name}:
  s_endpgm
.amdgpu_metadata
---
amdhsa.version: [1, 0]
amdhsa.kernels:
  - {{ .name: {name}, .symbol: {name}.kd, .kernarg_segment_size: 0, .args: [] }}
...
.end_amdgpu_metadata
"""


FILES = {
    "old.ptx": ptx("sm_52"),
    "exact.ptx": ptx("sm_90a"),
    "a.s": assembly("gfx908", "k"),
    "b.s": assembly("gfx90a", "k"),
    "other.s": assembly("gfx1030", "other"),
    "k.cl": "kernel void k() {}",
    "broken.co": "not a code object",
}


@pytest.mark.parametrize(
    ("files", "requires"),
    [
        (["old.ptx"], Requires(vendor="nvidia", arch="sm_52+")),
        (["exact.ptx"], Requires(vendor="nvidia", arch="sm_90")),
        (["b.s", "other.s", "a.s"], Requires(vendor="amd", arch=("gfx908", "gfx90a"))),
        (["old.ptx", "a.s"], Requires(vendor=("amd", "nvidia"), arch=("gfx908", "sm_52+"))),
        (["a.s", "k.cl"], Requires()),
        (["a.s", "broken.co"], Requires()),
        (["other.s"], Requires()),
    ],
)
def test_a_kernel_needs_what_the_modules_that_hold_it_need(tmp_path, files, requires):
    for name in files:
        (tmp_path / name).write_text(FILES[name])
    assert kernel_requires(Kernel(source=[tmp_path / name for name in files], name="k")) == requires


def test_a_kernel_entry_is_one_case_with_its_bare_name(cases, tmp_path):
    (tmp_path / "k.ptx").write_text(ptx("sm_80"))
    [case] = cases('source = "k.ptx"\nname = "k"\nglobal = 1', "[entry.kernel]")
    assert (case.name, case.requires) == ("e", (Requires(), Requires(vendor="nvidia", arch="sm_80+")))
