"""The Maildirs of mbsync, offlineimap, lieer and mail servers."""

import os
import re

from msgspec.structs import replace

from desktopsync.core.messages import msg
from desktopsync.core.model import DELETED
from desktopsync.formats.mail.folder_names import decode_name
from desktopsync.formats.mail.saved_mail import SavedMessage
from desktopsync.importers import keywords, single
from desktopsync.importers.entries import Entry, OnDisk
from desktopsync.importers.steps import DONE, Format, Items, Reading
from desktopsync.mirror import maildir
from desktopsync.mirror.arrival import arrival_time

_LIEER = re.compile(r"([0-9a-f]{11,16})(?:[:;!]2,[A-Za-z]*)?")
_DOWNLOADED = re.compile(r"([0-9]{1,12})[._].*,U=\d")
_LETTERS = re.compile(r"[:;!]2,([A-Za-z]*)\Z")
_KEYWORD = re.compile(rb"^(\d{1,2}) (\S+)", re.M)
_BOOKKEEPING = re.compile(
    r"dovecot(?:-(?:uid|keywords|acl|virtual|attributes).*|\.(?:index|list|mailbox|sieve|svbin).*)"
    r"|maildirfolder|maildirsize|courier(?:imap|pop)\w+"
)


def is_maildir(folder: Entry) -> bool:
    def has(name: str) -> bool:
        return bool((part := folder.find(name)) and part.is_folder)

    return has("cur") or (has("new") and (has("tmp") or len(folder.children) == 1))


def is_part(folder: Entry | None) -> bool:
    """Whether it is the `cur`, `new` or `tmp` of a Maildir."""
    if not (folder and folder.name in maildir.PARTS and folder.parent):
        return False
    return folder.parent.fact(is_maildir)


def is_bookkeeping(entry: Entry) -> bool:
    if entry.name == "subscriptions":
        return bool(not entry.is_folder and entry.parent and entry.parent.fact(is_maildir))
    return bool(_BOOKKEEPING.fullmatch(entry.name))


def _keywords(part: Entry) -> dict[str, str]:
    """Dovecot gives each a small letter in the names of files."""
    listed = part.sibling("dovecot-keywords")
    lines = _KEYWORD.findall(listed.start) if listed else []
    return {chr(ord("a") + int(number)): decode_name(name) for number, name in lines}


def _read(entry: Entry, at: Reading) -> Items:
    if isinstance(entry, OnDisk) and os.path.islink(entry.where):
        raise ValueError(msg("It is no ordinary file"))
    name = entry.name
    lieer = _LIEER.fullmatch(name)
    flags, is_ours = maildir.flags(name), bool(maildir.parse(f"cur/{name}"))
    is_thunderbirds = not (info := _LETTERS.search(name)) and b"X-Mozilla-Status:" in entry.start
    # Unless they are told otherwise, mbsync and offlineimap leave the time of the download.
    arrived_at = arrival_time(name, entry.modified_at)
    named = _DOWNLOADED.match(name)
    found = single.read(
        entry,
        () if lieer else at.folder,
        None if is_thunderbirds else flags - {DELETED} if is_ours else flags,
        None if named and abs(int(named[1]) - arrived_at) < 60 else arrived_at,
        trust_time=is_ours,
    )
    if isinstance(found, SavedMessage):
        if info and entry.parent and (known := entry.parent.fact(_keywords)):
            found = keywords.added(found, [known[one] for one in info[1] if one in known])
        if lieer:
            found = replace(found, service_id=f"{int(lieer[1], 16):x}")
    yield DONE, 1, found


def decoded_folder(folder: tuple[str, ...]) -> tuple[str, ...]:
    """Programs name a directory as the server spells the folder."""
    return tuple(decode_name(name.encode()) if name.isascii() else name for name in folder)


FORMAT = Format(lambda entry: is_part(entry.parent), _read)
