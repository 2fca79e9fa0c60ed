"""Internal: what CUDA and HIP share. HIP's module API is CUDA's under other names, and both compile C++."""
