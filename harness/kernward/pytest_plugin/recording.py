from kernward.pytest_plugin.run import Run


def plugins(run: Run) -> list[object]:
    return []
