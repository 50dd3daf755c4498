"""A few pages of a PDF as pictures."""

import struct
import zlib
from contextlib import closing, suppress

import pypdfium2
from msgspec.structs import replace

from desktopsync.core.shown import PDF_PAGES, PICTURE, Section, Shown
from desktopsync.search.extract.document import MOST_TEXT, NoText
from desktopsync.search.extract.pdf import read_pdf

_WIDTH, _MOST_HEIGHT = 1200, 3000


def show_pdf(shown: Shown, data: bytes, first_page: int) -> Shown | None:
    """None if it is locked or damaged."""
    try:
        with closing(pypdfium2.PdfDocument(data)) as pdf:
            count = len(pdf)
            pages = [pdf[number] for number in range(count)[max(first_page, 0) :][:PDF_PAGES]]
            pictures = [_picture(page) for page in pages]
    except pypdfium2.PdfiumError:
        return None
    html = (f'{"<hr>" * (n > 0)}<p><img src="{PICTURE}{n}"></p>' for n in range(len(pictures)))
    with suppress(NoText):  # a scan
        shown = replace(shown, text=read_pdf(data).text[:MOST_TEXT])
    return replace(shown, sections=list(map(Section, html)), pictures=pictures, pages=count)


def _picture(page: pypdfium2.PdfPage) -> bytes:
    width, height = page.get_size()
    bitmap = page.render(min(_WIDTH / width, _MOST_HEIGHT / height), rev_byteorder=True)
    pixels, length = bytes(bitmap.buffer), bitmap.width * bitmap.n_channels
    rows = (b"\0" + pixels[at : at + length] for at in range(0, len(pixels), bitmap.stride))
    colours = 6 if bitmap.n_channels == 4 else 2
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", bitmap.width, bitmap.height, 8, colours),
        b"IDAT" + zlib.compress(b"".join(rows), 1),
        b"IEND",
    )
    framed = ((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
