"""Internal: supervising children, and turning what they observe into results."""
