"""Internal: what runs only under pytest-xdist, in its controller and in its workers."""
