; y[i] *= 2 for i < n. Only the metadata matters: the code does nothing.
.amdgcn_target "amdgcn-amd-amdhsa--gfx908"
.text
.globl scale
.p2align 8
.type scale,@function
scale:
    s_endpgm

.rodata
.p2align 6
.amdhsa_kernel scale
    .amdhsa_next_free_vgpr 4
    .amdhsa_next_free_sgpr 8
.end_amdhsa_kernel

.amdgpu_metadata
---
amdhsa.version: [ 1, 0 ]
amdhsa.kernels:
  - .name: scale
    .symbol: scale.kd
    .sgpr_count: 8
    .vgpr_count: 4
    .kernarg_segment_align: 8
    .kernarg_segment_size: 24
    .group_segment_fixed_size: 512
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .reqd_workgroup_size: [ 64, 1, 1 ]
    .max_flat_workgroup_size: 256
    .args:
    - { .name: y, .size: 8, .offset: 0, .value_kind: global_buffer, .value_type: f32, .is_const: false }
    - { .name: x, .size: 8, .offset: 8, .value_kind: global_buffer, .value_type: f32, .is_const: true }
    - { .name: n, .size: 4, .offset: 16, .value_kind: by_value, .value_type: i32 }
    - { .name: on, .size: 4, .offset: 20, .value_kind: by_value, .value_type: i32 }
...
.end_amdgpu_metadata
