"""`desktopsync versions`."""

import shutil
from pathlib import Path

import click

from desktopsync.cli.conflicts import show_comparison
from desktopsync.cli.engine import ask
from desktopsync.cli.follow import DONE
from desktopsync.cli.restoring import send_back
from desktopsync.cli.terminal import json_option, say, say_json, table
from desktopsync.core.errors import BadInput
from desktopsync.core.history import ItemVersion
from desktopsync.core.merge import LARGEST_TEXT, is_text
from desktopsync.core.messages import msg
from desktopsync.ipc.conflicts import compare_files
from desktopsync.text import words
from desktopsync.text.language import tr

_OPEN = {True: msg("current"), False: ""}


@click.command()
@click.argument("path")
@click.option("--show", type=int, metavar="N", help="Print version N, if it is text.")
@click.option(
    "--compare", type=int, metavar="N", help="Show how version N differs from the newest."
)
@click.option("--save", type=(int, Path), metavar="N FILE", help="Save version N as a new file.")
@click.option(
    "--make-current",
    type=int,
    metavar="N",
    help="Put version N in place in the account. The present one is kept.",
)
@json_option
def versions(
    path: str,
    show: int | None,
    compare: int | None,
    save: tuple[int, Path] | None,
    make_current: int | None,
    as_json: bool,
) -> int:
    """List the versions of a file, event, contact or page, newest first.

    PATH is where it is or was in the copy.
    """
    if as_json + sum(each is not None for each in (show, compare, save, make_current)) > 1:
        raise click.UsageError(
            tr("Give only one of --show, --compare, --save, --make-current and --json.")
        )
    found = ask(lambda client: client.versions(path))
    if show is not None:
        _print(_numbered(found, show))
    elif compare is not None:
        _compare(found, compare)
    elif save:
        _save(_numbered(found, save[0]), save[1].expanduser(), Path(path).name)
    elif make_current is not None:
        if not (chosen := _numbered(found, make_current)).current:
            return send_back([chosen.file])
        say(msg("That version is the current one."))
    elif as_json:
        say_json(found)
    else:
        _list(found)
    return DONE


def _list(found: list[ItemVersion]) -> None:
    """The oldest is 1, so a version keeps its number when another arrives."""
    rows = [
        (
            len(found) - age,
            words.moment(version.at, 0),
            words.moment(version.until, 0) if version.until else _OPEN[version.current],
            words.size(version.size),
            version.file or msg("purged"),
        )
        for age, version in enumerate(found)
    ]
    table(("N", msg("WRITTEN"), msg("UNTIL"), msg("SIZE"), msg("FILE")), rows, [None] * len(rows))
    if not all(version.current for version in found):
        say(msg("To use one, add --show N, --compare N, --save N FILE or --make-current N."))


def _numbered(found: list[ItemVersion], number: int) -> ItemVersion:
    if not 1 <= number <= len(found):
        raise BadInput(
            msg("There is no version {number}.", number=number),
            remedy=msg("Give a number from 1 to {last}.", last=len(found)),
        )
    if not found[-number].file:
        raise BadInput(
            msg("Version {number} is no longer in the copy.", number=number),
            remedy=msg("Choose another version."),
        )
    return found[-number]


def _print(version: ItemVersion) -> None:
    with open(version.file, "rb") as file:
        content = file.read(LARGEST_TEXT + 1)
    if len(content) > LARGEST_TEXT or not is_text(content):
        raise BadInput(
            msg("Only text up to {size} can be printed.", size=words.size(LARGEST_TEXT)),
            remedy=msg("Use --save N FILE, and open that file."),
        )
    for line in content.decode("utf-8-sig").splitlines():
        say(line.expandtabs())


def _compare(found: list[ItemVersion], number: int) -> None:
    comparison = compare_files(_numbered(found, number).file, _numbered(found, len(found)).file)
    old, new = (msg("Version {number}", number=each) for each in (number, len(found)))
    show_comparison(comparison, old, new)


def _save(version: ItemVersion, to: Path, name: str) -> None:
    if to.is_dir():
        to /= name
    try:
        with open(version.file, "rb") as source, open(to, "xb") as target:
            shutil.copyfileobj(source, target)
    except FileExistsError:
        raise BadInput(
            msg("{file} exists already.", file=to), remedy=msg("Give the name of a new file.")
        ) from None
    say(msg("Saved as {file}", file=to))
