"""One user's mail, and its history."""

import hashlib
import re
import threading
import time
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Protocol

from msgspec import Struct

from desktopsync.core.clock import Clock

SYSTEM_LABELS = (
    *("CHAT", "SENT", "INBOX", "IMPORTANT", "TRASH", "DRAFT", "SPAM", "STARRED", "UNREAD"),
    *(f"CATEGORY_{name}" for name in ("FORUMS", "UPDATES", "PERSONAL", "PROMOTIONS", "SOCIAL")),
)

_HEADER_END = re.compile(rb"\n\r?\n")
_LINKS = re.compile(rb"^(?:message-id|in-reply-to|references):(.*(?:\n[ \t].*)*)", re.I | re.M)

Place = tuple[int, str]
"""Orders messages by arrival."""


class Body(Protocol):
    """Bytes, or something that makes them on demand."""

    def __len__(self) -> int: ...

    def __bytes__(self) -> bytes: ...


class StoredMessage(Struct):
    id: str
    uid: int
    raw: Body
    labels: frozenset[str]
    arrived_ms: int
    history_id: int = 0

    @property
    def place(self) -> Place:
        return self.arrived_ms, self.id


class Record(Struct, frozen=True):
    id: int
    kind: str
    """A value of `historyTypes`."""
    message: str
    labels: frozenset[str]
    """All that the message had afterwards."""
    changed: frozenset[str] = frozenset()


class Mailbox:
    """Its methods may be called from any thread, while clients are being served."""

    def __init__(self, address: str, clock: Clock) -> None:
        self.address = address
        self.lock = threading.RLock()
        self.messages: dict[str, StoredMessage] = {}
        self.ids: list[str] = []
        """Of all that was ever delivered. A message's place in it, from 1, is its IMAP UID."""
        self.labels = {name: name for name in SYSTEM_LABELS}
        """Names by id."""
        self.downloads: Counter[str] = Counter()
        """How often each message's body was asked for and sent."""
        self.history: list[Record] = []
        # Above every id of an earlier run, whose cursors have therefore expired.
        self.history_id = self.oldest_history_id = time.time_ns() // 1000
        self.bare_history = False
        """Leave `labelIds` out of the messages in history records."""
        self.sparse_history = False
        """Put an empty page before each page of history."""
        self.always_pads = False
        """Otherwise half of the bodies come as base64 without its padding."""
        self.inserts_sent = True
        """Otherwise `messages.insert` refuses the label SENT, as `messages.modify` does."""
        self.search_lags = False
        """A search by Message-ID finds nothing."""
        self.knows_braces = True
        """Otherwise a search for `{a b}` finds nothing."""
        self.size_error = 0
        """Is added to each message's size, in `sizeEstimate` and in searches."""
        self.echoes_writes = True
        """Otherwise what the API changes is left out of the history."""
        self.drops_duplicates = False
        """`messages.insert` answers with the message that has these bytes already."""
        self.adds_header = b""
        """What `messages.insert` puts before each message."""
        self.refused_labels: set[str] = set()
        """`labels.list` names them, and `messages.list` calls them invalid."""
        self.chats: dict[str, bytes] = {}
        """By id, the HTML that only `format=full` shows."""
        self.longest_inline = 100_000
        """A longer chat has to be fetched as an attachment."""
        self.threads: dict[str, str] = {}
        """By id, for the messages that did not begin theirs."""
        self.batch_needs_all = False
        """`messages.batchModify` refuses an unknown id, which it otherwise passes over."""
        self.generation = 0
        """Page tokens of another generation are refused."""
        self.places: defaultdict[str | None, list[Place]] = defaultdict(list)
        """Oldest first: the messages of each label and, under None, all of them."""
        self._clock = clock
        self._labels_made = 0
        self._named_in: dict[bytes, str] = {}
        """By Message-ID, the thread whose messages first had it or referred to it."""

    def deliver(
        self,
        raw: Body,
        labels: Iterable[str] = ("INBOX", "UNREAD"),
        arrived_at: float | None = None,
        thread: str | None = None,
    ) -> str:
        """Returns the new id, which is the same in every run that delivers the same mail.

        It joins the thread that its headers point to, or else `thread`. An empty one is its own.
        """
        with self.lock:
            uid, content = len(self.ids) + 1, raw if isinstance(raw, bytes) else b""
            id = hashlib.sha256(b"%d %b" % (uid, content)).hexdigest()[:16]
            self.ids.append(id)
            if thread := next(iter(self.related(content)), "") if thread is None else thread:
                self.threads[id] = thread
            for link in _links(content):
                self._named_in.setdefault(link, thread or id)
            arrived_ms = round(1000 * (self._clock.now() if arrived_at is None else arrived_at))
            message = self.messages[id] = StoredMessage(id, uid, raw, frozenset(labels), arrived_ms)
            self._file(message, [None, *message.labels])
            self._record("messageAdded", message)
            return id

    def add_chat(self, sender: str, html: str, arrived_at: float | None = None) -> str:
        """Its raw form is a From line, or nothing if there is no sender."""
        with self.lock:
            raw = f"From: {sender}\r\n\r\n".encode() if sender else b""
            self.chats[id := self.deliver(raw, ["CHAT"], arrived_at)] = html.encode()
            return id

    def related(self, raw: bytes) -> list[str]:
        """The threads that share a Message-ID with these headers."""
        return [self._named_in[link] for link in _links(raw) if link in self._named_in]

    def thread_of(self, id: str) -> str:
        return self.threads.get(id, id)

    def delete(self, id: str) -> None:
        """For good. To put a message in the bin, give it the label TRASH."""
        with self.lock:
            message = self.messages.pop(id)
            self._unfile(message, [None, *message.labels])
            self._record("messageDeleted", message)

    def relabel(self, id: str, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
        with self.lock:
            message = self.messages[id]
            if added := frozenset(add) - message.labels:
                message.labels |= added
                self._file(message, added)
                self._record("labelAdded", message, added)
            if removed := frozenset(remove) & message.labels:
                message.labels -= removed
                self._unfile(message, removed)
                self._record("labelRemoved", message, removed)

    def create_label(self, name: str) -> str:
        with self.lock:
            self._labels_made += 1
            id = f"Label_{self._labels_made}"
            self.labels[id] = name
            return id

    def rename_label(self, id: str, name: str) -> None:
        with self.lock:
            self.labels[id] = name

    def delete_label(self, id: str) -> None:
        """Leaves no trace in the history."""
        with self.lock:
            del self.labels[id]
            for _, message in self.places.pop(id, ()):
                self.messages[message].labels -= {id}

    def expire_history(self) -> None:
        """Refuse every history id handed out so far."""
        with self.lock:
            self.history.clear()
            self.history_id = self.oldest_history_id = self.history_id + 1

    def expire_page_tokens(self) -> None:
        self.generation += 1

    def _record(
        self, kind: str, message: StoredMessage, changed: frozenset[str] = frozenset()
    ) -> None:
        self.history_id += 2 + len(self.history) % 7  # Google's ids have gaps too
        message.history_id = self.history_id
        self.history.append(Record(self.history_id, kind, message.id, message.labels, changed))

    def _file(self, message: StoredMessage, labels: Iterable[str | None]) -> None:
        for label in labels:
            insort(self.places[label], message.place)

    def _unfile(self, message: StoredMessage, labels: Iterable[str | None]) -> None:
        for label in labels:
            places = self.places[label]
            del places[bisect_left(places, message.place)]


def _links(raw: bytes) -> list[bytes]:
    header = _HEADER_END.split(raw[:20_000], 1)[0]
    return re.findall(rb"<[^<>]+>", b" ".join(_LINKS.findall(header)))
