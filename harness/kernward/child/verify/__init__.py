"""Internal: running a checked plan between guard zones, and judging what it left behind."""
