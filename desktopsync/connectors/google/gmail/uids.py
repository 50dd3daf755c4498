"""Finding the API's messages in Gmail's IMAP. Each list is looked up afresh, so no map is kept."""

import re

from desktopsync.connectors.imap.folders import examine
from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.syntax import NUMBER, QUOTED, parse_fetch, uid_set, unquote
from desktopsync.core.model import Collection, Entry

ALL, TRASH, JUNK = b"\\all", b"\\trash", b"\\junk"
_FOLDER = re.compile(rb"\* LIST \(([^)]*)\) \S+ (%b|\S+)" % QUOTED, re.I)
_MESSAGE_ID = re.compile(rb"X-GM-MSGID %b" % NUMBER, re.I)
_HEX = re.compile(r"[0-9a-f]{1,16}")


def role_of(entry: Entry) -> bytes:
    """All Mail leaves out Trash and Spam. Every other folder is a view of it."""
    tags = entry.tags or ()
    return TRASH if "TRASH" in tags else JUNK if "SPAM" in tags else ALL


def special_folders(link: Link) -> dict[bytes, Collection]:
    """By attribute, as their names follow the account's language. The user may hide any."""
    (tag,) = link.send([b'LIST "" "*"'])
    folders = {}
    for found in filter(None, map(_FOLDER.match, link.answers(tag))):
        name = unquote(found[2]).decode("latin-1")
        for role in {ALL, TRASH, JUNK}.intersection(found[1].lower().split()):
            folders[role] = Collection(name, (name,))
    return folders


def locate(link: Link, folder: Collection, entries: list[Entry]) -> dict[str, Entry]:
    """Those that the folder shows, under the ids that the IMAP connector gives them."""
    wanted = {int(entry.id, 16): entry for entry in entries if _HEX.fullmatch(entry.id)}
    if not wanted:
        return {}
    view, (tag,) = examine(link, folder, b"UID SEARCH " + _any_of(list(wanted)))
    hits = b" ".join(line for line in link.answers(tag) if line.upper().startswith(b"* SEARCH"))
    if not (uids := re.findall(NUMBER, hits)[: len(wanted)]):
        return {}
    # A search does not say which UID is which message.
    (tag,) = link.send([b"UID FETCH %b (UID X-GM-MSGID)" % uid_set(map(int, uids))])
    located = {}
    for answer in link.answers(tag):
        fetch, said = parse_fetch(answer), _MESSAGE_ID.search(answer)
        if fetch and fetch.uid and said and (entry := wanted.pop(int(said[1]), None)):
            located[f"{view.validity}-{fetch.uid}"] = entry
    return located


def _any_of(ids: list[int]) -> bytes:
    """OR takes two keys. Halving keeps the nesting shallow."""
    if half := len(ids) // 2:
        return b"OR %b %b" % (_any_of(ids[:half]), _any_of(ids[half:]))
    return b"X-GM-MSGID %d" % ids[0]
