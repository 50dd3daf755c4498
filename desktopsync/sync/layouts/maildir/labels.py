"""labels.jsonl: written from the state and, in a two-way copy, read back for edits."""

import filecmp
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from urllib.parse import quote, unquote

import msgspec

from desktopsync.core.messages import msg, sentences
from desktopsync.core.model import Collection, Tags
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import PRIVATE
from desktopsync.state.rows import IMPORTED, Item, ProblemRow, join_tags, split_tags
from desktopsync.sync.layouts.backups import is_backdated, is_older
from desktopsync.sync.layouts.workspace import Workspace

PATH = f"{maildir.TOP}/{maildir.LABELS_FILE}"
_AS_WRITTEN = f"{PRIVATE}/{maildir.LABELS_FILE}"
_UNKNOWN = "\0"  # starts the tag of a label that the service does not have yet
_LONGEST_LINE = 1 << 20


class _Line(msgspec.Struct):
    file: str
    labels: frozenset[str]


def relabelled(tags: Tags, relabel: str | None, collection: Collection | None) -> Tags:
    """The labels among `tags`, with the person's edits."""
    labels = maildir.labels(tags)
    if not (relabel and collection):
        return labels
    ids = {name.casefold(): tag for tag, name in collection.tag_names.items()}
    for name, wanted in msgspec.json.decode(relabel).items():
        plain = not ids and name.split() == [name]
        tag = name if plain else ids.get(name.casefold(), _UNKNOWN + quote(name))
        labels = labels | {tag} if wanted else labels - {tag}
    return maildir.labels(labels)


def unknown_name(tag: str) -> str | None:
    return unquote(tag[1:]) if tag.startswith(_UNKNOWN) else None


@lru_cache(1024)
def imported_tags(names: frozenset[str]) -> str:
    return join_tags(frozenset(map(quote, names)))


class LabelsFile:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._path = f"{workspace.root}/{PATH}"
        self._as_written = f"{workspace.root}/{_AS_WRITTEN}"

    def is_behind(self) -> bool:
        workspace = self._workspace
        if workspace.is_unscanned() and workspace.executor.exists(PATH):
            return False  # it may be all that is left of the labels of imported mail
        expected = any(collection.tag_names for collection in workspace.collections.values())
        lacks_twin = bool(workspace.sending) != workspace.executor.exists(_AS_WRITTEN)
        return (
            self._store.is_stale()
            or lacks_twin
            or (expected and not workspace.executor.exists(PATH))
        )

    def write(self) -> None:
        """An edit that cannot be read yet is not written over."""
        if self.take_edits():
            return
        self._workspace.replace_derived(PATH, self._lines())
        if self._workspace.sending:
            self._workspace.replace_derived(_AS_WRITTEN, self._lines())
            self._store.outgoing.earlier.add(digest_of(self._as_written) or b"", PATH)
        else:
            with suppress(FileNotFoundError):
                os.unlink(self._as_written)

    def take_imported(self) -> None:
        """After a loss of state: no service can give these labels again."""
        with suppress(FileNotFoundError), self._store.transaction():
            for text in _read(self._path):
                with suppress(ValueError):
                    key, id = self._key(line := msgspec.json.decode(text, type=_Line))
                    if key == IMPORTED:
                        self._store.imports.set_tags(id, imported_tags(line.labels))

    def take_edits(self) -> ProblemRow | None:
        """Compared with the file as it was written, which may be older than the state.

        A line that is gone changes nothing.
        """
        try:
            if not self._workspace.sending or filecmp.cmp(
                self._path, self._as_written, shallow=False
            ):
                return None
        except FileNotFoundError:
            return None
        written = set(map(hash, _read(self._as_written)))
        edited = {}
        for number, text in enumerate(_read(self._path), 1):
            if text and hash(text) not in written:
                try:
                    line = msgspec.json.decode(text, type=_Line)
                    edited[self._key(line)] = line.labels
                except ValueError as error:
                    remedy = msg("Correct it, or delete the file to have it written anew.")
                    cause = msg("Line {number} is wrong: {error}.", number=number, error=error)
                    return ProblemRow("", PATH, sentences(cause, remedy), 0, True)
        lines = (msgspec.json.decode(text, type=_Line) for text in _read(self._as_written))
        had = {self._key(line): line.labels for line in lines if maildir.parse(_name(line))}
        with self._store.transaction():
            changed = [
                item
                for key, labels in edited.items()
                if (item := self._relabel(key, had.get(key, frozenset()), labels))
            ]
            if self._is_from_backup(len(changed)):
                self._store.outgoing.suspects.mark(changed, "backup")
            self._store.set_stale(True)
        return None

    def _is_from_backup(self, changes: int) -> bool:
        """Taking back the edit of one line also makes the file what it was before."""
        earlier = self._store.outgoing.earlier
        if changes > 1 and earlier.had(digest_of(self._path) or b"", PATH):
            return True
        with suppress(FileNotFoundError):
            stat = os.lstat(self._path)
            written_at = os.lstat(self._as_written).st_mtime
            return is_older(self._workspace, stat, written_at) or (
                is_backdated(self._path, written_at)
                and earlier.had(digest_of(self._path) or b"", PATH)
            )
        return False

    def _key(self, line: _Line) -> tuple[int, str]:
        if not (parsed := maildir.parse(_name(line))):
            raise ValueError("its `file` is not the name of a message")
        return parsed.collection, parsed.id

    def _relabel(
        self, key: tuple[int, str], had: frozenset[str], has: frozenset[str]
    ) -> Item | None:
        """Returns the item, if its labels differ."""
        if had == has or not (item := self._store.item(*key)):
            return None
        edits = msgspec.json.decode(item.relabel or "{}")
        edits |= {name: name in has for name in sorted(had ^ has, key=has.__contains__)}
        self._store.outgoing.change(item, relabel=msgspec.json.encode(edits).decode())
        return item

    def _lines(self) -> Iterator[bytes]:
        last_names = self._store.imports.tag_names()
        for key, id, directory, name, tags, relabel in self._store.tagged_files():
            collection = self._workspace.collections.get(key)
            names = collection.tag_names if collection else last_names.get(key)
            # Gmail does not say which messages a deleted label was taken from.
            shown = [
                known
                for tag in relabelled(split_tags(tags or ""), relabel, collection)
                if (known := unknown_name(tag) or (names.get(tag) if names else tag))
            ]
            if key == IMPORTED:
                shown = list(map(unquote, shown))
            if shown:
                yield maildir.label_line(id, directory, name, shown)


def _name(line: _Line) -> str:
    return f"cur/{line.file}"


def _read(path: str) -> Iterator[str]:
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        yield from map(str.strip, iter(partial(file.readline, _LONGEST_LINE), ""))
