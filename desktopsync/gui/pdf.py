"""Makes the PDFs of an export. It runs in a worker process, never beside a window."""

import sys
from functools import cache

from PySide6.QtCore import QBuffer, QIODevice, QLocale
from PySide6.QtGui import QFont, QFontDatabase, QGuiApplication, QPageSize, QPdfWriter

from desktopsync.config.app_choices import app_choices
from desktopsync.config.languages import translations
from desktopsync.config.profile import Profile
from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg
from desktopsync.core.shown import Shown
from desktopsync.gui.pdf_repair import repaired
from desktopsync.text import language

_LETTER_PAPER = QLocale.Country.UnitedStates, QLocale.Country.Canada


class _Pdf:
    """Gives its bytes as they come, since QPdfWriter would not tell of a full disk."""

    def __init__(self, title: str) -> None:
        _start()
        from desktopsync.gui.pagination import Pages  # only now, as it is worded when it loads

        self.count = 0
        self._buffer = QBuffer()
        self._buffer.open(QIODevice.OpenModeFlag.WriteOnly)
        self._writer = QPdfWriter(self._buffer)
        self._writer.setTitle(title)
        self._writer.setCreator("DesktopSync")
        letter = QLocale.system().territory() in _LETTER_PAPER
        sizes = QPageSize.PageSizeId
        self._writer.setPageSize(sizes.Letter if letter else sizes.A4)
        self._pages = Pages(self._writer)

    def add(self, shown: Shown) -> bytes:
        self._pages.add(shown)
        self.count += 1
        return self._taken()

    def end(self) -> bytes:
        self._pages.end()
        return self._taken()

    def _taken(self) -> bytes:
        data = bytes(self._buffer.data().data())
        self._buffer.close()
        self._buffer.open(QIODevice.OpenModeFlag.WriteOnly | QIODevice.OpenModeFlag.Truncate)
        return repaired(data)


@cache
def _start() -> QGuiApplication:
    # On Windows, the offscreen platform knows none of the system's fonts.
    platform = "windows" if sys.platform == "win32" else "offscreen"
    qt = QGuiApplication(["desktopsync", "-platform", platform, "-platformtheme", "generic"])
    if not QFontDatabase.families():
        raise SyncError(
            msg("A PDF needs fonts, and this computer has none."),
            remedy=msg("Install what is missing, or choose another format."),
        )
    font = qt.font()
    # Any spacing turns off ligatures, with which a search for "office" would not find it.
    font.setLetterSpacing(QFont.SpacingType.AbsoluteSpacing, 1 / 64)
    qt.setFont(font)
    choice = app_choices(Profile.current()).language
    language.use(translations(QLocale.system().uiLanguages()[0] if choice == "system" else choice))
    return qt


def whole(shown: Shown) -> bytes:
    pdf = _Pdf(shown.title)
    return pdf.add(shown) + pdf.end()


def append(shown: Shown | None, count: int) -> bytes:
    """The next bytes of this process's one long PDF, which has `count` items. None ends it."""
    if (pdf := _long()).count != count:
        raise SyncError(msg("The process that makes the PDF was ended."), remedy=msg("Try again."))
    return pdf.add(shown) if shown else pdf.end()


@cache
def _long() -> _Pdf:
    return _Pdf("")
