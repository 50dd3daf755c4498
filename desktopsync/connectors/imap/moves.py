"""Moving messages. A bare EXPUNGE or CLOSE would erase others too, so neither is ever sent.

Without MOVE: UID COPY, a look at the target, the Deleted flag, and UID EXPUNGE of those messages
alone. With neither MOVE nor UIDPLUS the move is refused. Since the reply to an earlier copy may
have been lost, each message is first compared with those like it in the target.
"""

from collections.abc import Generator, Iterator

from desktopsync.connectors.imap.finding import claim, locate, lookalikes, prints
from desktopsync.connectors.imap.folders import examine, select
from desktopsync.connectors.imap.link import FolderRefusal, FolderView, Link
from desktopsync.connectors.imap.syntax import PIPELINED, command, quotable, uid_batches, uid_set
from desktopsync.core.change import Pushed, Receipt, Stale
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import DELETED, Collection, Failed

_ELSEWHERE = msg("Move the message back here, and then move it in your mail program or on the web.")


def move(link: Link, folder: Collection, targets: dict[str, Collection]) -> Iterator[Receipt]:
    """`targets` says where each id goes."""
    yield from (Pushed(id) for id, to in targets.items() if to.id == folder.id)
    if not (ids := [id for id, to in targets.items() if to.id != folder.id]):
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
    groups: dict[str, tuple[Collection, dict[int, str]]] = {}
    for uid, id in present.items():
        groups.setdefault(targets[id].id, (targets[id], {}))[1][uid] = id
    if "MOVE" not in link.offers:
        for to, group in groups.values():
            yield from _copy_and_erase(link, folder, view, group, to)
        return
    batches = [
        ({uid: group[uid] for uid in batch}, to)
        for to, group in groups.values()
        for batch in uid_batches(group)
    ]
    # Only the first command of a round may hold a literal.
    step = PIPELINED if all(quotable(to.encode("latin-1")) for to in groups) else 1
    for start in range(0, len(batches), step):
        some = batches[start : start + step]
        sent = link.send(*(_request(b"MOVE", batch, to) for batch, to in some))
        errors = [_refusal(link, tag, to) for tag, (_, to) in zip(sent, some, strict=True)]
        for (batch, to), error in sorted(zip(some, errors, strict=True), key=lambda e: bool(e[1])):
            moved = (yield from _refused(link, b"MOVE", batch, to, error)) if error else batch
            yield from (Pushed(batch[uid]) for uid in moved)


def _copy_and_erase(
    link: Link, folder: Collection, view: FolderView, present: dict[int, str], to: Collection
) -> Iterator[Receipt]:
    if not view.keeps(DELETED.encode()):
        raise ItemRejected(
            msg("The server lets no message leave {name}.", name=folder.name), remedy=_ELSEWHERE
        )
    originals = prints(link, present)

    def copies_of(uids: list[int], target: FolderView) -> set[int]:
        """Only the whole content can justify erasing."""
        known = {uid: originals[uid] for uid in uids if uid in originals}
        there = lookalikes(link, target, list(known.values()))
        return {uid for uid, message in known.items() if claim(message, there)}

    def reopen() -> bool:
        return select(link, folder)[0].validity == view.validity

    target, _ = examine(link, to)
    copied = copies_of(list(present), target)  # by an earlier try
    unchanged = reopen()
    for batch in uid_batches(present):
        went = []
        if unchanged:
            wanted = {uid: present[uid] for uid in batch if uid not in copied}
            went = yield from _transfer(link, b"COPY", wanted, to)
        if went:  # the server's OK is no proof
            expected = target.count + len(went)
            target, _ = examine(link, to)
            copied.update(went if target.count >= expected else copies_of(went, target))
            yield from (Failed(present[uid], _not_copied(to)) for uid in went if uid not in copied)
            unchanged = reopen()
        safe = sorted(copied.intersection(batch))
        if not unchanged:
            yield from (Stale(present[uid]) for uid in (safe if went else batch))
        elif safe:
            uids, what = uid_set(safe), msg("take the message out of {name}", name=folder.name)
            sent = link.send(
                [b"UID STORE %b +FLAGS.SILENT (\\Deleted)" % uids], [b"UID EXPUNGE " + uids]
            )
            marking, erasing = (link.refusal(tag, what) for tag in sent)
            error = marking or erasing
            yield from (Failed(present[u], error) if error else Pushed(present[u]) for u in safe)


def _not_copied(to: Collection) -> Transient:
    return Transient(
        msg("The server accepted the move, but does not show the message in {name}.", name=to.name)
    )


def _transfer(
    link: Link, verb: bytes, ids: dict[int, str], to: Collection
) -> Generator[Receipt, None, list[int]]:
    """Returns the UIDs that went, after a receipt for each other one."""
    if not ids:
        return []
    (tag,) = link.send(_request(verb, ids, to))
    if error := _refusal(link, tag, to):
        return (yield from _refused(link, verb, ids, to, error))
    return list(ids)


def _request(verb: bytes, ids: dict[int, str], to: Collection) -> list[bytes]:
    return command(b"UID %b %b" % (verb, uid_set(ids)), to.id.encode("latin-1"))


def _refusal(link: Link, tag: bytes, to: Collection) -> ItemRejected | Transient | None:
    return link.refusal(tag, msg("move the message to {name}", name=to.name))


def _refused(
    link: Link, verb: bytes, ids: dict[int, str], to: Collection, error: ItemRejected | Transient
) -> Generator[Receipt, None, list[int]]:
    """As `_transfer`, once the server has refused them together."""
    if isinstance(error, Transient):
        raise error
    if len(ids) == 1 or isinstance(error, FolderRefusal):
        yield from (Failed(id, error) for id in ids.values())
        return []
    went, rows = [], list(ids.items())
    for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):  # one may be to blame for all
        went += yield from _transfer(link, verb, dict(half), to)
    return went
