"""Time `kernward inspect` on an assembly file of 122 kernels, shaped like MIOpen's implicit GEMM ones.

Run: python benchmarks/inspect_assembly.py
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KERNELS = 122
STEPS = 300
RUNS = 5
TARGET_SECONDS = 2.0
POINTERS = ("p_in", "p_wei", "p_out")
INTEGERS = (
    *("hi", "wi", "n", "k", "c", "ho", "wo", "stride_h", "stride_w", "dilation_h", "dilation_w"),
    *("pad_h", "pad_w", "y", "x", "group", *(f"magic_{index}" for index in range(7))),
    *("shift_pack_0", "shift_pack_1", "__pack_0"),
)

PROLOGUE = """\
.macro .v_clear first, count
    _v = \\first
    .rept \\count
        v_mov_b32 v[_v], 0
        _v = _v + 1
    .endr
.endm
"""
STEP = """\
    ; k iteration {step}
    s_waitcnt lgkmcnt(2)
    v_mfma_f32_4x4x1f32 a[0:3], v[v_a], v[v_b], a[0:3]     ; repeat:0x0, step:0x0
    ds_read_b32 v[v_a], v[v_shared] offset:{offset}
    buffer_load_dword v[v_b], v[v_global], s[8:11], 0 offen offset:0
"""
KERNEL = """\
;---------------------------------------------------------- {name}
.set v_a, 4
.set v_b, 8
.set v_shared, 12
.set v_global, 13
.text
.globl {name}
.p2align 8
.type {name},@function
{name}:
    .v_clear 0, 4
L_{name}_loop:
{body}    s_cbranch_scc1 L_{name}_loop
    s_endpgm
.rodata
.p2align 6
.amdhsa_kernel {name}
    .amdhsa_group_segment_fixed_size 32768
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr 64
    .amdhsa_next_free_sgpr 48
.end_amdhsa_kernel
"""
METADATA = """\
  - .name: {name}
    .symbol: {name}.kd
    .sgpr_count: 54
    .vgpr_count: 64
    .kernarg_segment_align: 8
    .kernarg_segment_size: 128
    .group_segment_fixed_size: 32768
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .reqd_workgroup_size : [256, 1, 1]
    .max_flat_workgroup_size: 256
    .args:
{arguments}"""


def source() -> str:
    names = [f"igemm_fwd_gtcx_nchw_fp32_bx4_ex1_bt128x128x16_tile{index}" for index in range(KERNELS)]
    body = "".join(STEP.format(step=step, offset=64 * step) for step in range(STEPS))
    arguments = "".join(
        f"    - {{ .name: {name:<10}, .size: 8, .offset: {8 * index:>3}, .value_kind: global_buffer, "
        f".value_type: f32, .address_space: global, .is_const: {str(name != 'p_out').lower()}}}\n"
        for index, name in enumerate(POINTERS)
    ) + "".join(
        f"    - {{ .name: {name:<10}, .size: 4, .offset: {24 + 4 * index:>3}, .value_kind: by_value, "
        ".value_type: i32}\n"
        for index, name in enumerate(INTEGERS)
    )
    code = "".join(KERNEL.format(name=name, body=body) for name in names)
    metadata = "".join(METADATA.format(name=name, arguments=arguments) for name in names)
    head = ".amdgpu_metadata\n---\namdhsa.version: [ 1, 0 ]\namdhsa.kernels:\n"
    return f"{PROLOGUE}{code}{head}{metadata}...\n.end_amdgpu_metadata\n"


def seconds(path: Path) -> float:
    """One whole run of the command, the interpreter's start included."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "kernward", "inspect", "--json", str(path)]
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    elapsed = time.perf_counter() - start
    kernels = json.loads(printed)["kernels"]
    if [len(kernel["args"]) for kernel in kernels] != [len(POINTERS) + len(INTEGERS)] * KERNELS:
        sys.exit("inspect did not list every kernel with all its arguments")
    return elapsed


def main() -> int:
    text = source()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "igemm_gfx908.s")
        path.write_text(text)
        times = [seconds(path) for _ in range(RUNS)]
    median = statistics.median(times)
    print(f"{KERNELS} kernels, {len(text.splitlines()):,} lines, {len(text) / 1e6:.1f} MB")
    spread = f"{min(times):.2f} to {max(times):.2f}"
    print(f"median {median:.2f} s of {RUNS} runs ({spread}); target {TARGET_SECONDS} s")
    return int(median >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
