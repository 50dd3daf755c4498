"""The files below a Takeout's Drive folder, taken as they are."""

from collections.abc import Iterator

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.registry import Content
from desktopsync.formats.saved_items import SavedFile
from desktopsync.importers import archives
from desktopsync.importers.entries import Entry
from desktopsync.importers.steps import DONE, Format, Items, Reading

_CHUNK = 1 << 20


def _read(entry: Entry, at: Reading) -> Items:
    path = *at.folder, entry.name
    yield DONE, 1, SavedFile(entry.where, path, entry.modified_at, _chunks(entry))


def _chunks(entry: Entry) -> Iterator[bytes]:
    try:
        with entry.open() as file:
            while chunk := file.read(_CHUNK):
                yield chunk
    except archives.DAMAGE as error:
        raise ItemRejected(msg("{reason}.", reason=archives.reason(error))) from error


FORMAT = Format(lambda entry: True, _read, (Content.FILES,))
