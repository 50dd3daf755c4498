"""What a folder's STATUS tells of changes."""

from msgspec.structs import replace

from desktopsync.connectors.imap.labels import naming
from desktopsync.connectors.imap.link import Link
from desktopsync.core.model import Collection

Status = dict[bytes, int]

_COUNTS = (b"MESSAGES", b"UIDNEXT", b"UIDVALIDITY")


def items(link: Link) -> bytes:
    """What to ask for."""
    return b"(%b)" % b" ".join(_fields(link))


def with_token(link: Link, folder: Collection, status: Status) -> Collection:
    """Without a MODSEQ the token is rough: of all flags, it shows only how many are unread."""
    if folder.gathers:  # it changes with the other folders
        return folder
    # The status of the open folder may be as old as its opening.
    if b"MESSAGES" not in status or (link.view and link.view.folder == folder.id):
        return folder
    fields = _fields(link)
    words = [status.get(field) for field in fields]
    exact = b"HIGHESTMODSEQ" in fields and status.get(b"HIGHESTMODSEQ") and None not in words
    if folder.tag_names:
        words.append(naming(folder))
    return replace(folder, token=" ".join(map(str, words)), rough=not exact)


def _fields(link: Link) -> tuple[bytes, ...]:
    return *_COUNTS, b"HIGHESTMODSEQ" if "CONDSTORE" in link.offers else b"UNSEEN"
