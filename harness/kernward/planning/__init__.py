"""Internal: from a case to its tensors and its plan. No device is needed."""
