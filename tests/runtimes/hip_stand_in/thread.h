// What the stand-in library tells the kernel that it is running.
#pragma once
struct Sides { unsigned x, y, z; };
struct Thread { Sides index, block, block_size, grid_size; void* shared; void (*barrier)(); };
