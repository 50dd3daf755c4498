"""Decodes an item's pictures within limits. It may be slow: keep it off the GUI thread."""

from collections.abc import Iterable

from PySide6.QtCore import QBuffer, QByteArray, QSize, Qt
from PySide6.QtGui import QImage, QImageReader, QPainter

MOST_PIXELS = 64_000_000

_MOST_DECODED, _MOST_KEPT = 400_000_000, 50_000_000
_LARGEST = QSize(1600, 6000)
_FORMATS = b"png", b"jpeg", b"gif", b"bmp", b"webp", b"tiff"
"""Not SVG, which can name files."""


def decode_all(files: Iterable[bytes]) -> list[QImage]:
    """One that is damaged, of an unknown type or too large is a null image."""
    images, to_decode, to_keep = [], _MOST_DECODED, _MOST_KEPT
    for file in files:
        buffer = QBuffer()
        buffer.setData(QByteArray(file))
        reader, image = QImageReader(buffer), QImage()
        if reader.format().data() in _FORMATS and not (size := reader.size()).isEmpty():
            fitted = size.scaled(size.boundedTo(_LARGEST), Qt.AspectRatioMode.KeepAspectRatio)
            if _area(size) <= min(MOST_PIXELS, to_decode) and 0 < _area(fitted) <= to_keep:
                to_decode, to_keep = to_decode - _area(size), to_keep - _area(fitted)
                reader.setAutoTransform(True)
                reader.setScaledSize(fitted)
                image = _on_white(reader.read())
        images.append(image)
    return images


def _area(size: QSize) -> int:
    return size.width() * size.height()


def _on_white(image: QImage) -> QImage:
    """Senders expect a white page, and a dark one would swallow a black logo."""
    if not image.hasAlphaChannel():
        return image
    flat = QImage(image.size(), QImage.Format.Format_RGB32)
    flat.fill(Qt.GlobalColor.white)
    with QPainter(flat) as painter:
        painter.drawImage(0, 0, image)
    return flat
