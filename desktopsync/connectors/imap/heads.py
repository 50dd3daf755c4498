"""The sizes, times and headers by which the engine knows a message again."""

from desktopsync.connectors.imap.folders import examine
from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.syntax import parse_fetch, timestamp, uid_set
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Entry, Head

LONGEST = 1 << 16


def read_heads(
    link: Link, folder: Collection, entries: list[Entry], *, headers: bool = True
) -> list[Head]:
    """A header of LONGEST bytes may have been cut short."""
    wanted = {entry.id for entry in entries}
    uids = uid_set(int(id.partition("-")[2]) for id in wanted)
    header = b" BODY.PEEK[HEADER]<0.%d>" % LONGEST if headers else b""
    request = b"UID FETCH %b (UID RFC822.SIZE INTERNALDATE%b)" % (uids, header)
    view, (tag,) = examine(link, folder, request)
    heads = []
    for fetch in filter(None, map(parse_fetch, link.answers(tag))):
        link.gauge.received(len(fetch.header))
        if (id := f"{view.validity}-{fetch.uid}") in wanted and (fetch.size or fetch.header):
            wanted.remove(id)
            heads.append(Head(id, fetch.header, fetch.size, timestamp(fetch.date) or 0))
    link.check_busy(link.reply(tag))
    if not heads:  # otherwise the refusal is about single messages
        link.require(tag, msg("describe the messages in {name}", name=folder.name))
    return heads
