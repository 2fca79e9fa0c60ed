"""Internal: `command` entries, which run an existing program."""
