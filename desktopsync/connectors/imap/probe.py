"""What is assumed of an IMAP server. Folders are only ever opened read-only here."""

import re
from collections.abc import Callable, Generator

from desktopsync.connectors.imap.finding import search
from desktopsync.connectors.imap.folders import examine
from desktopsync.connectors.imap.link import FolderView, Link
from desktopsync.connectors.imap.pool import Pool
from desktopsync.connectors.imap.syntax import command, parse_fetch, quote, timestamp
from desktopsync.connectors.mail.autoconfig.presets import of_host
from desktopsync.core.clock import Clock
from desktopsync.core.fingerprint import print_of
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection
from desktopsync.core.probing import Assumption, NotChecked, Probe, Stage, Trial, expect

_USED = (
    *("CONDSTORE", "IDLE", "LIST-STATUS", "LITERAL+", "MOVE"),
    *("MULTIAPPEND", "QRESYNC", "SPECIAL-USE", "UIDPLUS"),
)
_MOST_ROWS = 5_000
_WINDOWS = 1_000, 2_000, 5_000, 10_000
_DAY_S = 86_400
_PUSH_WITHIN_S = 10
_MODSEQ = re.compile(rb"MODSEQ \((-?\d{1,20})\)", re.I)
_EXISTS = re.compile(rb"\* (\d{1,10}) EXISTS", re.I)


class ImapProbe(Probe):
    def __init__(self, trial: Trial, pool: Pool, second: Pool, host: str, clock: Clock) -> None:
        """`second` becomes its own, to listen on while `pool` uploads."""
        super().__init__(trial)
        self._pool, self._second, self._clock = pool, second, clock
        self._listening: Generator[bool, None, None] | None = None
        self.provider = preset.name if (preset := of_host(host, "imap")) else ""

    def assumptions(self) -> list[Assumption]:
        def handled(id: str, text: str, check: Callable[[Link], str | None]) -> Assumption:
            return Assumption(id, text, lambda: self._pool.call(check), needed=False)

        def needed(id: str, text: str, check: Callable[[Link], None], stage: Stage) -> Assumption:
            return Assumption(id, text, lambda: self._pool.call(check), stage)

        return [
            handled("extensions", msg("It has the extensions that speed syncs up."), _extensions),
            handled("exists", msg("A folder's count agrees with its rows."), self._rows),
            handled("uidnext", msg("UIDNEXT lies above every UID."), self._next_uid),
            handled("status", msg("STATUS agrees with the opened folder."), self._status),
            handled("modseq", msg("Each MODSEQ is between 1 and HIGHESTMODSEQ."), self._modseq),
            handled("size", msg("A message has the size that is stated."), self._size),
            handled("search", msg("A search by Message-ID finds the message."), self._search),
            needed("old-mail", msg("Older mail is not hidden."), self._old_mail, Stage.READ),
            Assumption("idle", msg("IDLE is accepted."), self._idle, Stage.READY, needed=False),
            Assumption(
                "push", msg("IDLE tells of new mail."), self._push, Stage.MADE, needed=False
            ),
            needed("in-trash", msg("The trash then has it."), self._in_trash, Stage.TRASHED),
        ]

    def ranked(self, collections: list[Collection]) -> list[Collection]:
        return sorted(super().ranked(collections), key=lambda folder: folder.id != "INBOX")

    def check_writing(self) -> None:
        if not self._pool.call(lambda link: link.offers & {"MOVE", "UIDPLUS"}):
            raise NotChecked(msg("Without MOVE or UIDPLUS, the item could not be taken out again."))
        self._trash()

    def close(self) -> None:
        if self._listening:
            self._listening.close()
        self._second.close()

    def _trash(self) -> Collection:
        if not (trash := next((c for c in self.trial.collections if c.bin == "trash"), None)):
            raise NotChecked(msg("There is no trash folder for the item. Make one called Trash."))
        return trash

    def _open(self, link: Link) -> FolderView:
        view, _ = examine(link, self.trial.collection)
        if not view.count:
            raise NotChecked(msg("There is no item to try it on."))
        if link.uids_only:
            raise NotChecked(msg("The server goes by UIDs alone."))
        return view

    def _rows(self, link: Link) -> None:
        count = self._open(link).count
        asked = range(max(1, count - _MOST_ROWS + 1), count + 1)
        answers = _ask(link, b"FETCH %d:%d (UID)" % (asked[0], count))
        rows = {f.uid for f in map(parse_fetch, answers) if f and f.uid and f.position in asked}
        note = msg("{rows:,} rows came for {count:,} messages.", rows=len(rows), count=len(asked))
        expect(len(rows) == len(asked), note)

    def _next_uid(self, link: Link) -> None:
        view = self._open(link)
        expect(view.next_uid, msg("The server gives none."))
        answers = _ask(link, b"FETCH %d (UID)" % view.count)
        uids = [f.uid for f in map(parse_fetch, answers) if f and f.position == view.count]
        if not uids:
            raise NotChecked(msg("There is no item to try it on."))
        expect(max(uids) < view.next_uid)

    def _status(self, link: Link) -> None:
        name = self.trial.collection.id.encode("latin-1")
        (tag,) = link.send(command(b"STATUS", name, tail=b" (MESSAGES UIDNEXT UIDVALIDITY)"))
        facts = b" ".join(answer.rpartition(b"(")[2] for answer in link.answers(tag)).upper()
        link.reply(tag)
        said = {key: int(value) for key, value in re.findall(rb"([A-Z]+) (\d{1,20})", facts)}
        view, _ = examine(link, self.trial.collection)
        expect((said.get(b"MESSAGES"), said.get(b"UIDVALIDITY")) == (view.count, view.validity))
        expect(view.next_uid in (0, said.get(b"UIDNEXT")))

    def _modseq(self, link: Link) -> None:
        if "CONDSTORE" not in link.offers:
            raise NotChecked(msg("The server does not offer {extension}.", extension="CONDSTORE"))
        count = self._open(link).count
        answers = _ask(link, b"FETCH %d:%d (MODSEQ)" % (max(1, count - 99), count))
        found = [int(each[1]) for each in map(_MODSEQ.search, answers) if each]
        expect(found and min(found) > 0 and max(found) <= self._open(link).modseq)

    def _size(self, link: Link) -> None:
        fetched, body = self.trial.sample
        examine(link, self.trial.collection)
        answers = _ask(link, b"UID FETCH %d (RFC822.SIZE)" % _uid(fetched.entry.id))
        expect(len(body) in (fetch.size for fetch in map(parse_fetch, answers) if fetch))

    def _search(self, link: Link) -> None:
        fetched, body = self.trial.sample
        if not (message_id := print_of([body]).message_id):
            raise NotChecked(msg("The message that was tried has no Message-ID."))
        examine(link, self.trial.collection)
        expect(_uid(fetched.entry.id) in search(link, [b"HEADER Message-ID " + quote(message_id)]))

    def _old_mail(self, link: Link) -> None:
        """No server says so. The usual limits are a round number of messages, and 30 days."""
        count = self._open(link).count
        expect(
            count not in _WINDOWS, msg("The folder has exactly {count:,} messages.", count=count)
        )
        answers = _ask(link, b"FETCH 1:%d (INTERNALDATE)" % min(count, 100))
        times = [timestamp(fetch.date) for fetch in map(parse_fetch, answers) if fetch]
        now = self._clock.now()
        age_s = now - min(filter(None, times), default=now)
        if age_s < 27 * _DAY_S:
            raise NotChecked(msg("The folder has only recent mail, so there is no telling."))
        expect(age_s > 32 * _DAY_S, msg("The oldest message is about 30 days old."))

    def _idle(self) -> None:
        listening = self._second.stream(self._listen)
        expect(next(listening))
        self._listening = listening

    def _push(self) -> None:
        if self.trial.item and not self._listening:
            raise NotChecked(msg("The step before it failed."))
        late = msg("Not within {seconds} seconds.", seconds=_PUSH_WITHIN_S)
        expect(self._listening and next(self._listening), late)

    def _listen(self, link: Link) -> Generator[bool, None, None]:
        """Whether it is listening, and then whether it has heard of new mail."""
        if "IDLE" not in link.offers:
            raise NotChecked(msg("The server does not offer {extension}.", extension="IDLE"))
        count = examine(link, self.trial.collection)[0].count
        answers = link.answers(*link.send([b"IDLE"]))
        yield any(answer.startswith(b"+") for answer in answers)
        link.lend()
        link.wire.allow(2 * _PUSH_WITHIN_S)
        until = self._clock.now() + _PUSH_WITHIN_S
        while link.wire.speaks_within(self._clock.real_s(max(0, until - self._clock.now()))):
            if not (answer := next(answers, b"")):
                break
            if (found := _EXISTS.match(answer)) and int(found[1]) != count:
                yield True
        yield False

    def _in_trash(self, link: Link) -> None:
        mark = self.trial.mark.encode()
        view, _ = examine(link, self._trash())
        uids = b"%d:*" % max(1, view.next_uid - 10)
        newest = b"UID FETCH " + uids if view.next_uid else b"FETCH %d:*" % max(1, view.count - 9)
        answers = _ask(link, newest + b" (BODY.PEEK[HEADER])") if view.count else []
        expect(any(mark in answer for answer in answers))


def _extensions(link: Link) -> None:
    lacking = ", ".join(name for name in _USED if name not in link.offers)
    expect(not lacking, msg("It lacks {extensions}.", extensions=lacking))


def _ask(link: Link, request: bytes) -> list[bytes]:
    """A refusal shows as answers that are missing."""
    (tag,) = link.send([request])
    answers = list(link.answers(tag))
    link.check_busy(link.reply(tag))
    return answers


def _uid(id: str) -> int:
    return int(id.partition("-")[2])
