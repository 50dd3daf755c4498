"""New messages, by APPEND. As it cannot be repeated safely, a second try looks before it sends."""

import codecs
import re
from collections.abc import Generator, Iterable, Iterator

from desktopsync.connectors.imap import flags
from desktopsync.connectors.imap.finding import Print, claim, lookalikes, print_of, prints, search
from desktopsync.connectors.imap.folders import select
from desktopsync.connectors.imap.link import Link, Literal, View
from desktopsync.connectors.imap.pool import Pool
from desktopsync.connectors.imap.syntax import NUMBER, date_time, quotable, quote, uid_ranges
from desktopsync.connectors.mail.transport import MAX_BODY
from desktopsync.core.change import Body, Create, Pushed, Receipt
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.model import DELETED, Collection, Failed, Retag

_HELD_BYTES = 8 << 20  # in memory at once; a larger message is streamed, by itself
_LIMIT = re.compile(r"APPENDLIMIT=([0-9]{1,20})")
_MADE = re.compile(rb"\[APPENDUID %b ([\d:,]+)\]" % NUMBER, re.I)


def check(folder: Collection, create: Create) -> None:
    if not create.body:
        raise ItemRejected("A message cannot be empty.")
    if create.body.size > MAX_BODY:
        raise _too_large(MAX_BODY)
    flags.check(folder, create.tags)


def upload(pool: Pool, folder: Collection, creates: list[Create]) -> Iterator[Receipt]:
    held: list[_Message] = []
    room = _HELD_BYTES
    for create in creates:
        try:
            message = _Message(create)
        except ItemRejected as error:
            yield Failed(create.id, error)
            continue
        if held and message.print.size > room:
            yield from _send(pool, folder, held)
            held, room = [], _HELD_BYTES
        held.append(message)
        room -= message.print.size
    if held:
        yield from _send(pool, folder, held)


class _Message:
    def __init__(self, create: Create) -> None:
        assert create.body
        self.id, self.tags, self.again = create.id, create.tags, create.again
        self._body = create.body
        # Once it is held, a mail program that renames the file cannot spoil a command half sent.
        self._held = list(_on_the_wire(self._body)) if self._body.size <= _HELD_BYTES else None
        self.print = print_of(self.chunks())
        self.print.arrived_at = int(self._body.modified_at)
        self.print.deleted = DELETED in self.tags

    def chunks(self) -> Iterable[bytes]:
        return self._held or _on_the_wire(self._body)


def _on_the_wire(body: Body) -> Iterator[bytes]:
    """Every line ends in CRLF, and an editor's byte order mark is left out."""
    pending = b""
    for offset in range(0, body.size, _HELD_BYTES):
        data = pending + body.read(offset, _HELD_BYTES)
        pending = b"\r" if data.endswith(b"\r") and offset + _HELD_BYTES < body.size else b""
        data = data.removesuffix(pending).removeprefix(b"" if offset else codecs.BOM_UTF8)
        yield data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _send(pool: Pool, folder: Collection, messages: list[_Message]) -> Iterator[Receipt]:
    unanswered = dict.fromkeys(message.id for message in messages)
    try:
        for receipt in pool.stream(lambda link: _Batch(link, folder).send(messages)):
            del unanswered[receipt.id]
            yield receipt
    except ItemRejected as error:  # as when a streamed file changes: later ones may still go
        yield from (Failed(id, error) for id in unanswered)


class _Batch:
    def __init__(self, link: Link, folder: Collection) -> None:
        self._link, self._folder = link, folder
        self._view, _ = select(link, folder)

    def send(self, messages: list[_Message]) -> Iterator[Receipt]:
        doubted = [message for message in messages if message.again]
        found = _pair(doubted, lookalikes(self._link, (message.print for message in doubted)))
        yield from self._finish(found, found=True)
        limit = min(map(int, _LIMIT.findall(" ".join(self._link.offers))), default=MAX_BODY)
        fitting = []
        for message in messages:
            if message in found:
                continue
            if message.print.size > limit:
                yield Failed(message.id, _too_large(limit))
            else:
                message.again = True  # the pool may begin anew on another connection
                fitting.append(message)
        together = {"MULTIAPPEND", "LITERAL+"} <= self._link.offers and len(fitting) > 1
        made = yield from self._append([fitting] if together else [[one] for one in fitting])
        if unknown := [message for message, uid in made.items() if not uid]:
            made |= _pair(unknown, self._arrivals(unknown, made.values()))
        yield from self._finish(made, found=False)

    def _append(
        self, groups: list[list[_Message]]
    ) -> Generator[Receipt, None, dict[_Message, int]]:
        """A command for each group. Returns the UIDs, with 0 where the server named none."""
        link = self._link
        made: dict[_Message, int] = {}
        sent = [link.upload(self._literals(group)) for group in groups]
        for group, tag in zip(groups, sent, strict=True):
            if not (error := link.refusal(tag, "take this message")):
                uids = _appended(link.reply(tag).text, self._view, len(group))
                made |= dict(zip(group, uids, strict=True))
            elif len(group) == 1:
                yield Failed(group[0].id, error)
            else:  # all or none are stored (RFC 3502)
                made |= yield from self._append([[one] for one in group])
        return made

    def _literals(self, group: list[_Message]) -> list[Literal]:
        name = self._folder.id.encode("latin-1")
        literals = [] if quotable(name) else [Literal(b"APPEND", len(name), [name])]
        for message in group:
            plain = (tag.encode() for tag in message.tags if not flags.label(self._folder, tag))
            kept = b" ".join(sorted(filter(self._view.keeps, plain)))
            words = b"" if literals else b"APPEND " + quote(name)
            words += b" (%b) %b" % (kept, date_time(message.print.arrived_at or 0))
            literals.append(Literal(words, message.print.size, message.chunks()))
        return literals

    def _arrivals(self, messages: list[_Message], taken: Iterable[int]) -> dict[int, Print]:
        """What may be them. They are stored, so a refusal to look must not count against them."""
        link, first = self._link, self._view.next_uid
        try:
            self._view, _ = select(link, self._folder)  # an open folder may not show them
            if not first:
                return lookalikes(link, (message.print for message in messages))
            uids = search(link, [b"UID %d:*" % first]).difference(taken)
            return prints(link, (uid for uid in uids if uid >= first))
        except ItemRejected:
            return {}

    def _finish(self, uids: dict[_Message, int], *, found: bool) -> Iterator[Receipt]:
        """APPEND takes none of Gmail's labels, so they follow."""
        retags = {
            uid: Retag(
                message.id, frozenset(t for t in message.tags if flags.label(self._folder, t))
            )
            for message, uid in uids.items()
            if uid
        }
        errors = flags.store(self._link, self._folder, self._view, retags)
        for message, uid in uids.items():
            if isinstance(error := errors.get(uid), Transient):
                raise error
            yield Pushed(message.id, f"{self._view.validity}-{uid}" if uid else None, found)


def _pair(messages: list[_Message], among: dict[int, Print]) -> dict[_Message, int]:
    pairs: dict[_Message, int] = {}
    for rewritten in (False, True):
        for message in reversed(messages):
            if message not in pairs and (uid := claim(message.print, among, rewritten=rewritten)):
                pairs[message] = uid
    return pairs


def _appended(reply: bytes, view: View, count: int) -> list[int]:
    if (said := _MADE.search(reply)) and int(said[1]) == view.validity:
        runs = list(uid_ranges(said[2], 2**32 - 1))
        if sum(map(len, runs)) == count:
            return [uid for run in runs for uid in run]
    return [0] * count


def _too_large(limit: int) -> ItemRejected:
    return ItemRejected(
        f"The server takes no message of more than {limit:,} bytes.",
        remedy="Move the file out of the mail folder.",
    )
