"""The text of a PDF. A scan has none."""

from collections.abc import Iterator
from contextlib import closing
from threading import Lock

import pypdfium2
from pypdfium2.raw import FPDF_ERR_PASSWORD

from desktopsync.core.messages import msg
from desktopsync.search.extract.document import Document, NoText, gathered, locked

_PDFIUM = Lock()  # it may be used by one thread at a time
_HYPHEN = "\ufffe"  # stands where a word was divided at the end of a line


def read_pdf(data: bytes) -> Document:
    with _PDFIUM:
        try:
            pdf = pypdfium2.PdfDocument(data)
        except pypdfium2.PdfiumError as error:
            if error.err_code == FPDF_ERR_PASSWORD:
                raise NoText(locked()) from error
            raise
        with closing(pdf):
            text = gathered(_pages(pdf))
    if not text.strip():
        raise NoText(msg("It holds no text. It may be a scan."))
    return Document(text=text.replace("\r\n", "\n").replace(_HYPHEN, "").strip())


def _pages(pdf: pypdfium2.PdfDocument) -> Iterator[str]:
    for page in pdf:
        with closing(page):
            text = page.get_textpage().get_text_range()
        yield text + "\n\n"
