"""`desktopsync move`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from desktopsync.cli.engine import ask
from desktopsync.cli.leftovers import say_left
from desktopsync.cli.terminal import say
from desktopsync.core.messages import msg
from desktopsync.ipc import copies
from desktopsync.ipc.calling import absolute
from desktopsync.text.language import shown


@click.command()
@click.argument("name")
@click.argument("folder", metavar="DIR")
def move(name: str, folder: str) -> None:
    """Move an account's copy to the new or empty folder DIR.

    Every file is read back before the old copy is deleted. If it is stopped, the same command
    carries on.
    """
    try:
        with _progress() as show:
            left = ask(lambda client: client.move(name, folder, show))
    except KeyboardInterrupt:
        say(msg("Stopped. To go on from here, run the same command again."), err=True)
        raise
    if left.folder:
        say(
            msg(
                "Moved {name} to {folder}. Every file was read back there.",
                name=name,
                folder=absolute(folder),
            )
        )
    else:
        say(msg("The copy of {name} is in {folder} already.", name=name, folder=absolute(folder)))
    if left.count:
        say_left(copies.not_moved(left), left)


@contextmanager
def _progress() -> Iterator[Callable[[copies.MoveProgress], None]]:
    """A bar on a terminal. Elsewhere, a line for each step and each tenth."""
    if sys.stdout.isatty():
        from rich.progress import BarColumn, Progress, TextColumn

        with Progress(BarColumn(), TextColumn("{task.description}"), transient=True) as bar:
            task = bar.add_task("", total=None)
            yield lambda now: bar.update(
                task,
                description=shown(copies.doing(now)),
                completed=now.done,
                total=now.total or None,
            )
        return
    said = set()

    def say_step(now: copies.MoveProgress) -> None:
        tenth = 10 * now.done // max(1, now.total) if now.step == "copying" else 0
        if (now.step, tenth) not in said:
            said.add((now.step, tenth))
            say(copies.doing(now), err=True)

    yield say_step
