"""Mail as one mbox, as .eml files, or its attachments alone."""

import mimetypes
import os
from functools import lru_cache
from itertools import chain
from pathlib import Path

from desktopsync.core.errors import BadInput, ItemRejected
from desktopsync.core.exporting import Omission
from desktopsync.core.messages import Wording, msg
from desktopsync.export.items import Item, Items
from desktopsync.export.names import dated_name, own_name, with_date
from desktopsync.export.target import NewFile, NewFolder
from desktopsync.export.writer import Writer
from desktopsync.formats.mail.headers import read_headers
from desktopsync.formats.mail.mbox_entry import Filing, entry
from desktopsync.formats.mail.message import parse_mail
from desktopsync.formats.mail.saved_mail import LONGEST_HEADER, header_of
from desktopsync.mirror import maildir
from desktopsync.mirror.folder import REMOVED
from desktopsync.mirror.names import safe_name
from desktopsync.search.labels import folder_of
from desktopsync.search.walk import is_removed
from desktopsync.workers import WorkerLost, Workers

_folder_of = lru_cache(1024)(folder_of)


class Mbox(Writer):
    def __init__(self, file: NewFile, items: Items) -> None:
        self._file, self._items = file, items

    def add(self, item: Item) -> None:
        flags, labels = maildir.flags(item.name), self._items.labels(item)
        filing = Filing(_folder_of(item.directory), flags, labels)
        start = self._file.size
        try:
            for piece in entry(filing, item.arrived_at, item.size, item.chunks()):
                self._file.write(piece)
        except (OSError, ItemRejected):
            self._file.cut(start)
            raise


class Eml(Writer):
    def __init__(self, folder: NewFolder) -> None:
        self._folder = folder

    def add(self, item: Item) -> None:
        chunks, date = item.chunks(), item.arrived_at
        first = next(chunks)
        name = dated_name(read_headers(header_of(first[:LONGEST_HEADER])).subject, date, ".eml")
        removed = (REMOVED,) * is_removed(item.directory)
        folder = map(safe_name, (item.account.name, *removed, *_folder_of(item.directory)))
        self._folder.add(tuple(folder), name, chain([first], chunks), date)


class Attachments(Writer):
    def __init__(self, folder: NewFolder) -> None:
        self._folder = folder
        self._workers = Workers(1, background=False)

    def add(self, item: Item) -> Omission | None:
        try:
            files, problem = self._workers.call(_attachments, os.fsencode(item.path))
        except WorkerLost as lost:
            raise ItemRejected(lost.message) from lost
        for name, content in files:
            if self._folder.has(name):  # twelve times invoice.pdf
                name = with_date(name, item.arrived_at)
            self._folder.add((), name, [content], item.arrived_at)
        if problem:  # what could be read is saved, but it may not be all
            raise ItemRejected(problem)
        return None if files else "no attachments"

    def close(self) -> None:
        self._workers.close()


def _attachments(path: bytes) -> tuple[list[tuple[str, bytes]], Wording]:
    mail = parse_mail(Path(os.fsdecode(path)).read_bytes())
    files, problem = [], mail.problem
    for file in mail.files:
        name = own_name(file.name or f"attachment{mimetypes.guess_extension(file.type) or ''}")
        try:
            files.append((name, file.read()))
        except BadInput as error:
            problem = msg("{name}: {problem}", name=name, problem=error.message)
    return files, problem
