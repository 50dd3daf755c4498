"""Making folders, under the names that the server's hierarchy gives them."""

import re
from collections.abc import Iterator

from desktopsync.connectors.imap.folders import PIPELINED, list_names
from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.syntax import QUOTED, command, unquote
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.formats.mail.folder_names import encode_name

Names = tuple[str, ...]

_LONGEST = 1_000
_ROOT = re.compile(rb"\* LIST \([^)]*\) (%b)" % QUOTED, re.I)
_TO_THE_TOP = msg("Move the folder to the top of the mail folder.")
_RENAME = msg("Give the folder another name.")


def make_folders(link: Link, paths: list[Names]) -> Iterator[tuple[Names, ItemRejected | None]]:
    known = {folder.path: name for name, folder in list_names(link)[0].items()}
    delimiter, names = _delimiter(link), []
    for path in paths:
        try:
            name = _new_name(path, known, link.prefix or b"", delimiter)
        except ItemRejected as error:
            yield path, error
            continue
        if name:
            names.append((path, name))
        else:
            yield path, None
    refused = []
    for start in range(0, len(names), PIPELINED):
        batch, made, busy = names[start : start + PIPELINED], {}, None
        tags = [link.send(command(b"CREATE", name))[0] for _, name in batch]
        for (path, name), tag in zip(batch, tags, strict=True):
            refusal = link.refusal(tag, msg("make the folder {path}", path=path[-1]))
            if isinstance(refusal, Transient):
                busy = refusal
            elif refusal:
                refused.append((path, name, refusal))
            else:
                made[path] = name
        # Or many mail programs would not show them.
        for tag in [link.send(command(b"SUBSCRIBE", name))[0] for name in made.values()]:
            link.reply(tag)
        yield from ((path, None) for path in made)
        if busy:
            raise busy
    listed = list_names(link)[0] if refused else {}  # another program may have been quicker
    for path, name, refusal in refused:
        yield path, None if name in listed else refusal


def _new_name(path: Names, known: dict[Names, bytes], prefix: bytes, delimiter: bytes) -> bytes:
    """Empty if the folder is there."""
    if path and path[0].upper() == "INBOX":
        path = ("INBOX", *path[1:])
    if path in known:
        return b""
    _check(path, delimiter)
    if path[0] == "INBOX" and prefix.upper() == b"INBOX" + delimiter:
        raise ItemRejected(msg("This server has no subfolders of INBOX."), remedy=_TO_THE_TOP)
    # A parent keeps the server's own spelling, and its namespace.
    depth = max((depth for depth in range(len(path)) if path[:depth] in known), default=0)
    parts = [*map(encode_name, path[depth:])]
    return (
        delimiter.join([known[path[:depth]], *parts]) if depth else prefix + delimiter.join(parts)
    )


def _delimiter(link: Link) -> bytes:
    """Empty if the server has no hierarchy."""
    (tag,) = link.send([b'LIST "" ""'])
    said = [found[1] for answer in link.answers(tag) if (found := _ROOT.match(answer))]
    link.require(tag, msg("say how its folders are named"))
    return unquote(said[0]) if said else b""


def _check(path: Names, delimiter: bytes) -> None:
    whole, mark = "".join(path), delimiter.decode("latin-1")
    if (
        not (path and all(path))
        or len(whole) > _LONGEST
        or re.search("[\0-\37\ud800-\udfff]", whole)
    ):
        raise ItemRejected(
            msg(
                "A folder's name must be text on one line, of 1 to {longest:,} characters.",
                longest=_LONGEST,
            ),
            remedy=_RENAME,
        )
    if mark and mark in whole:
        raise ItemRejected(
            msg('On this server a folder\'s name cannot hold "{mark}".', mark=mark), remedy=_RENAME
        )
    if len(path) > 1 and not mark:
        raise ItemRejected(msg("This server has no subfolders."), remedy=_TO_THE_TOP)
