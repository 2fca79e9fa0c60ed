"""Internal: the pytest plugin.

pytest loads this module in every project, so it only adds options and watches for entry files. The
rest of Kernward is imported, and its hooks are registered, once there is one: see `activation.py`.
"""

from collections.abc import Generator
from pathlib import Path

import pytest

from kernward.pytest_plugin.entry_files import has_entry_files, is_entry_file
from kernward.pytest_plugin.options import add_options


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    # xdist sizes `-n auto` in this hook, and its controller never collects, so it needs to know now.
    spreading = config.getoption("numprocesses", None) or config.getoption("tx", None)
    if "kernward" in getattr(config, "workerinput", ()) or (spreading and has_entry_files(config)):
        from kernward.pytest_plugin.activation import activate

        activate(config)
    return (yield)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not is_entry_file(file_path, parent.config, named=parent.session.isinitpath(file_path)):
        return None
    from kernward.pytest_plugin.activation import activate
    from kernward.pytest_plugin.items import EntryFile

    activate(parent.config)
    return EntryFile.from_parent(parent, path=file_path)
