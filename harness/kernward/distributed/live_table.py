"""A run's progress as a live table on a terminal."""

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from kernward.distributed.progress import LogLines, Snapshot, tally

_STYLES = {"running": "green", "idle": "dim", "starting": "yellow", "out": "red"}


class LiveTable(LogLines):
    """For a terminal. It is redrawn in place, and leaves nothing behind."""

    def __init__(self, console: Console) -> None:
        super().__init__(lambda line: console.print(Text(line), soft_wrap=True), period=0.2)
        self._live = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )

    def close(self) -> None:
        self._live.stop()

    def _draw(self, snapshot: Snapshot) -> None:
        self._live.start()
        self._live.update(_live_table(snapshot, self._live.console), refresh=True)


def _live_table(snapshot: Snapshot, console: Console) -> Group:
    room, devices = max(console.height - 6, 1), list(snapshot.devices)
    if len(devices) > room:
        devices.sort(key=lambda device: (device.state != "out", not device.failed))
    table = Table(box=None, pad_edge=False, expand=True, header_style="dim")
    table.add_column("device", no_wrap=True, max_width=console.width // 3)
    for title in ("state", "done", "failed"):
        table.add_column(title, no_wrap=True)
    table.add_column("", no_wrap=True, ratio=1)
    for device in devices[:room]:
        state = Text(device.state, _STYLES[device.state])
        failed = Text(str(device.failed), "red" if device.failed else "")
        table.add_row(Text(device.name), state, str(device.done), failed, Text(device.detail, "dim"))
    rest = [Text(f"and {len(devices) - room} more: {tally(devices[room:])}")] if len(devices) > room else []
    bar = ProgressBar(snapshot.total, snapshot.done, complete_style="red" if snapshot.failed else "green")
    return Group(table, *rest, Text(str(snapshot)), bar)
