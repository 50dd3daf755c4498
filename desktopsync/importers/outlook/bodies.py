"""An item's text. Outlook often keeps it only as RTF, with HTML wrapped inside ([MS-OXRTFEX])."""

import re
from typing import NamedTuple

from desktopsync.formats.charsets import decoded
from desktopsync.importers.outlook.properties import BODY, RTF, Item, charset

_TOKEN = re.compile(
    rb"\\([a-z]{1,32})(-?\d{1,10})? ?|\\'([0-9a-fA-F]{2})|\\(.)|([{}])|([^\\{}\r\n\0]+)", re.S
)
_FONT = re.compile(rb"\\f(\d{1,10})(?:\\[a-z]{1,32}\d{0,10} ?){0,8}?\\fcharset(\d{1,3})")
_CODE_PAGE = re.compile(rb"\\ansicpg(\d{1,5})")
_FONT_PAGES = {
    128: 932,
    129: 949,
    134: 936,
    136: 950,
    161: 1253,
    162: 1254,
    163: 1258,
    177: 1255,
    178: 1256,
    186: 1257,
    204: 1251,
    222: 874,
    238: 1250,
}
_NOT_TEXT = {b"fonttbl", b"colortbl", b"stylesheet", b"info", b"pict", b"object", b"*"}
_CHARACTERS = {
    b"par": "\n",
    b"line": "\n",
    b"\n": "\n",
    b"\r": "\n",
    b"tab": "\t",
    b"~": "\xa0",
    b"lquote": "‘",
    b"rquote": "’",
    b"ldblquote": "“",
    b"rdblquote": "”",
    b"bullet": "•",
    b"endash": "–",
    b"emdash": "—",
    b"_": "\u2011",
}


class Bodies(NamedTuple):
    plain: str
    html: str
    rtf: bytes = b""
    """Only where the formatting exists in no other form."""


def bodies_of(item: Item) -> Bodies:
    plain, html = item.text(BODY), item.html()
    if html or not item.value(RTF):
        return Bodies(plain, html)
    rtf = item.rtf().rstrip(b"\0")
    if b"\\fromhtml" in rtf[:200]:
        return Bodies(plain, html_in(rtf))
    from desktopsync.formats.rtf import rtf_text

    return Bodies(plain or rtf_text(rtf), "", b"" if b"\\fromtext" in rtf[:200] else rtf)


def html_in(rtf: bytes) -> str:
    usual = int(found[1]) if (found := _CODE_PAGE.search(rtf, 0, 200)) else 1252
    fonts = {int(font): _FONT_PAGES.get(int(kind), usual) for font, kind in _FONT.findall(rtf)}
    text: list[str] = []
    run, run_page = bytearray(), usual

    def flush() -> None:
        if run:
            text.append(run.decode() if run.isascii() else decoded(bytes(run), charset(run_page)))
            run.clear()

    outer: list[tuple[bool, bool, bool, int, int]] = []
    ignored = rtf_only = in_tag = starred = False
    page, substitutes, to_skip = usual, 1, 0
    for token in _TOKEN.finditer(rtf):
        word, number, code, symbol, brace, literal = token.groups()
        word, was_starred, starred = word or symbol, starred, symbol == b"*"
        if brace:
            to_skip = 0
            if brace == b"{":
                outer.append((ignored, rtf_only, in_tag, page, substitutes))
            elif outer:
                ignored, rtf_only, in_tag, page, substitutes = outer.pop()
        elif word == b"htmltag" and was_starred and outer:
            ignored, rtf_only, in_tag = outer[-1][0], False, True
        elif word in _NOT_TEXT:
            ignored = True
        elif word == b"htmlrtf":
            rtf_only = number != b"0"
        elif word == b"f":
            page = fonts.get(int(number or 0), usual)
        elif word == b"uc":
            substitutes = max(0, int(number or 0))
        elif ignored or rtf_only:
            continue
        elif word == b"u":
            flush()
            text.append(chr(int(number or 0) & 0xFFFF))
            to_skip = substitutes
        elif word in _CHARACTERS:
            flush()
            text.append(_CHARACTERS[word])
        elif code or literal or symbol in (b"\\", b"{", b"}"):
            data = bytes.fromhex(code.decode()) if code else literal or symbol
            if run_page != (wanted := usual if in_tag else page):
                flush()
                run_page = wanted
            run += data[to_skip:]
            to_skip = max(0, to_skip - len(data))
    flush()
    return "".join(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
