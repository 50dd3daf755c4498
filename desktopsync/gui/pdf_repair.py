"""Corrects what Qt writes wrongly in a PDF."""

import re
import unicodedata
from functools import cache

from PySide6.QtGui import QTextLayout

_RADICALS, _IDEOGRAPHS = range(0x2E80, 0x2FD6), range(0x4E00, 0xA000)
_GLYPH_MEANINGS = re.compile(rb"\n(<\w{4}>) (?:<\w{4}> \[[<>\w ]*\]|\1 <\w{4}>)(?=\n)")


def repaired(data: bytes) -> bytes:
    """No byte moves, since a PDF's index counts them."""

    def meant(line: re.Match[bytes]) -> bytes:
        glyphs, codes = line[0][:14], line[0][14:]
        return glyphs + re.sub(rb"\w{4}", lambda code: _usual_codes().get(code[0], code[0]), codes)

    # Qt 6.8.0 does not close the first dictionary.
    data = data.replace(b"/Trapped /False\n2\nendobj", b"/Trapped/False\n>>\nendobj", 1)
    return _GLYPH_MEANINGS.sub(meant, data)


@cache
def _usual_codes() -> dict[bytes, bytes]:
    """Qt says that a glyph means the lowest character that has it. For many Chinese characters
    that is a radical, and for a space a tab, so that their text could not be searched or copied.
    """
    usual = {code: ord(unicodedata.normalize("NFKC", chr(code))) for code in _RADICALS}
    layout = QTextLayout("\u4e2d")
    layout.beginLayout()
    layout.createLine()
    layout.endLayout()
    for run in layout.glyphRuns():  # Unicode does not say what simplified radicals stand for
        glyphs_of = run.rawFont().glyphIndexesForString
        by_glyph = dict(zip(glyphs_of("".join(map(chr, _IDEOGRAPHS))), _IDEOGRAPHS, strict=False))
        for code, glyph in zip(_RADICALS, glyphs_of("".join(map(chr, _RADICALS))), strict=False):
            if glyph and usual[code] == code:
                usual[code] = by_glyph.get(glyph, code)
    return {b"%04X" % code: b"%04X" % meant for code, meant in (usual | {9: 32}).items()}
