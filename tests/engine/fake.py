"""A mail service in memory, whose every answer a test controls."""

import itertools
import threading
from collections import Counter
from pathlib import Path

from desktopsync.core.errors import CursorExpired, Transient
from desktopsync.core.model import (
    ANSWERED,
    FLAGGED,
    SEEN,
    Collection,
    Entry,
    Failed,
    Fetched,
    Gone,
    Page,
    Part,
)
from desktopsync.core.source import Source

LETTERS = {FLAGGED: "F", ANSWERED: "R", SEEN: "S"}


class Service(Source):
    """It is a Source. Like IMAP, it gives a message a new id when it is moved."""

    concurrency = 1
    fetch_size = 4
    page_size = 5

    def __init__(self, **counts):
        self.folders = {"INBOX": {}}
        self.log = []
        self.oldest = 0
        self.fetched = Counter()
        self.closed = 0
        self.before = lambda call, subject: None
        """May raise, block or change the service. For `fetch` it may return an error to report."""
        self._ids = itertools.count(1)
        self._lock = threading.RLock()
        for folder, count in counts.items():
            self.folders.setdefault(folder, {})
            for _ in range(count):
                self.deliver(folder)

    def deliver(self, folder="INBOX", body=None, tags=(), when=None):
        with self._lock:
            number = next(self._ids)
            body = body or b"Subject: %d\r\n\r\n" % number + b"text \xff\r\n" * (number % 7)
            message = body, frozenset(tags), when or 1_700_000_000 + number
            self.folders.setdefault(folder, {})[id := f"{number:06}"] = message
            self.log.append((folder, id))
            return id

    def tag(self, folder, id, *tags):
        body, _, when = self.folders[folder][id]
        self.folders[folder][id] = body, frozenset(tags), when
        self.log.append((folder, id))

    def delete(self, folder, id):
        self.log.append((folder, id))
        return self.folders[folder].pop(id)

    def move(self, folder, id, to):
        return self.deliver(to, *self.delete(folder, id))

    def renumber(self, folder):
        for id in sorted(self.folders[folder], reverse=True):
            self.move(folder, id, folder)
        self.expire()

    def expire(self):
        self.log.append(("", ""))
        self.oldest = len(self.log)

    def shuffle(self, rng, changes):
        for _ in range(changes):
            folder = rng.choice(sorted(self.folders))
            id = rng.choice(sorted(self.folders[folder]) or [None])
            luck = rng.random()
            if id is None or luck < 0.3:
                self.deliver(folder, tags=rng.sample(sorted(LETTERS), rng.randrange(3)))
            elif luck < 0.6:
                self.tag(folder, id, *rng.sample(sorted(LETTERS), rng.randrange(3)))
            elif luck < 0.8:
                self.move(folder, id, rng.choice(sorted(self.folders)))
            else:
                self.delete(folder, id)

    def truth(self):
        return sorted(
            (folder, body, "".join(LETTERS[tag] for tag in LETTERS if tag in tags), when)
            for folder, messages in self.folders.items()
            for body, tags, when in messages.values()
        )

    def collections(self):
        self.before("collections", None)
        return [
            Collection(name, tuple(name.split("/")), str(len(self.log))) for name in self.folders
        ]

    def changes(self, collection, cursor):
        self.before("changes", collection.id)
        with self._lock:
            messages = self.folders[collection.id]
            start, listing, after = (cursor or f"{len(self.log)}>").partition(">")
            if int(start) < self.oldest:
                raise CursorExpired("Too old.")
            if not listing:
                ids = sorted({id for name, id in self.log[int(start) :] if name == collection.id})
                return Page(
                    cursor=str(len(self.log)),
                    entries=[Entry(id, messages[id][1]) for id in ids if id in messages],
                    removed=[id for id in ids if id not in messages],
                )
            rest = sorted(id for id in messages if id > after)
            ids, last = rest[: self.page_size], len(rest) <= self.page_size
            part = (Part.LAST if last else Part.SNAPSHOT) | (Part.DELTA if cursor else Part.OPENS)
            return Page(
                cursor=start if last else f"{start}>{ids[-1]}",
                part=part,
                entries=[Entry(id, messages[id][1], rank=int(id)) for id in ids],
                more=True,
            )

    def fetch(self, collection, entries, sink):
        closed = self.closed
        for entry in entries:
            error = self.before("fetch", entry)
            if self.closed != closed:
                raise Transient("The connection was closed.")
            if error:
                yield Failed(entry.id, error)
            elif message := self.folders[collection.id].get(entry.id):
                self.fetched[entry.id] += 1
                yield Fetched(entry, sink.stage([message[0][:9], message[0][9:]]), message[2])
            else:
                yield Gone(entry.id)

    def close(self):
        self.closed += 1


def files(top):
    return sorted(
        p for p in Path(top).rglob("*") if p.is_file() and p.parent.name in ("cur", "new")
    )


def held(top):
    """What a Maildir tree holds, in the form of `Service.truth`."""
    return sorted(
        (
            path.parent.parent.relative_to(top).as_posix(),
            path.read_bytes(),
            path.name.partition(":2,")[2],
            int(path.stat().st_mtime),
        )
        for path in files(top)
    )


def raising(error, call, subject=None, times=None):
    """A value for `Service.before`."""
    count = itertools.count(1)

    def before(made, about):
        concerned = made == call and subject in (None, getattr(about, "id", about))
        if concerned and (times is None or next(count) <= times):
            raise error

    return before
