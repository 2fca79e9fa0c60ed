"""Internal: what CI adds to a run: shards, reruns and timing."""
