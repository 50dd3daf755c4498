"""Reads and writes the notes. Each is a file NOTEBOOK/ID.json, with a title and a text."""

import hashlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from desktopsync.connectors.notes.settings import NotesAccount

from desktopsync.core.change import (
    Change,
    Create,
    Discard,
    Pushed,
    Receipt,
    Relocate,
    Stale,
    Update,
)
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Entry, Fetched, File, Gone, Outcome, Page, Part
from desktopsync.core.source import Sink, Source, Writable
from desktopsync.net.quota import Meter

TRASH = ".trash"


class Note(msgspec.Struct):
    title: str
    text: str

    def entry(self, id: str) -> Entry:
        body = self.text.encode()
        version = f"sha256:{hashlib.sha256(body).hexdigest()}"
        return Entry(id, version=version, size=len(body), file=File(self.title))


class NotesSource(Source, Writable):
    def __init__(
        self, name: str, account: NotesAccount, secret: Callable[[], str], meter: Meter
    ) -> None:
        self._root = Path(account.directory)

    def collections(self) -> list[Collection]:
        with _errors():
            names = sorted(path.name for path in self._root.iterdir() if path.is_dir())
        return [Collection(name, (name,)) for name in names if name != TRASH]

    def changes(self, collection: Collection, cursor: str | None) -> Page:
        """It keeps no log of changes, so every answer is the whole list."""
        with _errors():
            files = sorted((self._root / collection.id).iterdir())
            entries = [_read(file).entry(file.stem) for file in files if file.suffix == ".json"]
        return Page(cursor="listed", part=Part.WHOLE, entries=entries)

    def fetch(
        self, collection: Collection, entries: list[Entry], sink: Sink
    ) -> Generator[Outcome, None, None]:
        for entry in entries:
            with _errors():
                file = self._file(collection, entry.id)
                found = (_read(file), file.stat().st_mtime) if file.exists() else None
            if found:
                note, changed_at = found
                yield Fetched(note.entry(entry.id), sink.stage([note.text.encode()]), changed_at)
            else:
                yield Gone(entry.id)

    def close(self) -> None:
        """It holds no connection."""

    # The rest is for two-way sync and restores.

    def push_size(self, change: Change) -> int:
        return 20

    def check(self, collection: Collection, change: Change) -> None:
        if isinstance(change, Create | Update):
            _text(change)

    def push(self, collection: Collection, changes: list[Change]) -> Generator[Receipt, None, None]:
        for change in changes:
            with _errors():
                receipt = self._apply(collection, change)
            yield receipt

    def _apply(self, collection: Collection, change: Change) -> Receipt:
        # A new note gets the change's id, so a second try finds what the first one made.
        file = self._file(collection, change.id)
        note = _read(file) if file.exists() else None
        match change:
            case Create(file=File(title=title)):
                entry = (note or _write(file, Note(title, _text(change)))).entry(change.id)
                return Pushed(change.id, made=change.id, found=bool(note), entries=[entry])
            case Update() | Discard() if note and note.entry("").version != change.entry.version:
                return Stale(change.id)
            case Update() if note:
                note = _write(file, Note(note.title, _text(change)))
                return Pushed(change.id, entries=[note.entry(change.id)])
            case Relocate(to=to, file=File(title=title)) if note:
                note = _write(file, Note(title, note.text))
                file.rename(self._file(to, change.id))
                stays = to.id == collection.id
                return Pushed(change.id, entries=[note.entry(change.id)] if stays else [])
            case Discard() if note:
                (self._root / TRASH).mkdir(exist_ok=True)
                file.rename(self._root / TRASH / file.name)
                return Pushed(change.id)
        return Gone(change.id)

    def _file(self, collection: Collection, id: str) -> Path:
        """A notebook that cannot be reached is an error, and never a note that was deleted."""
        return (self._root / collection.id).resolve(strict=True) / f"{id}.json"


def _read(file: Path) -> Note:
    return msgspec.json.decode(file.read_bytes(), type=Note)


def _write(file: Path, note: Note) -> Note:
    (draft := file.with_suffix(".new")).write_bytes(msgspec.json.encode(note))
    draft.replace(file)
    return _read(file)


def _text(change: Create | Update) -> str:
    if change.body is None:
        raise ItemRejected(msg("A notebook has no folders."))
    try:
        return change.body.read().decode()
    except UnicodeDecodeError:
        raise ItemRejected(msg("A note can only hold text.")) from None


@contextmanager
def _errors() -> Iterator[None]:
    """The engine knows only its own errors. It tries again after a Transient."""
    try:
        yield
    except (OSError, msgspec.DecodeError) as error:
        raise Transient(msg("The notes cannot be reached: {error}.", error=str(error))) from error
