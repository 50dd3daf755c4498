"""The `search` command, and the wait for the index that ends a `sync`."""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Any, get_args

import click

from desktopsync.cli.terminal import json_option, plain, say, say_json
from desktopsync.core.errors import EngineGone
from desktopsync.core.hits import Hit, Results, Sort
from desktopsync.core.messages import msg, term
from desktopsync.ipc.client import Client
from desktopsync.text import hits
from desktopsync.text.language import shown, tr

if TYPE_CHECKING:
    from rich.progress import Progress

_LOOK_EVERY_S = 0.3


class Query(click.Command):
    """A word with one minus is part of the query. With two it is a mistyped option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        known = [name for option in self.get_params(ctx) for name in option.opts]
        for word in args[: args.index("--")] if "--" in args else args:
            if re.match("--[a-z]", word) and word.partition("=")[0] not in known:
                raise click.NoSuchOption(plain(word), ctx=ctx)
        return super().parse_args(ctx, ["--help"] if args == ["-h"] else args)


@click.command(
    cls=Query,
    # With -h as an option, -holiday would ask for help.
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
    epilog=reduce(add, (f"\n{example:20}" + meaning for example, meaning in hits.EXAMPLES), "\b"),
)
@click.argument("query", nargs=-1, required=True)
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=50,
    metavar="N",
    help="How many hits to show (50).",
)
@click.option(
    "--offset", type=click.IntRange(min=0), default=0, metavar="N", help="How many hits to skip."
)
@click.option(
    "--sort",
    type=click.Choice(get_args(Sort)),
    default="newest",
    help="Which hits come first (newest).",
)
@json_option
def search(query: tuple[str, ...], limit: int, offset: int, sort: Sort, as_json: bool) -> None:
    """Find mail, events, contacts, files and pages, offline."""
    results = _find(" ".join(query) + " ", limit, offset, sort)  # the last word is complete too
    if as_json:
        say_json([_as_json(hit) for hit in results.hits])
    else:
        for hit in results.hits:
            _show(hit)
        say(msg("{counts}.", counts=hits.tally(len(results.hits), limit, offset)), err=True)
    for note in results.notes:
        say(note, colour="yellow", err=True)
    for account in results.skipped:
        say(hits.skipped(account), colour="yellow", err=True)
    if results.indexing and (results.left or not results.skipped):
        say(hits.growing(results.left), colour="yellow", err=True)


def update_index(client: Client) -> None:
    """Wait until all that has arrived can be found."""
    over = threading.Event()

    def watch() -> None:
        most = 0
        with _progress() as show, suppress(EngineGone):
            while not over.wait(_LOOK_EVERY_S):
                left = client.overview().index_left
                most = max(most, left)
                show(most - left, most)

    watcher = threading.Thread(target=watch, name="progress", daemon=True)
    watcher.start()
    try:
        client.index()
    finally:
        over.set()
        watcher.join()


def _find(query: str, limit: int, offset: int, sort: Sort) -> Results:
    client = Client(templates=True)
    with suppress(EngineGone):
        return client.search(query, limit, offset, sort)
    from desktopsync.daemon.searching import search_offline

    with _progress() as show:
        return search_offline(client.profile, query, limit, show, offset, sort)


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on the terminal, once there is something to wait for."""
    bar: Progress | None = None

    def show(done: int, total: int) -> None:
        nonlocal bar
        if not bar and done < total and sys.stderr.isatty():
            bar = stack.enter_context(_bar())
        if bar:
            bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)

    with ExitStack() as stack:
        yield show


def _bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    columns = (
        tr("Indexing"),
        BarColumn(30),
        "{task.completed:,}/{task.total:,}",
        TimeRemainingColumn(),
    )
    bar = Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
    bar.add_task("", total=0)
    return bar


def _as_json(hit: Hit) -> dict[str, object]:
    date = hits.local_time(hit.date).isoformat(timespec="seconds")
    return {name: getattr(hit, name) for name in hit.__struct_fields__} | {"date": date}


def _show(hit: Hit) -> None:
    day = hits.local_time(hit.date).date().isoformat()
    removed = _styled(f"  [{tr('Removed')}]", fg="red") if hit.removed else ""
    facts = " · ".join(
        filter(None, (day, shown(term(hit.subkind or hit.kind)), hit.account, hit.who))
    )
    in_title = hit.snippet == hit.title
    title = _marked(hits.title(hit), hit.marks if in_title else [], bold=True) + removed
    snippet = "" if in_title else _marked(hit.snippet, hit.marks)
    problem = _styled(shown(hit.problem), fg="yellow") if hit.problem else ""
    lines = _styled(facts, fg="cyan"), snippet, problem, _styled(hit.path, dim=True)
    click.echo("\n  ".join(filter(None, (title, *lines))) + "\n")


def _marked(text: str, marks: list[tuple[int, int]], **style: Any) -> str:
    return "".join(
        _styled(piece, fg="yellow", bold=True) if marked else _styled(piece, **style)
        for piece, marked in hits.pieces(text, marks)
        if piece
    )


def _styled(text: str, **style: Any) -> str:
    return plain(text) if os.environ.get("NO_COLOR") else click.style(plain(text), **style)
