"""WebDAV's XML: the elements of a request, and a reply's rows as they arrive."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from urllib.parse import urljoin
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser
from msgspec import Struct

from desktopsync.connectors.dav.errors import not_dav
from desktopsync.core.messages import msg

DAV = "{DAV:}"
CALDAV = "{urn:ietf:params:xml:ns:caldav}"
CARDDAV = "{urn:ietf:params:xml:ns:carddav}"
APPLE = "{http://apple.com/ns/ical/}"
SERVER = "{http://calendarserver.org/ns/}"
ETAG = f"{DAV}getetag"
SYNC_TOKEN = f"{DAV}sync-token"

LARGEST_ROW = 30_000_000
_MOST_TAGS = 100_000  # in one row; each costs far more memory than its few bytes
_PROLOG_STEP = 256
_LONGEST_PROLOG = 65_536
_PREFIXES = {DAV: "d", CALDAV: "c", CARDDAV: "r", APPLE: "a", SERVER: "s"}
_RESPONSE, _HREF, _STATUS = f"{DAV}response", f"{DAV}href", f"{DAV}status"
_PROPSTAT, _PROP = f"{DAV}propstat", f"{DAV}prop"


class Row(Struct, frozen=True, gc=False):
    href: str
    base: str
    status: int
    props: dict[str, Element]
    """Only those that the server has."""

    @property
    def url(self) -> str:
        return joined(self.base, self.href)

    def text(self, tag: str) -> str:
        found = self.props.get(tag)
        return "" if found is None else (found.text or "").strip()

    def children(self, tag: str) -> set[str]:
        return {child.tag for child in self.props.get(tag, ())}

    def urls(self, tag: str) -> list[str]:
        hrefs = (each.text for each in self.props.get(tag, ()) if each.tag == _HREF)
        return [joined(self.base, href.strip()) for href in hrefs if href]


def joined(base: str, href: str) -> str:
    """Empty if it is no address."""
    try:
        return urljoin(base, href)
    except ValueError:
        return ""


def element(tag: str, inside: str = "", attributes: str = "") -> str:
    """`inside` is XML."""
    namespace, _, name = tag.partition("}")
    name = f"{_PREFIXES[namespace + '}']}:{name}"
    start = f"{name} {attributes}".rstrip()
    return f"<{start}>{inside}</{name}>" if inside else f"<{start}/>"


def document(tag: str, inside: str) -> bytes:
    names = " ".join(f'xmlns:{prefix}="{uri[1:-1]}"' for uri, prefix in _PREFIXES.items())
    return f'<?xml version="1.0" encoding="utf-8"?>{element(tag, inside, names)}'.encode()


def prop(tags: Iterable[str]) -> str:
    return element(_PROP, "".join(map(element, tags)))


def escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def read_rows(chunks: Iterable[bytes], url: str, take: Callable[[Row], object]) -> str:
    """Returns the reply's sync token, if it has one. Only one row is held at a time."""
    reader = _Reader(url, take)
    for chunk in chunks:
        reader.feed(chunk)
    reader.feed(b"")
    return reader.token


class _Root:
    tag = ""

    def start(self, tag: str, attributes: object) -> None:
        self.tag = self.tag or tag


class _Reader:
    """Entities can be declared only before the root. So defusedxml reads that far first, and
    the parser that is written in C, and several times as fast, never meets one."""

    def __init__(self, url: str, take: Callable[[Row], object]) -> None:
        self.token = ""
        self._url, self._take = url, take
        self._root = _Root()
        self._guard = DefusedXMLParser(target=self._root, forbid_dtd=True)
        builder = TreeBuilder()
        self._above = builder.start("above", {})
        self._parser = XMLParser(target=builder)
        self._size = self._tags = 0

    def feed(self, chunk: bytes) -> None:
        """An empty one is the end."""
        self._size += len(chunk)
        self._tags += chunk.count(b"<")
        if self._size > LARGEST_ROW or self._tags > _MOST_TAGS:
            size = LARGEST_ROW // 10**6
            raise not_dav(self._url, msg("sent an item of more than {size} MB", size=size))
        try:
            if not self._root.tag:
                self._check_prolog(chunk)
            if chunk:
                self._parser.feed(chunk)
            else:
                self._parser.close()
        except (ParseError, ValueError, LookupError) as error:
            raise not_dav(self._url, self._problem(error)) from error
        for root in self._above:
            if whole := root[:-1] if chunk else root[:]:
                del root[: len(whole)]
                self._size = self._tags = 0
                for child in whole:
                    self._hand_over(child)

    def _check_prolog(self, chunk: bytes) -> None:
        for at in range(0, len(chunk), _PROLOG_STEP):
            self._guard.feed(chunk[at : at + _PROLOG_STEP])
            if self._root.tag:
                break
        if self._root.tag != f"{DAV}multistatus" and (
            self._root.tag or not chunk or self._size > _LONGEST_PROLOG
        ):
            raise ParseError

    def _problem(self, error: Exception) -> str:
        root = str(getattr(error, "name", self._root.tag)).lower()
        if isinstance(error, DefusedXmlException) and root != "html":
            return msg("sent XML with declarations of its own, which are unsafe to read")
        if self._root.tag == f"{DAV}multistatus":
            return msg("sent a reply that is damaged or cut short")
        return msg("sent a web page or other text, and no calendar or address book data")

    def _hand_over(self, child: Element) -> None:
        if child.tag == SYNC_TOKEN:
            self.token = (child.text or "").strip()
        if child.tag != _RESPONSE:
            return
        hrefs, status, props = [], 200, {}
        for part in child:
            if part.tag == _HREF:
                hrefs.append((part.text or "").strip())
            elif part.tag == _STATUS:
                status = _code(part.text)
            elif part.tag == _PROPSTAT and _code(part.findtext(_STATUS)) == 200:
                for found in part.findall(_PROP):
                    for each in found:
                        props[each.tag] = each
        for href in hrefs:
            self._take(Row(href, self._url, status, props))


@lru_cache(16)
def _code(line: str | None) -> int:
    found = re.search(r"\b\d{3}\b", line or "200")
    return int(found[0]) if found else 500
