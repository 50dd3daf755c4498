"""gmvault: db/YEAR-MONTH/ID.eml or ID.eml.gz, with labels, flags and the time in ID.meta."""

import re

import msgspec
from msgspec.structs import replace

from desktopsync.core.messages import msg
from desktopsync.core.model import SEEN
from desktopsync.formats.mail.folder_names import decode_name
from desktopsync.formats.mail.saved_mail import INCOMPLETE, Remark, SavedMessage
from desktopsync.importers import archives, keywords, single
from desktopsync.importers.entries import Entry
from desktopsync.importers.steps import DONE, Format, Items, Reading

_NAME = re.compile(r"(\d{1,20})\.eml")
_LONGEST_META = 1 << 20


class _Meta(msgspec.Struct):
    gm_id: int
    labels: list[str | int] = []
    flags: list[str] = []
    internal_date: float | None = None


def is_bookkeeping(entry: Entry) -> bool:
    endings = "eml", "eml.gz", "eml.crypt", "eml.crypt.gz"
    name = entry.name
    return name.endswith(".meta") and any(entry.sibling(name[:-4] + one) for one in endings)


def _meta(entry: Entry) -> Entry | None:
    return entry.sibling(f"{name[1]}.meta") if (name := _NAME.fullmatch(entry.name)) else None


def _read(entry: Entry, at: Reading) -> Items:
    found = single.read(entry, flags=frozenset({SEEN}))
    if isinstance(found, SavedMessage) and (beside := _meta(entry)):
        try:
            with beside.open() as file:
                text = file.read(_LONGEST_META).decode("utf-8-sig", "replace")
            meta = msgspec.json.decode(text, type=_Meta)
        except (msgspec.DecodeError, *archives.DAMAGE):
            why = msg("Its labels and flags cannot be read from {name}.", name=beside.name)
            found = replace(found, remark=Remark(INCOMPLETE, why))
        else:
            labels = [decode_name(str(label).encode()) for label in meta.labels]
            found = keywords.from_gmail(found, labels + ["UNREAD"] * (SEEN not in meta.flags))
            found = keywords.added(found, meta.flags)
            found = replace(found, arrived_at=meta.internal_date, service_id=f"{meta.gm_id:x}")
    yield DONE, 1, found


FORMAT = Format(lambda entry: bool(_meta(entry)), _read)
