"""Changing flags and Gmail's labels, by differences only, so that other programs' changes stay."""

import re
from collections import defaultdict
from collections.abc import Iterator

from desktopsync.connectors.imap import labels
from desktopsync.connectors.imap.finding import locate
from desktopsync.connectors.imap.link import FolderView, Link
from desktopsync.connectors.imap.syntax import PIPELINED, uid_batches, uid_set
from desktopsync.core.change import Pushed, Receipt
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Failed, Retag, Tags

_FLAG = re.compile(r"\\?[!#$&'+-\[^-z|}~]{1,250}")
_STORES = frozenset({"TRASH", "SPAM"})  # what Gmail has in All Mail is in neither


def check(folder: Collection, tags: Tags) -> None:
    for tag in tags:
        if not (label(folder, tag) or _FLAG.fullmatch(tag)):
            raise ItemRejected(
                msg("IMAP cannot hold the flag {tag!r}.", tag=tag[:250]),
                remedy=msg("Take it off the message."),
            )


def label(folder: Collection, tag: str) -> bytes | None:
    return labels.word(tag) if folder.tag_names else None


def retag(link: Link, folder: Collection, retags: list[Retag]) -> Iterator[Receipt]:
    by_id = {change.id: change for change in retags}
    view, present = yield from locate(link, folder, by_id)
    errors = store(link, folder, view, {uid: by_id[id] for uid, id in present.items()})
    for uid, id in present.items():
        yield Failed(id, errors[uid]) if uid in errors else Pushed(id)


def store(
    link: Link, folder: Collection, view: FolderView, retags: dict[int, Retag]
) -> dict[int, ItemRejected | Transient]:
    """The errors, by UID. A flag that cannot be stored holds back none of a message's others."""
    groups: defaultdict[tuple[bytes, str], list[int]] = defaultdict(list)
    for uid, change in retags.items():
        for tag in change.add:
            groups[b"+", tag].append(uid)
        for tag in change.remove - _STORES if folder.routes else change.remove:
            groups[b"-", tag].append(uid)

    errors: dict[int, ItemRejected | Transient] = {}
    commands: list[tuple[list[int], bytes]] = []
    for (sign, tag), uids in sorted(groups.items()):
        word = label(folder, tag)
        if word or view.keeps(tag.encode()):
            what = b"%bX-GM-LABELS.SILENT (%b)" if word else b"%bFLAGS.SILENT (%b)"
            commands += [
                (batch, what % (sign, word or tag.encode())) for batch in uid_batches(uids)
            ]
        else:
            message = msg(
                "The server does not let the flag {tag} be changed in {name}.",
                tag=tag,
                name=folder.name,
            )
            errors |= dict.fromkeys(uids, ItemRejected(message, remedy=msg("Undo the change.")))
    for start in range(0, len(commands), PIPELINED):
        some = commands[start : start + PIPELINED]
        sent = link.send(*([b"UID STORE %b %b" % (uid_set(batch), what)] for batch, what in some))
        for (batch, _), command in zip(some, sent, strict=True):
            if error := link.refusal(command, msg("change the flags")):
                errors |= dict.fromkeys(batch, error)
    return errors
