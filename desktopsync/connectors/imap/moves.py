"""Moving messages. A bare EXPUNGE or CLOSE would erase others too, so neither is ever sent.

Without MOVE: UID COPY, the Deleted flag, and UID EXPUNGE of those messages alone. With neither MOVE
nor UIDPLUS the move is refused. After a lost reply to a copy, each message is first compared with
those like it in the target.
"""

from collections.abc import Generator, Iterator

from desktopsync.connectors.imap.finding import claim, locate, lookalikes, prints
from desktopsync.connectors.imap.folders import examine, select
from desktopsync.connectors.imap.link import FolderRefusal, FolderView, Link
from desktopsync.connectors.imap.syntax import command, uid_batches, uid_set
from desktopsync.core.change import Pushed, Receipt, Stale
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import DELETED, Collection, Failed

_ELSEWHERE = msg("Move the message back here, and then move it in your mail program or on the web.")


def move(link: Link, folder: Collection, to: Collection, ids: list[str]) -> Iterator[Receipt]:
    if to.id == folder.id:
        yield from map(Pushed, ids)
        return
    if not link.offers & {"MOVE", "UIDPLUS"}:
        raise ItemRejected(
            msg(
                "This server cannot move one message without erasing all that are marked as "
                "deleted."
            ),
            remedy=_ELSEWHERE,
        )
    view, present = yield from locate(link, folder, ids)
    if "MOVE" in link.offers:
        for batch in uid_batches(present):
            moved = yield from _transfer(link, b"MOVE", {uid: present[uid] for uid in batch}, to)
            yield from (Pushed(present[uid]) for uid in moved)
    elif present:
        yield from _copy_and_erase(link, folder, view, present, to)


def _copy_and_erase(
    link: Link, folder: Collection, view: FolderView, present: dict[int, str], to: Collection
) -> Iterator[Receipt]:
    if not view.keeps(DELETED.encode()):
        raise ItemRejected(
            msg("The server lets no message leave {name}.", name=folder.name), remedy=_ELSEWHERE
        )
    # An earlier try may have made the copy. Only the whole content can justify erasing.
    originals = prints(link, present)
    examine(link, to)
    there = lookalikes(link, originals.values())
    copied = {uid for uid, message in originals.items() if claim(message, there)}
    if select(link, folder)[0].validity != view.validity:
        yield from map(Stale, present.values())
        return
    for batch in uid_batches(present):
        wanted = {uid: present[uid] for uid in batch if uid not in copied}
        safe = [*copied.intersection(batch), *(yield from _transfer(link, b"COPY", wanted, to))]
        if safe:
            uids, what = uid_set(safe), msg("take the message out of {name}", name=folder.name)
            sent = link.send(
                [b"UID STORE %b +FLAGS.SILENT (\\Deleted)" % uids], [b"UID EXPUNGE " + uids]
            )
            marking, erasing = (link.refusal(tag, what) for tag in sent)
            error = marking or erasing
            yield from (Failed(present[u], error) if error else Pushed(present[u]) for u in safe)


def _transfer(
    link: Link, verb: bytes, ids: dict[int, str], to: Collection
) -> Generator[Receipt, None, list[int]]:
    """Returns the UIDs that went, after a receipt for each other one."""
    if not ids:
        return []
    request = command(b"UID %b %b" % (verb, uid_set(ids)), to.id.encode("latin-1"))
    (tag,) = link.send(request)
    if not (error := link.refusal(tag, msg("move the message to {name}", name=to.name))):
        return list(ids)
    if isinstance(error, Transient):
        raise error
    if len(ids) == 1 or isinstance(error, FolderRefusal):
        yield from (Failed(id, error) for id in ids.values())
        return []
    went, rows = [], list(ids.items())
    for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):  # one may be to blame for all
        went += yield from _transfer(link, verb, dict(half), to)
    return went
