"""A single message in an .eml file."""

from msgspec.structs import replace

from desktopsync.core.model import SEEN
from desktopsync.formats.mail.saved_mail import SavedMessage
from desktopsync.importers import maildirs
from desktopsync.importers.steps import Place, Steps
from desktopsync.importers.takeout import ARCHIVE


def steps(path: str, folder: tuple[str, ...], after: Place) -> Steps:
    if not after.name:
        found = maildirs.read(path, folder[:-1] or (ARCHIVE,))
        if isinstance(found, SavedMessage):  # the file's time is when it was saved
            found = replace(found, flags=frozenset({SEEN}), arrived_at=None)
        yield Place(after.source, name=b"read"), 1, found
