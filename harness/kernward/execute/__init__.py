"""Internal: taking a case from its plan to its result, in a supervised child process."""
