"""A message that has a file to itself."""

from msgspec.structs import replace

from desktopsync.core.model import Tags
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.gmail_labels import ARCHIVE
from desktopsync.formats.mail.marks import read_message
from desktopsync.formats.mail.saved_mail import SavedMessage, Skip
from desktopsync.importers import thunderbird
from desktopsync.importers.entries import Entry


def read(
    entry: Entry,
    folder: tuple[str, ...] = (),
    flags: Tags | None = None,
    arrived_at: float | None = None,
    trust_time: bool = False,
) -> SavedMessage | Skip:
    if entry.size > saved_mail.LARGEST_MESSAGE:
        return saved_mail.too_large(entry.where)
    with entry.open() as file:
        found = read_message(
            file,
            entry.where,
            folder or (ARCHIVE,),
            flags=flags,
            arrived_at=arrived_at,
            trust_time=trust_time,
            tag_names=thunderbird.tag_names(entry),
        )
    # Nothing would show that the file was cut short.
    return replace(found, doubtful=True) if isinstance(found, SavedMessage) else found
