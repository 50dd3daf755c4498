"""A tree of files in memory, with a change feed like Drive's."""

import hashlib
import itertools
import os
import re
from collections import Counter

from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core.accounts import DriveOptions
from desktopsync.core.errors import Transient
from desktopsync.core.model import Collection, Entry, Fetched, File, Gone, Page, Part
from desktopsync.core.source import Source
from desktopsync.mirror.names import file_name
from tests.engine.solo import Solo


class Drive(Source):
    """It is a Source. A body of None makes a folder."""

    concurrency = fetch_size = 1

    def __init__(self):
        self.nodes, self.log, self.fetched = {}, [], Counter()
        self.offsets, self.cut_at, self.listings = [], None, 0
        self._ids = itertools.count(1)

    def add(self, title, body=None, parent=None):
        self.set(id := f"{next(self._ids):04}", title=title, body=body, parent=parent)
        return id

    def set(self, id, **changes):
        self.nodes[id] = self.nodes.get(id, {}) | changes
        self.log.append(id)

    def delete(self, id):
        """As on Drive, nothing is said of what a folder held."""
        self.log.append(id)
        return {each: self.nodes.pop(each) for each in self.below(id)}

    def below(self, id):
        children = [child for child, node in self.nodes.items() if node["parent"] == id]
        return [id, *(each for child in children for each in self.below(child))]

    def shuffle(self, rng, changes):
        for _ in range(changes):
            title = rng.choice(["a", "A", "b", "c.txt", "d/e", ".."])
            folders = [id for id, node in self.nodes.items() if node["body"] is None]
            id, parent = rng.choice([*self.nodes] or [None]), rng.choice([None, *folders])
            luck = rng.random()
            if id is None or luck < 0.35:
                self.add(title, rng.choice([None, rng.randbytes(9), rng.randbytes(9)]), parent)
            elif luck < 0.55:
                self.set(id, title=title)
            elif luck < 0.75 and parent not in self.below(id):
                self.set(id, parent=parent)
            elif luck < 0.9 and id not in folders:
                self.set(id, body=rng.randbytes(9))
            elif luck >= 0.9:
                self.delete(id)

    def truth(self):
        def path(id):
            node = self.nodes[id]
            name = file_name(node["title"], folder=node["body"] is None)
            return f"{path(node['parent'])}/{name}" if node["parent"] else name

        return Counter((path(id), node["body"]) for id, node in self.nodes.items())

    def collections(self):
        return [Collection("user", ())]

    def changes(self, collection, cursor):
        if cursor is None:
            self.listings += 1
            entries = [self._entry(id, 1) for id in reversed(self.nodes)]
            return Page(cursor=str(len(self.log)), part=Part.WHOLE, entries=entries)
        ids, before = dict.fromkeys(self.log[int(cursor) :]), self.log[: int(cursor)]
        return Page(
            cursor=str(len(self.log)),
            entries=[self._entry(id, 0, late=id in before) for id in ids if id in self.nodes],
            removed=[id for id in ids if id not in self.nodes],
        )

    def fetch(self, collection, entries, sink):
        for entry in entries:
            if entry.id not in self.nodes:
                yield Gone(entry.id)
                continue
            self.fetched[entry.id] += 1
            download = sink.resumable(entry)
            self.offsets.append(download.offset)
            yield Fetched(entry, download.stage(self._chunks(entry.id, download.offset)), 1000)

    def close(self):
        pass

    def _chunks(self, id, offset):
        body, (end, self.cut_at) = self.nodes[id]["body"], (self.cut_at, None)
        yield body[offset:end]
        if end:
            raise Transient("Cut.")

    def _entry(self, id, rank, late=False):
        node = self.nodes[id]
        body, is_folder = node["body"] or b"", node["body"] is None
        file = File(
            node["title"],
            node["parent"],
            node.get("fallback"),
            is_folder,
            late and is_folder,
            int(id),
        )
        version = "" if is_folder else f"md5:{hashlib.md5(body).hexdigest()}"
        return Entry(id, version=version, rank=rank, size=len(body), file=file)


def tree(top):
    """Paths and bodies, with None for a directory."""
    return {
        path.relative_to(top).as_posix(): path.read_bytes() if path.is_file() else None
        for path in top.rglob("*")
        if path != top / "names.jsonl"
    }


def unmarked(files):
    return Counter((re.sub(r" \([0-9a-f]{8}\)", "", path), body) for path, body in files)


class DriveSolo(Solo):
    def __init__(self, root, drive, disk=None):
        super().__init__(root, drive, disk, "drive")
        self.choose()

    def choose(self, **options):
        self.account = GoogleAccount(user="user", client_id="id", drive=DriveOptions(**options))
        return self

    def files(self):
        return tree(self.root / "Drive")

    def removed(self):
        return sorted(filter(None, tree(self.root / "Removed").values()))

    def assert_exact(self):
        held = self.files()
        assert unmarked(held.items()) == unmarked(self.service.truth().elements())
        assert len({path.casefold() for path in held}) == len(held)
        assert self.items == sum(body is not None for body in held.values())
        assert not os.listdir(self.root / ".desktopsync" / "drive.tmp")
