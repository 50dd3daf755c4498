"""Parses the files that wait, newest first, and adds them to the index in batches."""

import os
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from desktopsync.core.messages import pack
from desktopsync.mirror.names import title_of
from desktopsync.search.database import IndexedText
from desktopsync.search.extract import Document, Extractors
from desktopsync.search.scan import FolderScan
from desktopsync.search.walk import FoundFile, kind_of
from desktopsync.search.writer import IndexRow, IndexWriter, words_of

_BATCH_S, _BATCH_CHARACTERS = 1.0, 2_000_000
_CLOCKS_DIFFER_S = 86_400
_YEAR_1, _YEAR_9999 = -62_135_000_000, 253_370_000_000


def take_in(
    writer: IndexWriter,
    extractors: Extractors,
    scans: Sequence[FolderScan],
    progress: Callable[[int, int], None],
    check: Callable[[], None],
) -> None:
    waiting = [(scan, entry) for scan in scans for entry in scan.waiting]
    waiting.sort(key=lambda pair: pair[1].modified_at, reverse=True)
    jobs = ((_path(scan, e), kind_of(e.directory, e.name)) for scan, e in waiting)
    progress(done := 0, len(waiting))
    read = zip(waiting, extractors.map(jobs), strict=True)
    batches = ((rows, words_of(filter(None, rows))) for rows in _batches(read, check))
    with ThreadPoolExecutor(1, "index") as ahead:  # SQLite writes while the next batch is folded
        coming = ahead.submit(next, batches, None)
        try:
            while batch := coming.result():
                coming = ahead.submit(next, batches, None)
                rows, words = batch
                writer.add([row for row in rows if row], words)
                progress(done := done + len(rows), len(waiting))
        finally:
            extractors.close()


def _batches(
    read: Iterable[tuple[tuple[FolderScan, FoundFile], Document]], check: Callable[[], None]
) -> Iterator[list[IndexRow | None]]:
    batch: list[IndexRow | None] = []
    size, due_at = 0, time.monotonic() + _BATCH_S
    for (scan, entry), document in read:
        check()
        if document.problem and not os.path.exists(_path(scan, entry)):
            scan.tokens[entry.directory] = None  # it was renamed, or its disk has left
            batch.append(None)
        elif document.try_again:  # found by its name meanwhile, under a stamp that no file has
            scan.tokens[entry.directory] = None
            batch.append(_row(scan, replace(entry, inode=-1, stamp=""), document))
        else:
            batch.append(_row(scan, entry, document))
        if (size := size + len(document.text)) > _BATCH_CHARACTERS or time.monotonic() > due_at:
            yield batch
            batch, size, due_at = [], 0, time.monotonic() + _BATCH_S
    yield batch


def _path(scan: FolderScan, entry: FoundFile) -> str:
    return f"{scan.root}/{entry.directory}/{entry.name}"


def _row(scan: FolderScan, entry: FoundFile, document: Document) -> IndexRow:
    kind = kind_of(entry.directory, entry.name)
    unread = document.problem and not (document.title or document.sender)
    name = title_of(entry.name) if kind != "mail" or unread else ""
    # A message with a false date would head every search for years.
    latest = time.time() + _CLOCKS_DIFFER_S if kind == "mail" else _YEAR_9999
    date = document.date
    content = IndexedText(
        kind,
        _composed(document.title or name),
        date if date is not None and _YEAR_1 < date < latest else entry.modified_at,
        _composed(document.sender),
        _composed(document.recipients),
        _composed(document.text),
        [_composed(attachment) for attachment in document.attachments],
        document.fields,
        name,
        _composed(document.cc),
        _composed(document.bcc),
        document.message_id,
        document.references,
        document.has_attachment,
        pack(document.problem),
        document.subkind if kind in ("event", "contact") else "",
    )
    labels = scan.labels.of(entry.directory, entry.name)
    return IndexRow(scan.id, scan.directories[entry.directory], entry, labels, content)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
