"""Read kernels' signatures from PTX, AMDGPU assembly and code objects, with no device. Start at `files`."""
