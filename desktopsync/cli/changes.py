"""`desktopsync changes` and `purge`."""

import os
import time
from collections.abc import Iterator

import click

from desktopsync.cli.engine import ask
from desktopsync.cli.follow import DONE, FAILED
from desktopsync.cli.terminal import agrees, json_option, say, say_json, table
from desktopsync.core.history import ChangedItem, LoggedChange
from desktopsync.core.messages import count, msg, sentences, series
from desktopsync.ipc.client import Client
from desktopsync.mirror.folder import PRIVATE
from desktopsync.text import words
from desktopsync.text.language import tr

WHEN = "WHEN is a date or time such as 2025-03-01 or 2025-03-01T14:00, or an age such as 3d."
_PAGE = 1000


@click.command(epilog=WHEN)
@click.argument("name", required=False)
@click.option("--since", metavar="WHEN", help="Only the changes from then on.")
@click.option("--show", metavar="ID", help="List the items of this change.")
@click.option("--dismiss", metavar="ID", help="That was me: it needs no review.")
@json_option
def changes(
    name: str | None, since: str | None, show: str | None, dismiss: str | None, as_json: bool
) -> None:
    """Show what was deleted, replaced, moved and relabelled, newest first."""
    if sum(each is not None for each in (since, show, dismiss)) > 1:
        raise click.UsageError(tr("Give only one of --since, --show and --dismiss."))
    if dismiss is not None:
        _dismiss(dismiss, as_json)
    elif show is not None and as_json:
        say_json([item for page in _pages(show) for item in page])
    elif show is not None:
        _show(ask(lambda client: client.change(show)))
    else:
        found, unread = ask(lambda c: (c.changes(name, since), [] if name else [*_unread(c)]))
        (say_json if as_json else _list)(found)
        for each in unread:
            left_out = msg("The changes of {name} are left out: its copy is not there.", name=each)
            say(left_out, colour="yellow", err=True)


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--dry-run", is_flag=True, help="Only show what would be erased.")
@click.option("--yes", is_flag=True, help="Show the preview, but do not ask.")
def purge(ids: tuple[str, ...], dry_run: bool, yes: bool) -> int:
    """Erase for good the old files that these changes keep."""
    found, kept = ask(lambda c: ([*map(c.change, ids)], c.purge(ids, dry_run=True)))
    for change in found:
        say(change.message)
    warning = msg(
        "A purge erases what exists nowhere else: {files}, {size}. It cannot be undone.",
        files=count(kept.files, "file"),
        size=words.size(kept.size),
    )
    say(warning if kept.files else msg("No file is kept for that."), colour="yellow")
    if dry_run or not kept.files:
        say(msg("Nothing was changed."))
        return DONE
    if not (yes or agrees(msg("Erase them for good?"))):
        return FAILED
    gone = ask(lambda client: client.purge(ids))
    say(msg("Erased {files}, {size}.", files=count(gone.files, "file"), size=words.size(gone.size)))
    if left := kept.files - gone.files:
        say(msg("Still kept, for other changes: {files}.", files=count(left, "file")))
    return DONE


def _dismiss(id: str, as_json: bool) -> None:
    ask(lambda client: client.dismiss_change(id))
    change = ask(lambda client: client.change(id))
    if as_json:
        say_json(change)
    else:
        say(sentences(change.message, msg("Dismissed. You can still undo it.")))


def _unread(client: Client) -> Iterator[str]:
    for account in client.accounts():
        if account.size and not os.path.isdir(os.path.join(account.folder, PRIVATE)):
            yield account.name


def _list(found: list[LoggedChange]) -> None:
    if not found:
        say(msg("No changes are on record."))
        return
    now = time.time()
    rows = [(c.id, words.moment(c.at, now), c.account, c.summary, _state(c)) for c in found]
    head = "ID", msg("WHEN"), msg("ACCOUNT"), msg("CHANGE"), msg("STATE")
    table(head, rows, [None] * len(rows))
    say(msg("To list the items of one, run: desktopsync changes --show ID"))
    say(msg("To put them back, run: desktopsync undo ID"))
    if any(change.needs_review for change in found):
        say(msg("If it was you, run: desktopsync changes --dismiss ID"))


def _state(change: LoggedChange) -> str:
    states = {
        msg("needs review"): change.needs_review,
        msg("sent from here"): change.sent,
        msg("dismissed"): change.dismissed,
        msg("undone"): change.undone,
        msg("purged"): change.purged,
    }
    return series(state for state, holds in states.items() if holds)


def _show(change: LoggedChange) -> None:
    say(change.message)
    head = msg("KEY"), msg("FOLDER"), msg("ITEM"), msg("DETAIL")
    for page in _pages(change.id):
        rows = [(str(item.key), item.place, item.title, item.detail) for item in page]
        table(head, rows, [None] * len(rows))
    if change.can_undo:
        say(msg("To put back only some, run: desktopsync undo {id} --item KEY", id=change.id))


def _pages(id: str) -> Iterator[list[ChangedItem]]:
    offset = 0

    def next_page(client: Client) -> list[ChangedItem]:
        return client.change_items(id, offset, _PAGE)

    while page := ask(next_page):
        yield page
        if len(page) < _PAGE:
            return
        offset += _PAGE
