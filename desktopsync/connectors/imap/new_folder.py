"""Making a folder, under the name that the server's hierarchy gives it."""

import re

from desktopsync.connectors.imap.folders import list_names
from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.syntax import QUOTED, command, encode_name, unquote
from desktopsync.core.errors import ItemRejected

_LONGEST = 1_000
_ROOT = re.compile(rb"\* LIST \([^)]*\) (%b)" % QUOTED, re.I)
_PERSONAL = re.compile(rb"\* NAMESPACE \(\((%b)" % QUOTED, re.I)
_RENAME = "Give the folder another name."


def make_folder(link: Link, path: tuple[str, ...]) -> None:
    folders, _, _ = list_names(link)
    known = {folder.path: name for name, folder in folders.items()}
    if path and path[0].upper() == "INBOX":
        path = ("INBOX", *path[1:])
    if path in known:
        return
    prefix, delimiter = _hierarchy(link)
    _check(path, delimiter)
    # A parent keeps the server's own spelling, and its namespace.
    depth = max((depth for depth in range(len(path)) if path[:depth] in known), default=0)
    parts = [*map(encode_name, path[depth:])]
    name = delimiter.join([known[path[:depth]], *parts] if depth else parts)
    if not (depth or name.startswith(prefix)):
        name = prefix + name
    if name in folders:
        return
    (tag,) = link.send(command(b"CREATE", name))
    refusal = link.refusal(tag, f"make the folder {path[-1]}")
    if refusal and name not in list_names(link)[0]:  # another program may have been quicker
        raise refusal
    link.reply(*link.send(command(b"SUBSCRIBE", name)))  # or many mail programs would not show it


def _hierarchy(link: Link) -> tuple[bytes, bytes]:
    """The prefix of the user's own folders, and the delimiter. Either may be empty."""
    prefix = delimiter = b""
    for tag in link.send(
        [b'LIST "" ""'], *([[b"NAMESPACE"]] if "NAMESPACE" in link.offers else [])
    ):
        for answer in link.answers(tag):
            if found := _ROOT.match(answer):
                delimiter = unquote(found[1])
            elif found := _PERSONAL.match(answer):
                prefix = unquote(found[1])
        link.require(tag, "say how its folders are named")
    return prefix, delimiter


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
        raise ItemRejected("This server has no subfolders.", remedy="Move the folder to the top.")
