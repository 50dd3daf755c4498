"""An item with the slow work done, so that the GUI thread has only to lay it out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import unescape

from PySide6.QtGui import QImage

from desktopsync.core.shown import PICTURE, Shown
from desktopsync.gui.reader.fonts import samples
from desktopsync.gui.reader.pictures import decode_all
from desktopsync.search.snippet import Snippets
from desktopsync.text.language import tr
from desktopsync.text.reading import remarks

PORTRAIT = f"{PICTURE}portrait"

_TAG = re.compile("<[^>]*>")
_LINE_END = re.compile(r"</(?:p|div|h\d|t[dh])>|<br>")


@dataclass(frozen=True)
class Prepared:
    shown: Shown = field(default_factory=Shown)
    pictures: dict[str, QImage] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    words: Sequence[str] = ()
    matching: frozenset[int] = frozenset()
    """The sections that hold one of the words."""
    letters: Sequence[str] = ()
    """Samples of its scripts."""


def prepare(shown: Shown, words: Sequence[str] = ()) -> Prepared:
    files = {f"{PICTURE}{number}": file for number, file in enumerate(shown.pictures)}
    files |= {PORTRAIT: shown.portrait} if shown.portrait else {}
    pictures = dict(zip(files, decode_all(files.values()), strict=True))
    said = remarks(shown)
    if any(image.isNull() for image in pictures.values()):
        said.append(
            tr("A picture cannot be shown here: it is damaged, too large or of a rare type.")
        )
    snippets = Snippets(words)
    matching = frozenset(
        number
        for number, section in enumerate(shown.sections if words else ())
        if snippets.marks(unescape(_TAG.sub("", _LINE_END.sub(" ", section.html))))
    )
    letters = samples([shown.title, *(section.html for section in shown.sections)])
    return Prepared(shown, pictures, said, words, matching, letters)
