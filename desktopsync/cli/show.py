"""`desktopsync show`."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click

from desktopsync.cli.terminal import about, json_option, say, say_json
from desktopsync.core.errors import EngineGone
from desktopsync.core.messages import msg, term
from desktopsync.core.shown import Shown
from desktopsync.ipc.client import Client
from desktopsync.text import words
from desktopsync.text.language import tr
from desktopsync.text.reading import remarks, title

if TYPE_CHECKING:
    from desktopsync.daemon.reading import Reading


@click.command()
@click.argument("path")
@click.option(
    "--attachment", type=click.IntRange(min=1), metavar="N", help="Only attachment number N."
)
@click.option("--source", is_flag=True, help="Print the file's own lines.")
@click.option("--save", metavar="DIR", help="Save the attachments there. Nothing is overwritten.")
@json_option
def show(path: str, attachment: int | None, source: bool, save: str | None, as_json: bool) -> None:
    """Read a message, event, contact, page or file of the copy, offline.

    PATH is as search gives it.
    """
    if source and save:
        raise click.UsageError(tr("Give only one of --source and --save."))
    path = os.path.abspath(os.path.expanduser(path))
    part = (attachment - 1,) if attachment else ()
    with _reading() as reading:
        if save:
            folder = os.path.abspath(os.path.expanduser(save))
            _saved(reading.save_attachments(path, folder, list(part) or None), as_json)
            return
        shown = reading.source(path, part) if source else reading.show(path, part)
    if as_json:
        say_json(_as_json(shown))
    elif source:
        _print_text(shown)
    else:
        _print(shown)
    for remark in remarks(shown):
        say(remark, colour="yellow", err=True)


@contextmanager
def _reading() -> Iterator["Client | Reading"]:
    client = Client(templates=True)
    try:
        client.prepare_to_show()
    except EngineGone:
        from desktopsync.daemon.reading import Reading

        with closing(Reading.offline(client.profile)) as reading:
            yield reading
    else:
        yield client


def _saved(files: list[str], as_json: bool) -> None:
    if as_json:
        say_json(files)
        return
    for file in files:
        say(file)
    if not files:
        say(msg("It has no attachments."), err=True)


def _as_json(shown: Shown) -> dict[str, object]:
    return {
        "title": shown.title,
        "text": shown.text,
        "html": shown.html,
        "attachments": [{"name": file.name, "size": file.size} for file in shown.attachments],
        "thread": shown.thread,
    }


def _print(shown: Shown) -> None:
    say(title(shown))
    for name, value in shown.fields:
        say(about(term(name), value))
    for number, file in enumerate(shown.attachments, 1):
        name = msg("Attachment {number}", number=number)
        say(about(name, f"{file.name} ({words.size(file.size)})"))
    say()
    _print_text(shown)
    if len(shown.thread) > 1:
        say()
        say(msg("The conversation, oldest first:"))
        for path in shown.thread:
            say(f"  {path}")


def _print_text(shown: Shown) -> None:
    for line in shown.text.rstrip().replace("\r\n", "\n").split("\n"):
        say(line.expandtabs())
