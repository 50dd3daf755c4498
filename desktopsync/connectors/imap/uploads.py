"""New messages, by APPEND. Each is read back, and a second try looks before it sends.

A batch goes in one command with MULTIAPPEND and LITERAL+, pipelined with LITERAL+ alone, and
otherwise at a round trip a message. One command then downloads it for comparison, which allows for
a server that adds to the header or encodes the text anew. If the server names no UID, or a wrong
one, the folder's new messages are compared. After a lost reply, a message is looked for by its
Message-ID, size and arrival time.
"""

import codecs
import re
from collections.abc import Container, Generator, Iterable, Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from desktopsync.connectors.imap import flags
from desktopsync.connectors.imap.finding import claim, lookalikes, prints, uids_from
from desktopsync.connectors.imap.folders import examine, select
from desktopsync.connectors.imap.link import FolderView, Link, Literal
from desktopsync.connectors.imap.syntax import NUMBER, date_time, quotable, quote, uid_ranges
from desktopsync.connectors.imap.turns import Turns, close_folder
from desktopsync.connectors.mail.transport import MAX_BODY
from desktopsync.core.change import Body, Create, Pushed, Receipt, damaged, lost, unanswered
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.fingerprint import Print, is_altered, is_damaged, print_of, stands_for
from desktopsync.core.messages import msg
from desktopsync.core.model import DELETED, Collection, Failed, Retag

_HELD_BYTES = 8 << 20  # in memory at once; a larger message is streamed, by itself
_MOST_DAMAGED = 2  # copies of one message that a server may be left with
_LIMIT = re.compile(r"APPENDLIMIT=([0-9]{1,20})")
_MADE = re.compile(rb"\[APPENDUID %b ([\d:,]+)\]" % NUMBER, re.I)


def check(folder: Collection, create: Create) -> None:
    if not create.body:
        raise ItemRejected(msg("A message cannot be empty."))
    if create.body.size > MAX_BODY:
        raise _too_large(MAX_BODY)
    flags.check(folder, create.tags)


def upload(turns: Turns, folder: Collection, creates: list[Create]) -> Iterator[Receipt]:
    held: list[_Message] = []
    room = _HELD_BYTES
    for create in creates:
        try:
            message = _Message(create)
        except ItemRejected as error:
            yield Failed(create.id, error)
            continue
        if held and message.print.size > room:
            yield from _send(turns, folder, held)
            held, room = [], _HELD_BYTES
        held.append(message)
        room -= message.print.size
    if held:
        yield from _send(turns, folder, held)


class _Message:
    def __init__(self, create: Create) -> None:
        assert create.body
        self.id, self.tags, self.again = create.id, create.tags, create.again
        self.under_way, self._body = create.under_way, create.body
        # Once it is held, a mail program that renames the file cannot spoil a command half sent.
        self._held = list(_on_the_wire(self._body)) if self._body.size <= _HELD_BYTES else None
        self.print = print_of(self.chunks())
        self.print.arrived_at = int(self._body.modified_at)
        self.print.deleted = DELETED in self.tags

    def chunks(self) -> Iterable[bytes]:
        return self._held or _on_the_wire(self._body)

    def may_be(self, stored: Print, *, new: bool) -> bool:
        """Whether a server may have made that of it. `new` says that it has only just come."""
        own = self.print
        alike = (
            stored.message_id == own.message_id if own.message_id else stored.fields == own.fields
        )
        dated, same_text = stored.arrived_at == own.arrived_at, stored.text == own.text
        if (new or dated) and same_text and stands_for(stored, own):
            return True
        if new:
            return alike or (dated and same_text)
        return alike and (dated or (same_text and stored.fields == own.fields))

    def is_damaged(self, stored: Print, *, new: bool) -> bool:
        return self.may_be(stored, new=new) and is_damaged(stored, self.print, self.chunks())


def _on_the_wire(body: Body) -> Iterator[bytes]:
    """Every line ends in CRLF, and an editor's byte order mark is left out."""
    pending = b""
    for offset in range(0, body.size, _HELD_BYTES):
        data = pending + body.read(offset, _HELD_BYTES)
        pending = b"\r" if data.endswith(b"\r") and offset + _HELD_BYTES < body.size else b""
        data = data.removesuffix(pending).removeprefix(b"" if offset else codecs.BOM_UTF8)
        yield data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _send(turns: Turns, folder: Collection, messages: list[_Message]) -> Iterator[Receipt]:
    waiting = dict.fromkeys(message.id for message in messages)
    try:
        for receipt in turns.write(folder, lambda link: _Batch(link, folder).send(messages)):
            del waiting[receipt.id]
            yield receipt
    except ItemRejected as error:  # as when a streamed file changes: later ones may still go
        yield from (Failed(id, error) for id in waiting)


class _Batch:
    def __init__(self, link: Link, folder: Collection) -> None:
        self._link, self._folder = link, folder
        self._view, _ = select(link, folder)

    def send(self, messages: list[_Message]) -> Iterator[Receipt]:
        link, doubted = self._link, [message for message in messages if message.again]
        there = self._earlier(doubted)
        read = dict(there)  # pairing takes them out
        found = _pair(doubted, there, new=())
        yield from self._finish(found, read, found=True)
        limit = min(map(int, _LIMIT.findall(" ".join(link.offers))), default=MAX_BODY)
        fitting = []
        for message in messages:
            if message in found:
                continue
            if message.print.size > limit:
                yield Failed(message.id, _too_large(limit))
            elif message.under_way:
                yield Failed(message.id, unanswered())
            elif sum(message.is_damaged(p, new=False) for p in there.values()) >= _MOST_DAMAGED:
                yield Failed(message.id, damaged())
            else:
                message.again = True  # the pool may begin anew on another connection
                fitting.append(message)
        if not fitting:
            return
        close_folder(link)  # GNU Mailutils loses what is added to the open folder
        together = {"MULTIAPPEND", "LITERAL+"} <= link.offers and len(fitting) > 1
        taken = yield from self._append([fitting] if together else [[one] for one in fitting])
        if taken:
            yield from self._read_back(taken)

    def _earlier(self, messages: list[_Message]) -> dict[int, Print]:
        """What earlier tries may have stored."""
        return lookalikes(self._link, self._view, [message.print for message in messages])

    def _append(
        self, groups: list[list[_Message]]
    ) -> Generator[Receipt, None, dict[_Message, int]]:
        """A command for each group. Returns the UIDs, with 0 where the server named none."""
        link = self._link
        made: dict[_Message, int] = {}
        sent = [link.upload(self._literals(group)) for group in groups]
        for group, tag in zip(groups, sent, strict=True):
            if not (error := link.refusal(tag, msg("take this message"))):
                uids = _appended(link.reply(tag).text, self._view, len(group))
                made |= dict(zip(group, uids, strict=True))
            elif isinstance(error, Transient):  # a refusal all the same: nothing is in doubt
                yield from (Failed(m.id, ItemRejected(error.message, soon=True)) for m in group)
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

    def _read_back(self, taken: dict[_Message, int]) -> Iterator[Receipt]:
        """Neither a server's OK nor the UID that it names is proof."""
        link, before, named = self._link, self._view, {*taken.values()} - {0}
        found: dict[_Message, int] = {}
        stored: dict[int, Print] = {}
        read: dict[int, Print] = {}
        new = {uid for uid in named if uid >= before.next_uid}
        with suppress(ItemRejected):  # they may well be stored, so it counts as no refusal
            # An open folder may not show them. Only Gmail's labels have yet to be written.
            self._view, _ = (select if self._folder.tag_names else examine)(link, self._folder)
            stored = prints(link, named, (message.print for message in taken))
            read = dict(stored)  # pairing takes them out
            for message, uid in taken.items():  # nearly always, each is where it was said to be
                at_uid = {uid: stored[uid]} if uid in stored else {}
                if claim(message.print, at_uid):
                    found[message] = uid
                    del stored[uid]
            found |= _pair([message for message in taken if message not in found], stored, new)
            if rest := [message for message in taken if message not in found]:
                if before.next_uid and before.validity == self._view.validity:
                    new.update(uids_from(link, before.next_uid))
                    more = prints(link, new - named)
                else:
                    more = {u: p for u, p in self._earlier(rest).items() if u not in named}
                stored |= more
                read |= more
                found |= _pair(rest, stored, new)
        yield from self._finish(found, read, found=False)
        for message in taken:
            if message not in found:
                cut = any(message.is_damaged(p, new=uid in new) for uid, p in stored.items())
                yield Failed(message.id, damaged() if cut else lost())

    def _finish(
        self, uids: dict[_Message, int], read: dict[int, Print], *, found: bool
    ) -> Iterator[Receipt]:
        """APPEND takes none of Gmail's labels, so they follow."""
        retags = {
            uid: Retag(
                message.id, frozenset(t for t in message.tags if flags.label(self._folder, t))
            )
            for message, uid in uids.items()
        }
        errors = flags.store(self._link, self._folder, self._view, retags)
        for message, uid in uids.items():
            if isinstance(error := errors.get(uid), Transient):
                raise error
            stored = read[uid]
            altered = is_altered(stored, message.print)
            pushed = Pushed(message.id, f"{self._view.validity}-{uid}", found, altered=altered)
            if stored.arrived_at and not found:
                pushed = replace(pushed, digest=stored.digest, arrived_at=stored.arrived_at)
            yield pushed


def _pair(
    messages: list[_Message], among: dict[int, Print], new: Container[int]
) -> dict[_Message, int]:
    """The closest copies first, as some servers add to the header or rewrite all of it."""

    def exact(message: _Message, uid: int) -> bool:
        return among[uid].digest == message.print.digest

    def same_text(message: _Message, uid: int) -> bool:
        return among[uid].text == message.print.text and message.may_be(among[uid], new=uid in new)

    def rewritten(message: _Message, uid: int) -> bool:
        stored, is_new = among[uid], uid in new
        named = bool(message.print.message_id) and message.may_be(stored, new=is_new)
        return named and not message.is_damaged(stored, new=is_new)

    pairs: dict[_Message, int] = {}
    for same in (exact, same_text, rewritten):
        for message in reversed(messages):
            if message not in pairs and (
                uid := claim(message.print, among, partial(same, message))
            ):
                pairs[message] = uid
    return pairs


def _appended(reply: bytes, view: FolderView, count: int) -> list[int]:
    if (said := _MADE.search(reply)) and int(said[1]) == view.validity:
        runs = list(uid_ranges(said[2], 2**32 - 1))
        if sum(map(len, runs)) == count:
            return [uid for run in runs for uid in run]
    return [0] * count


def _too_large(limit: int) -> ItemRejected:
    return ItemRejected(
        msg("The server takes no message of more than {limit:,} bytes.", limit=limit),
        remedy=msg("Move the file out of the mail folder."),
    )
