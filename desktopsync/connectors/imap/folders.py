"""Listing folders, and opening one."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from desktopsync.connectors.imap import bins, labels
from desktopsync.connectors.imap.link import FolderView, Link
from desktopsync.connectors.imap.settings import ImapAccount
from desktopsync.connectors.imap.status import Status, items, with_token
from desktopsync.connectors.imap.syntax import NUMBER, QUOTED, command, quotable, unquote
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection
from desktopsync.formats.mail.folder_names import decode_name

MAX_FOLDERS = 100_000
MAX_NAME = 4_000
INBOX = Collection("INBOX", ("INBOX",))
PIPELINED = 100  # commands: few enough that sending never waits for us to read
_LIST = re.compile(
    rb'\* LIST \(([^)]*)\) (NIL|%b) (?:(%b|[^ "]+) \(.*\)|(%b|[^"]+?)) *' % ((QUOTED,) * 3),
    re.I | re.S,
)
_STATUS = re.compile(rb'\* STATUS (%b|[^"]+?) \(([^()]*)\) *' % QUOTED, re.I | re.S)
_FACT = re.compile(rb"\* (?:(\d{1,10}) EXISTS|OK \[([A-Z]+)(?: %b)?\])" % NUMBER, re.I)
_PERSONAL = re.compile(rb"\* NAMESPACE \(\((%b)" % QUOTED, re.I)
_PERMANENT = re.compile(rb"\* OK \[PERMANENTFLAGS \(([^)]*)\)", re.I)
_REFUSED = re.compile(rb"\[(NOPERM|UNAVAILABLE|INUSE|SERVERBUG|CORRUPTION|CONTACTADMIN)\]", re.I)
_ABSENT = re.compile(rb"\[(NONEXISTENT|TRYCREATE)\]", re.I)


def list_folders(link: Link, account: ImapAccount) -> tuple[list[Collection], dict[str, Status]]:
    """Every folder that can hold mail, and by id the statuses that the server gave."""
    asked = items(link)
    folders, attributes, statuses = list_names(
        link, asked if "LIST-STATUS" in link.offers else None
    )
    folders = bins.marked(folders, attributes)
    if "X-GM-EXT-1" in link.offers:
        folders = labels.layout(folders, attributes, account.selects)

    if "LIST-STATUS" not in link.offers:  # the list may just have shown that it does not work
        statuses = read_statuses(link, folders, asked)

    # INBOX first, as new mail waits for the folders before it.
    order = sorted(folders, key=lambda name: name != b"INBOX")
    collections = [with_token(link, folders[name], statuses.get(name, {})) for name in order]
    return collections, {folders[name].id: statuses.get(name, {}) for name in order}


def read_statuses(link: Link, folders: Iterable[bytes], asked: bytes) -> dict[bytes, Status]:
    """By name, of those for which the server gives one."""
    statuses: dict[bytes, Status] = {}
    names = [name for name in folders if quotable(name)]
    for start in range(0, len(names), PIPELINED):
        batch = names[start : start + PIPELINED]
        for tag in link.send(*(command(b"STATUS", name, tail=b" " + asked) for name in batch)):
            for answer in link.answers(tag):
                take_status(answer, statuses)
    return statuses


def confirm(link: Link, folder: Collection) -> Collection | None:
    """For a folder that a list has left out. None if the server says that it has no such folder."""
    name = folder.id.encode("latin-1")
    # Which of Gmail's folders are copied is our own choice, and each list makes it anew.
    if not quotable(name) or "X-GM-EXT-1" in link.offers:
        return None
    (tag,) = link.send(command(b"STATUS", name, tail=b" (MESSAGES)"))
    reply = link.reply(tag)
    link.check_busy(reply)
    if not reply.ok and _REFUSED.search(reply.text):
        raise ItemRejected(
            msg(
                "The server would not open the folder {name}: {text}.",
                name=folder.name,
                text=link.words(reply.text),
            ),
            remedy=msg("Its copy is kept. If that is to last, leave the folder out."),
        )
    if not reply.ok and not _ABSENT.search(reply.text):
        _check_inbox(link, b'STATUS "INBOX" (MESSAGES)')
    return folder if reply.ok else None


def examine(link: Link, folder: Collection, *then: bytes) -> tuple[FolderView, list[bytes]]:
    """Open a folder read-only, with the commands `then` sent in the same round trip.

    Returns their tags. Whatever arrives before the folder is known to be open is dropped. Raises
    ItemRejected if the server refuses.
    """
    return _open(link, b"EXAMINE", folder, then)


def select(link: Link, folder: Collection, *then: bytes) -> tuple[FolderView, list[bytes]]:
    """As `examine`, in order to change it. No write may be among `then`: it may be renumbered."""
    view, others = _open(link, b"SELECT", folder, then)
    if not view.writable:
        for other in others:
            link.reply(other)
        raise ItemRejected(
            msg("The folder {name} is read-only on the server.", name=folder.name),
            remedy=msg("Undo the change, or ask the folder's owner for the right to write."),
        )
    return view, others


def _open(
    link: Link, verb: bytes, folder: Collection, then: tuple[bytes, ...]
) -> tuple[FolderView, list[bytes]]:
    link.view = permanent = None
    tail = b" (CONDSTORE)" if "CONDSTORE" in link.offers else b""
    opening = command(verb, folder.id.encode("latin-1"), tail=tail)
    tag, *others = link.send(opening, *([line] for line in then))
    facts: dict[bytes, int] = {}
    for answer in link.answers(tag):
        if found := _FACT.match(answer):
            name = (found[2] or b"EXISTS").upper()
            if name == b"CLOSED":  # all before it was about the previous folder
                facts, permanent = {}, None
            facts[name] = int(found[1] or found[3] or 0)
        elif found := _PERMANENT.match(answer):
            permanent = set(found[1].lower().split())
    reply = link.reply(tag)
    if reply.ok and b"EXISTS" in facts and facts.get(b"UIDVALIDITY"):
        link.view = FolderView(folder.id, facts[b"EXISTS"], facts[b"UIDVALIDITY"])
        link.view.next_uid = facts.get(b"UIDNEXT", 0)
        link.view.modseq = facts.get(b"HIGHESTMODSEQ", 0) if tail else 0
        link.view.writable = b"[READ-ONLY]" not in reply.text.upper()
        link.view.permanent = permanent
        return link.view, others
    for other in others:
        link.reply(other)
    link.check_busy(reply)
    why = msg("it gave no UIDVALIDITY or no count") if reply.ok else link.words(reply.text)
    message = msg("The server would not open the folder {name}: {why}.", name=folder.name, why=why)
    unexplained = not (reply.ok or _REFUSED.search(reply.text) or _ABSENT.search(reply.text))
    if unexplained and folder.id == INBOX.id:
        raise Transient(message)
    if unexplained:
        _check_inbox(link, verb + b' "INBOX"')
    raise ItemRejected(message, soon=unexplained)


def _check_inbox(link: Link, request: bytes) -> None:
    """Every account has one, so a server that refuses this too is busy."""
    if not (reply := link.reply(*link.send([request]))).ok:
        raise link.unavailable(reply.text)


def list_names(
    link: Link, asked: bytes | None = None
) -> tuple[dict[bytes, Collection], dict[bytes, set[bytes]], dict[bytes, Status]]:
    """By name: the folders, their attributes, and their status if some is `asked` for."""
    folders: dict[bytes, Collection] = {}
    attributes: dict[bytes, set[bytes]] = {}
    statuses: dict[bytes, Status] = {}
    wanted = [b"STATUS " + asked] if asked else []
    if "SPECIAL-USE" in link.offers and (asked or "LIST-EXTENDED" in link.offers):
        wanted.insert(0, b"SPECIAL-USE")
    commands = [[b'LIST "" "*"' + (b" RETURN (%b)" % b" ".join(wanted) if wanted else b"")]]
    if link.view and "UNSELECT" in link.offers:
        commands.insert(0, [b"UNSELECT"])
        link.view = None
    asking = link.prefix is None and "NAMESPACE" in link.offers
    sent = link.send(*([[b"NAMESPACE"]] if asking else []), *commands)
    if asking:
        link.prefix = _personal_prefix(link, sent[0])
    tag = sent[-1]
    for number, answer in enumerate(link.answers(tag)):
        if number > 2 * MAX_FOLDERS or len(folders) > MAX_FOLDERS:
            raise link.wire.fail(msg("listed more than {most:,} folders", most=MAX_FOLDERS))
        if answer[:7].upper() != b"* LIST ":
            take_status(answer, statuses)
            continue
        name, path, said = _listed(link, answer)
        if name and not said & {b"\\noselect", b"\\nonexistent"}:
            folders[name], attributes[name] = Collection(name.decode("latin-1"), path), said
    reply, host = link.reply(tag), link.wire.account.host
    link.check_busy(reply)
    if wanted and not (reply.ok and b"INBOX" in folders):  # Strato answers nothing to these
        offers, link.offers = link.offers, link.offers - {"LIST-STATUS", "LIST-EXTENDED"}
        try:
            return list_names(link)
        except Transient:
            link.offers = offers
            raise
    if not reply.ok:
        raise Transient(
            msg(
                "{host} would not list its folders: {text}.", host=host, text=link.words(reply.text)
            )
        )
    if b"INBOX" not in folders:
        raise Transient(
            msg("The list of folders from {host} is incomplete: it has no INBOX.", host=host)
        )
    return _unprefixed(folders, link.prefix or b""), attributes, statuses


def _personal_prefix(link: Link, tag: bytes) -> bytes:
    said = [found[1] for answer in link.answers(tag) if (found := _PERSONAL.match(answer))]
    link.check_busy(link.reply(tag))
    return unquote(said[0]) if said else b""


def _unprefixed(folders: dict[bytes, Collection], prefix: bytes) -> dict[bytes, Collection]:
    """INBOX.Sent is Sent, so that a folder made in the copy is listed where it was made."""
    top, taken = decode_name(prefix[:-1]), {(), *(folder.path for folder in folders.values())}
    return {
        name: replace(folder, path=folder.path[1:])
        if prefix and folder.path[0] == top and folder.path[1:] not in taken
        else folder
        for name, folder in folders.items()
    }


def _listed(link: Link, answer: bytes) -> tuple[bytes, tuple[str, ...], set[bytes]]:
    """Its name, path and attributes."""
    # Skipping a line would make its folder count as deleted.
    if len(answer) > MAX_NAME or not (found := _LIST.fullmatch(answer)):
        raise link.wire.fail(
            msg("listed a folder in a form that cannot be read: {text}", text=link.words(answer))
        )
    name = _name(found[3] or found[4])
    delimiter = b"" if found[2].upper() == b"NIL" else unquote(found[2])
    top, *below = name.split(delimiter) if delimiter else [name]
    # Inbox/Bills lies in INBOX.
    path = tuple(map(decode_name, [b"INBOX" if top.upper() == b"INBOX" else top, *below]))
    return name, path, set(found[1].lower().split())


def take_status(answer: bytes, statuses: dict[bytes, Status]) -> None:
    if (found := _STATUS.fullmatch(answer)) and len(statuses) < MAX_FOLDERS:
        fields = re.findall(rb"\b([A-Z]+) %b" % NUMBER, found[2].upper())
        statuses[_name(found[1])] = {key: int(value) for key, value in fields}


def _name(word: bytes) -> bytes:
    name = unquote(word)
    return b"INBOX" if name.upper() == b"INBOX" else name
