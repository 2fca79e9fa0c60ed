"""Internal: the `kernward` command. A subcommand is two functions, `configure_NAME` and `run_NAME`."""
