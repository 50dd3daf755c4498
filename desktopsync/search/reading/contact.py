"""A contact as a card."""

from msgspec.structs import replace

from desktopsync.core.shown import Shown
from desktopsync.formats.vcard import cards_in
from desktopsync.search.extract.contact import read_contact
from desktopsync.search.reading.body import with_body
from desktopsync.search.reading.pictures import Pictures, embedded


def show_contact(data: bytes) -> Shown:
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
        fields=document.fields,
        portrait=next(iter(photos.files), b""),
    )
    notes = "\n\n".join(line.text for line in lines if line.name == "NOTE")
    return replace(with_body(shown, notes), remote_pictures=photos.remote)
