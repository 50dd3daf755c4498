"""Finds the thread that an upload belongs in. Gmail adds it to none unless it is told which.

Messages belong together if they have or answer the same Message-ID. Gmail can be searched only for
the first kind, so replies that are there already are found by their subject and then looked at.
What is remembered here only saves calls, and covers the time until the search knows of an upload.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from email.message import Message
from threading import Condition

from desktopsync.connectors.google.api import Denied, GoogleApi
from desktopsync.connectors.google.gmail.earlier import date_of, ids_in, listing_of, parts_of
from desktopsync.connectors.google.gmail.raw import summary_of

_LINKS = "in-reply-to", "references", "message-id"
_PREFIXES = re.compile(r"\A(?:\s*(?:\w{1,4}(?:\[\d+\])?\s*[:：]|\[[^\]]*\]))+")
_MOST_WORDS, _MOST_LOOKED_AT, _MOST_REMEMBERED = 6, 10, 100_000
_NEAR_S = 30 * 86_400, 2 * 86_400


class Conversations:
    """Safe in any thread."""

    def __init__(self, api: GoogleApi) -> None:
        self._api = api
        self._threads: dict[str, str] = {}
        """By the Message-IDs that their messages have or answer."""
        self._known: set[str] = set()
        """The threads whose first message is among those."""
        self._busy: set[str] = set()
        self._turn = Condition()

    @contextmanager
    def turn_of(self, raw: bytes) -> Iterator[None]:
        """Two of one conversation, sent at once, would each begin a thread."""
        links = set(_links(parts_of(raw)[0]))
        with self._turn:
            self._turn.wait_for(lambda: self._busy.isdisjoint(links))
            if not self._busy and len(self._threads) > _MOST_REMEMBERED:
                self._threads, self._known = {}, set()
            self._busy |= links
        try:
            yield
        finally:
            with self._turn:
                self._busy -= links
                self._turn.notify_all()

    def thread_for(self, raw: bytes) -> str | None:
        headers = parts_of(raw)[0]
        if not (links := _links(headers)):
            return None
        return self._noted(links) or self._of_parent(headers) or self._by_subject(headers, links)

    def note(self, raw: bytes, thread: str | None) -> None:
        if thread:
            self._note(_links(parts_of(raw)[0]), thread)

    def note_sent(self, raw: bytes, thread: str | None, asked: str | None) -> None:
        self.note(raw, thread)
        if thread and thread != asked:  # it has begun one
            self._known.add(thread)

    def _note(self, links: list[str], thread: str) -> None:
        for id in links:
            self._threads.setdefault(id, thread)

    def _noted(self, links: list[str]) -> str | None:
        return next(filter(None, map(self._threads.get, links)), None)

    def _of_parent(self, headers: Message) -> str | None:
        parents, chain = (ids_in(headers[name]) for name in ("in-reply-to", "references"))
        for id in dict.fromkeys([*parents[:1], *chain[-1:], *chain[:1]]):
            for _, thread in self._search(f"rfc822msgid:{id}"):
                return thread
        return None

    def _by_subject(self, headers: Message, links: list[str]) -> str | None:
        for thread, first in list(self._with_subject(headers).items())[:_MOST_LOOKED_AT]:
            with suppress(Denied):
                fields = summary_of(self._api, first, headers=True).payload.headers
                named = (field.value for field in fields if field.name.lower() in _LINKS)
                self._note(ids_in(" ".join(named)), thread)
            self._known.add(thread)
            if found := self._noted(links):
                return found
        return self._noted(links)  # another upload may have looked meanwhile

    def _with_subject(self, headers: Message) -> dict[str, str]:
        """The first message of each thread that is not known. If they are many, of the nearest."""
        if not (query := _subject_query(headers)):
            return {}
        firsts = self._firsts(query)
        at = date_of(headers)
        for near_s in _NEAR_S:
            if at and len(firsts) > _MOST_LOOKED_AT:
                span = f"after:{max(1, at - near_s)} before:{at + near_s}"
                firsts = self._firsts(f"{query} {span}")
        return firsts

    def _firsts(self, query: str) -> dict[str, str]:
        return {thread: id for id, thread in self._search(query) if thread not in self._known}

    def _search(self, query: str) -> list[tuple[str, str]]:
        """Ids with their threads, newest first."""
        with suppress(Denied):  # the message matters more
            found = listing_of(self._api, query).messages
            return [(each.id, each.thread_id) for each in found if each.thread_id]
        return []


def _links(headers: Message) -> list[str]:
    return [id for name in _LINKS for id in ids_in(headers[name])]


def _subject_query(headers: Message) -> str:
    """Of letters and digits alone, so that nothing in it is an operator."""
    subject = headers.get("subject", "")
    with suppress(HeaderParseError, ValueError, LookupError):
        pieces = [(p, "utf-8" if c == "unknown-8bit" else c) for p, c in decode_header(subject)]
        subject = str(make_header(pieces))
    words = re.findall(r"[^\W_]+", _PREFIXES.sub("", str(subject)[:500]).lower())
    return " ".join(f"subject:{word}" for word in sorted(words, key=len)[-_MOST_WORDS:])
