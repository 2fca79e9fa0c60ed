"""Internal: entries made from the CMake files, command lines, logs and keys of an existing suite."""
