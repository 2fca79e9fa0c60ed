"""Internal: a failing case, reduced to a small entry with the same finding."""
