"""A text document that loads nothing but the pictures which it was handed."""

import re
from collections.abc import Callable, Mapping
from string import Template

from PySide6.QtCore import QObject, Qt, QUrl
from PySide6.QtGui import QColor, QFontDatabase, QFontInfo, QImage, QTextDocument, QTextOption

from desktopsync.core.shown import PICTURE

_SHEET = Template("""
p { margin-top: 10px; margin-bottom: 0; }
p, div, td, th { line-height: ${leading}px; }
p, div, h1, h2, h3, h4 { white-space: pre-wrap; }
h1, h2, h3, h4 { margin-top: 16px; margin-bottom: 0; font-weight: 600; }
h1 { font-size: x-large; } h2 { font-size: large; } h3, h4 { font-size: medium; }
a { color: $accent_text; text-decoration: none; }
code { font-family: "$fixed", monospace; }
blockquote { margin: 0 0 0 14px; color: $muted; }
ul, ol { margin-top: 6px; margin-bottom: 0; }
hr { background-color: $line; margin-top: 10px; }
.facts { margin-top: 10px; border-collapse: collapse; }
.facts td, .facts th { padding: 4px 6px; border-bottom: 1px solid $line; }
.title { margin-top: 0; font-size: x-large; font-weight: 600; }
.muted { color: $muted; }
.remark { margin-top: 8px; color: $muted; font-size: small; }
.panel { margin-top: 8px; background-color: $hover; }
""")
_IMAGE = re.compile(f'<img src="({PICTURE}[^"]*)"(?: width="([0-9]+)")?>')
_CELL = re.compile("<td.*?</td>|<th.*?</th>")


class GuardedDocument(QTextDocument):
    def __init__(
        self,
        pictures: Mapping[str, QImage],
        color: Callable[[str], QColor],
        sharpness: float = 1,
        parent: QObject | None = None,
    ) -> None:
        """`sharpness` is the number of a picture's dots in one of the document's."""
        super().__init__(parent)
        self._pictures, self._sharpness = pictures, sharpness
        self._sized: dict[str, tuple[QImage, int]] = {}
        self._drawn: dict[str, QImage] = {}
        names = set(_SHEET.get_identifiers()) - {"fixed", "leading"}
        fixed = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
        leading = round(1.45 * QFontInfo(self.defaultFont()).pixelSize())
        inks = {name: color(name).name() for name in names}
        self.setDefaultStyleSheet(_SHEET.substitute(inks, fixed=fixed, leading=leading))
        self.setUndoRedoEnabled(False)
        self.setIndentWidth(22)
        option = self.defaultTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setDefaultTextOption(option)

    def write(self, html: str, width: int) -> None:
        """No picture gets wider than `width`."""
        html = html.replace("<table>", '<table class="facts" width="100%">')
        html = _CELL.sub(lambda cell: self._fitted(cell[0], width // 3), html)
        self.setHtml(self._fitted(html, width))

    def loadResource(self, kind: int, name: QUrl | str) -> QImage:
        """Always a valid image: given anything else, Qt reads the address from the disk itself."""
        address = QUrl(name).toString()
        if address in self._sized and address not in self._drawn:
            image, width = self._sized[address]
            dots = min(round(width * self._sharpness), image.width())
            self._drawn[address] = image.scaledToWidth(
                dots, Qt.TransformationMode.SmoothTransformation
            )
        if (drawn := self._drawn.get(address)) is None or drawn.isNull():
            drawn = QImage(1, 1, QImage.Format.Format_ARGB32)
            drawn.fill(Qt.GlobalColor.transparent)
        return drawn

    def _fitted(self, html: str, room: int) -> str:
        """With both of its measures given, a picture is scaled only when it comes into view."""

        def fit(found: re.Match[str]) -> str:
            if (image := self._pictures.get(found[1])) is None or image.isNull():
                return ""
            width = max(1, min(int(found[2] or room), image.width(), room))
            height = max(1, round(width * image.height() / image.width()))
            self._sized[address := f"{found[1]}/{width}"] = image, width
            return f'<img src="{address}" width="{width}" height="{height}" align="middle">'

        return _IMAGE.sub(fit, html)
