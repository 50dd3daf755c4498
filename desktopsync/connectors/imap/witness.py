"""Tells a busy server from bad messages, by asking it for other messages.

Servers throttle with a plain NO in words of their own, so the words say nothing.
"""

import random
from collections.abc import Container

from desktopsync.connectors.imap.folders import INBOX, examine
from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.syntax import BODY, parse_fetch
from desktopsync.core.errors import ItemRejected
from desktopsync.core.model import Collection

_CANDIDATES = 20
_ASKED = 2


def sends_others(link: Link, folder: Collection, suspects: Container[int]) -> bool:
    """Also true if there are no others. It may leave another folder open.

    They are picked by chance, so that a few damaged ones cannot pass for a busy server for ever.
    """
    refused = False
    for place in {INBOX.id: INBOX, folder.id: folder}.values():
        try:
            uids = _some_uids(link, place)
        except ItemRejected:
            continue
        others = [uid for uid in uids or () if place.id != folder.id or uid not in suspects]
        refused |= uids is None or bool(others)
        for uid in random.sample(others, min(_ASKED, len(others))):
            if link.reply(*link.send([b"UID FETCH %d %b" % (uid, BODY)])).ok:
                return True
    return not refused


def _some_uids(link: Link, folder: Collection) -> list[int] | None:
    """None if the server refuses."""
    view = link.view if link.view and link.view.folder == folder.id else examine(link, folder)[0]
    if not view.count:
        return []
    if link.uids_only:
        request = b"UID FETCH 1:* (UID) (PARTIAL -1:-%d)" % _CANDIDATES
    else:
        low = random.randint(1, max(1, view.count - _CANDIDATES + 1))
        request = b"FETCH %d:%d (UID)" % (low, min(view.count, low + _CANDIDATES - 1))
    (tag,) = link.send([request])
    uids = [fetch.uid for fetch in map(parse_fetch, link.answers(tag)) if fetch and fetch.uid]
    return uids if link.reply(tag).ok or uids else None
