"""Making a folder, under the name that the server's hierarchy gives it."""

import re

from desktopsync.connectors.imap.folders import list_names
from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.syntax import QUOTED, command, encode_name, unquote
from desktopsync.core.errors import ItemRejected

_LONGEST = 1_000
_ROOT = re.compile(rb"\* LIST \([^)]*\) (%b)" % QUOTED, re.I)
_TO_THE_TOP = "Move the folder to the top of the mail folder."
_RENAME = "Give the folder another name."


def make_folder(link: Link, path: tuple[str, ...]) -> None:
    folders, _, _ = list_names(link)
    known = {folder.path: name for name, folder in folders.items()}
    if path and path[0].upper() == "INBOX":
        path = ("INBOX", *path[1:])
    if path in known:
        return
    prefix, delimiter = link.prefix or b"", _delimiter(link)
    _check(path, delimiter)
    if path[0] == "INBOX" and prefix.upper() == b"INBOX" + delimiter:
        raise ItemRejected("This server has no subfolders of INBOX.", remedy=_TO_THE_TOP)
    # A parent keeps the server's own spelling, and its namespace.
    depth = max((depth for depth in range(len(path)) if path[:depth] in known), default=0)
    parts = [*map(encode_name, path[depth:])]
    name = delimiter.join([known[path[:depth]], *parts] if depth else parts)
    name = name if depth else prefix + name
    (tag,) = link.send(command(b"CREATE", name))
    refusal = link.refusal(tag, f"make the folder {path[-1]}")
    if refusal and name not in list_names(link)[0]:  # another program may have been quicker
        raise refusal
    link.reply(*link.send(command(b"SUBSCRIBE", name)))  # or many mail programs would not show it


def _delimiter(link: Link) -> bytes:
    """Empty if the server has no hierarchy."""
    (tag,) = link.send([b'LIST "" ""'])
    said = [found[1] for answer in link.answers(tag) if (found := _ROOT.match(answer))]
    link.require(tag, "say how its folders are named")
    return unquote(said[0]) if said else b""


def _check(path: tuple[str, ...], delimiter: bytes) -> None:
    whole, mark = "".join(path), delimiter.decode("latin-1")
    if (
        not (path and all(path))
        or len(whole) > _LONGEST
        or re.search("[\0-\37\ud800-\udfff]", whole)
    ):
        raise ItemRejected(
            f"A folder's name must be text on one line, of 1 to {_LONGEST:,} characters.",
            remedy=_RENAME,
        )
    if mark and mark in whole:
        raise ItemRejected(f'On this server a folder\'s name cannot hold "{mark}".', remedy=_RENAME)
    if len(path) > 1 and not mark:
        raise ItemRejected("This server has no subfolders.", remedy=_TO_THE_TOP)
