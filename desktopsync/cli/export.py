"""The `export` command."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import get_args

import click

from desktopsync.cli.follow import FAILED
from desktopsync.cli.search import Query
from desktopsync.cli.terminal import json_option, plain, say, say_json, warn
from desktopsync.core.errors import BadInput, EngineGone
from desktopsync.core.exporting import Exported, ExportProgress, Format
from desktopsync.core.messages import msg
from desktopsync.ipc.calling import absolute
from desktopsync.ipc.client import Client
from desktopsync.text import exporting


@click.command(
    cls=Query, context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("query", nargs=-1, required=True)
@click.option(
    "--format",
    type=click.Choice(get_args(Format)),
    required=True,
    help="Mail as mbox, eml, pdf or its attachments alone; events as ics; contacts as vcf.",
)
@click.option(
    "--to",
    required=True,
    metavar="PATH",
    help="A new file, or a folder for eml, attachments and pdf. NAME.pdf gives one PDF of all.",
)
@json_option
def export(query: tuple[str, ...], format: Format, to: str, as_json: bool) -> int:
    """Save all that a search finds, for other programs or people. Nothing is overwritten."""
    if not (path := absolute(to)):
        raise BadInput(msg("--to is empty."), remedy=msg("Choose another name."))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to clear away what was written
    with _progress() as show:
        result = _export(" ".join(query) + " ", format, path, show)  # the last word is complete too
    if as_json:
        say_json(result)
    else:
        say(exporting.outcome(result, format))
        for remark in exporting.remarks(result):
            say(remark, colour="yellow")
    for fault in exporting.faults(result):
        warn(fault)
    return 0 if result.complete else FAILED


def _export(
    query: str, format: Format, to: str, show: Callable[[ExportProgress], None]
) -> Exported:
    client = Client(templates=True)
    try:
        client.overview()
    except EngineGone:
        from desktopsync.daemon.exporting import export_offline

        return export_offline(client.profile, query, format, to, show)
    return client.export(query, format, to, progress=show)


@contextmanager
def _progress() -> Iterator[Callable[[ExportProgress], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    columns = BarColumn(30), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda now: bar.update(
            task,
            description=plain(exporting.doing(now)),
            completed=now.done,
            total=now.total or None,
        )
