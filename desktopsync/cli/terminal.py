"""Everything the command line prints or asks goes through here."""

import json
import os
import re
import shlex
import sys
import unicodedata
from collections.abc import Sequence

import click

from desktopsync.core import messages
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.text.language import shown

# Control codes, and the marks that break or reorder a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def plain(text: object) -> str:
    """One line that a terminal shows and does not obey, in the reader's language."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], shown(_text(text)))


def say(text: object = "", *, colour: str | None = None, err: bool = False) -> None:
    line = plain(text)
    if colour and not os.environ.get("NO_COLOR"):
        line = click.style(line, fg=colour)
    click.echo(line, err=err)


def warn(text: object) -> None:
    say(text, colour="red", err=True)


def say_json(value: object) -> None:
    click.echo(json.dumps(messages.plain(value), indent=2))  # all ASCII, so safe anywhere


def table(head: Sequence[str], rows: Sequence[Sequence[object]], notes: Sequence[object]) -> None:
    """Whole numbers are set to the right. Each row's note, or list of them, goes beneath it."""
    cells = [[f"{c:,}" if isinstance(c, int) else plain(c) for c in row] for row in (head, *rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row, note in zip(cells, (None, *notes), strict=True):
        aligned = []
        for cell, width, sample in zip(row, widths, rows[0], strict=True):
            gap = " " * (width - _width(cell))
            aligned.append(gap + cell if isinstance(sample, int) else cell + gap)
        say("  ".join(aligned).rstrip())
        for line in filter(None, note if isinstance(note, list) else [note]):
            say(msg("  {line}", line=line), colour="yellow")


def about(name: str, text: object) -> str:
    return msg("{name}: {state}", name=name, state=text)


def see(command: str) -> str:
    return msg("See: {command}", command=command)


def command(verb: str, name: str) -> str:
    """A command about one account, ready to be pasted into a shell."""
    return f"desktopsync {verb} {shlex.quote(name)}"


def can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def ask_for(question: str, flag: str, *, secret: bool = False) -> str:
    """What `flag` would have given."""
    if not can_ask():
        raise BadInput(
            msg("{question} is needed, and there is no terminal to ask on.", question=question),
            remedy=msg("Give {flag}.", flag=flag),
        )
    answer: str = click.prompt(plain(question), hide_input=secret, err=True)
    return answer if secret else answer.strip()


def agrees(question: str) -> bool:
    """For a command that takes --yes."""
    if not can_ask():
        warn(
            msg(
                "Nothing was changed, since there is no terminal to ask on. To go ahead, add --yes."
            )
        )
        return False
    if click.confirm(plain(question), err=True):
        return True
    say(msg("Nothing was changed."))
    return False


def _text(value: object) -> str:
    """An error gives its Message."""
    return value if isinstance(value, str) else str(value)


def padded(text: str, width: int) -> str:
    """To so many columns, or with one space if it is wider."""
    text = shown(text)
    return text + " " * max(1, width - _width(text))


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))
