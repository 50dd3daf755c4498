"""A contact as a card, or a group with its members."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from desktopsync.core.messages import msg
from desktopsync.core.shown import Shown
from desktopsync.formats.ical.components import unfolded
from desktopsync.formats.records import value_of
from desktopsync.formats.vcard import Property, cards_in
from desktopsync.search.extract.contact import read_contact
from desktopsync.search.extract.document import MB, NoText, one_line
from desktopsync.search.reading.body import with_body
from desktopsync.search.reading.pictures import Pictures, embedded

_MOST_CARDS, _LARGEST_CARD = 50_000, 5 * MB


def show_contact(data: bytes, book: Path | None = None) -> Shown:
    """A group's members are looked for in `book`."""
    document, photos = read_contact(data), Pictures()
    lines = [line for card in cards_in(data, lenient=True) for line in card]
    for photo in (line.raw for line in lines if line.name == "PHOTO"):
        if photo.startswith(("http:", "https:", "data:")):
            photos.address(photo)
        else:
            photos.add(embedded(f";base64,{photo}"))
    shown = Shown(
        kind="contact",
        title=document.title,
        fields=[*document.fields, *(("Members", name) for name in _members(lines, book))],
        portrait=next(iter(photos.files), b""),
    )
    notes = "\n\n".join(line.text for line in lines if line.name == "NOTE")
    return replace(with_body(shown, notes), remote_pictures=photos.remote)


def _members(lines: list[Property], book: Path | None) -> list[str]:
    listed = [line.text for line in lines if line.name in ("MEMBER", "X-ADDRESSBOOKSERVER-MEMBER")]
    addresses = [text for text in listed if text.lower().startswith(("mailto:", "tel:"))]
    missing = {_key(text) for text in listed if text not in addresses}
    names = [one_line(address.partition(":")[2]) for address in addresses]
    for content in _cards(book) if book and missing else ():
        uid = _key((value_of(b"UID", unfolded(content)) or b"").decode(errors="replace"))
        if uid in missing:
            with suppress(NoText):
                names.append(read_contact(content).title)
                missing.remove(uid)
        if not missing:
            break
    names.sort(key=str.casefold)
    unknown = msg("{number} not found in this address book", number=len(missing))
    return [*names, unknown] if missing else names


def _key(uid: str) -> str:
    return uid.lower().removeprefix("urn:uuid:")


def _cards(book: Path) -> Iterator[bytes]:
    for path in islice(book.glob("*.vcf"), _MOST_CARDS):
        with suppress(OSError):
            if not path.is_symlink() and path.is_file() and path.stat().st_size <= _LARGEST_CARD:
                yield path.read_bytes()
