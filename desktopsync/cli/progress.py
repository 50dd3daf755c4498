"""Progress bars. Only a terminal needs them, or pays for importing them."""

import time

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from desktopsync.cli.terminal import plain
from desktopsync.core.status import AccountStatus, TaskStatus, queue_order
from desktopsync.text import words
from desktopsync.text.services import subject


class Bars(Live):
    """On screen inside `with`, and gone after it. A second use would erase other lines."""

    def __init__(self) -> None:
        super().__init__(transient=True, auto_refresh=False)

    def show(self, tasks: list[TaskStatus], accounts: dict[str, AccountStatus]) -> None:
        table = Table.grid(
            Column(no_wrap=True, max_width=32),
            Column(ratio=1, max_width=30),
            Column(no_wrap=True, justify="right"),
            Column(no_wrap=True, justify="right"),
            Column(),
            padding=(0, 2),
        )
        # A domain has thousands of tasks, and the screen shows no more than its height.
        for task in sorted(tasks, key=queue_order)[: self.console.height]:
            table.add_row(
                Text(plain(subject(task, accounts.get(task.account)))),
                ProgressBar(total=task.total or None, completed=task.done),
                f"{task.done:,}/{task.total:,}",
                words.size(task.downloaded_bytes),
                words.outlook(task, time.time()),
            )
        self.update(table, refresh=True)
