"""Internal: reading kernels' signatures from PTX, AMDGPU assembly and code objects. Start at `files`."""
