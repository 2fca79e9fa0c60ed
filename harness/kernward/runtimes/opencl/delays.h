// Put in front of a kernel's source, this sends the warps of a group to sleep for different times: after each
// barrier, and where a work-item asks who it is, which is how a race before the first barrier shows.
// The lanes of a warp read one clock, so they stay together.

static inline void kernward_delay(void) {
    // A sample of a large grid's groups shows as much as all of them, and sleeps a fraction of the time.
    size_t group = get_group_id(0) + get_num_groups(0) * (get_group_id(1) + get_num_groups(1) * get_group_id(2));
    size_t groups = get_num_groups(0) * get_num_groups(1) * get_num_groups(2);
    if (group >= 64 && group + 64 < groups && group % 61) return;
    uint item = get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));
#ifdef __AMDGCN__
    uint bits = __builtin_amdgcn_readfirstlane(item) * 0x9E3779B1u ^ (uint)__builtin_readcyclecounter();
#else
    uint bits;
    __asm__ volatile("mov.u32 %0, %%clock;" : "=r"(bits));
    bits ^= item / 32 * 0x9E3779B1u;
#endif
    bits = (bits ^ bits >> 16) * 0x7FEB352Du;
    bits = (bits ^ bits >> 15) * 0x846CA68Bu;
#ifdef __AMDGCN__
    for (uint naps = bits >> 26; naps; naps--) __builtin_amdgcn_s_sleep(1);
#else
    __asm__ volatile("nanosleep.u32 %0;" : : "r"((bits >> 16) % 3000) : "memory");
#endif
}

#if __OPENCL_C_VERSION__ >= 200
// OpenCL C has no variadic macros.
static inline __attribute__((overloadable)) void kernward_barrier(cl_mem_fence_flags flags) {
    work_group_barrier(flags);
    kernward_delay();
}
static inline __attribute__((overloadable)) void kernward_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    work_group_barrier(flags, scope);
    kernward_delay();
}
#define work_group_barrier kernward_barrier
#endif
#define barrier(flags) (barrier(flags), kernward_delay())
#define get_local_id(dimension) (kernward_delay(), get_local_id(dimension))
#define get_global_id(dimension) (kernward_delay(), get_global_id(dimension))
