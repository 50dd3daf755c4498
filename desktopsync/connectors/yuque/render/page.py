"""What a conversion gives, and what it keeps track of on the way."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote, unquote

from desktopsync.connectors.yuque.render import limits, syntax

_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:")
_REFUSED = ("javascript:", "vbscript:", "data:", "file:", "yuque:")
_WEB = re.compile(r"https?://[^/?#]+(/[^?#]*)?", re.I)
_ENDS_A_LINK = re.compile(r"[\x00-\x20\x7f<>()\\\"`|]")
_EDITOR_QUERY = re.compile(r"_lake_card=|view=doc_embed$|singleDoc$")


class Asset(NamedTuple):
    url: str
    name: str
    size: int | None
    needs_login: bool


class Rendered(NamedTuple):
    markdown: str
    assets: list[Asset]
    files: list[tuple[str, bytes]]


class LakeBlock(NamedTuple):
    source: str
    markdown: str
    lossless: bool


@dataclass(slots=True)
class PageContext:
    host: str
    doc_id: int
    slugs: dict[str, str] = field(default_factory=dict)  # by the heading's lake id
    assets: dict[str, Asset] = field(default_factory=dict)
    lossless: bool = True  # of the block in hand
    cells: int = 0
    characters: int = 0

    def grow(self, characters: int) -> None:
        """Counts what a small source can repeat without end: indents, addresses and labels."""
        self.characters += characters
        limits.check(self.characters, limits.CONVERTED_CHARACTERS)

    def mark(self, what: str) -> str:
        """A link that stands for something Markdown cannot hold."""
        self.lossless = False
        return syntax.link(syntax.escape(f"Yuque {what}: see the raw source"), self.file("raw"))

    def file(self, name: str) -> str:
        return f"yuque:{self.doc_id}/{name}"

    def address(self, href: str) -> str:
        """The portable form of a link's target. Empty for one that could run code or read files."""
        url = href.strip()
        if not url or url.lower().startswith(_REFUSED):
            return ""
        if url.startswith("//"):
            url = f"https:{url}"
        elif url[0] != "#" and not _SCHEME.match(url):
            # Left relative, it would point into the person's own folders.
            url = f"{self.host}/{url.lstrip('/')}"
        url = _ENDS_A_LINK.sub(lambda found: quote(found[0]), url)
        return self.tidy(syntax.ENTITY.sub(lambda found: f"{found[0][:-1]}%3B", url))

    def tidy(self, url: str) -> str:
        """Without the editor's parameters, and with a heading's slug in place of its lake id."""
        base, hash_, fragment = url.partition("#")
        path, _, query = base.partition("?")
        if _EDITOR_QUERY.search(query):
            query = "&".join(part for part in query.split("&") if not _EDITOR_QUERY.match(part))
            base = f"{path}?{query}" if query else path
        if fragment in self.slugs and (not base or base.startswith(f"{self.host}/")):
            fragment = self.slugs[fragment]
        return base + hash_ + fragment

    def asset(self, url: str, name: str = "", size: object = None) -> str:
        """Lists a file for download. Gives its address, or nothing if it is not on the web."""
        url = url.partition("#")[0]
        if not (found := _WEB.match(url)):
            return ""
        name = name or unquote((found[1] or "").rpartition("/")[2]) or "file"
        known = size if type(size) is int and size > 0 else None
        self.assets.setdefault(url, Asset(url, name, known, self.is_attachment(url)))
        return url

    def is_attachment(self, url: str) -> bool:
        return url.startswith((f"{self.host}/attachments/", "https://www.yuque.com/attachments/"))

    def image(self, src: str, name: str, title: str = "") -> str:
        if not (url := self.asset(self.address(src), name)):
            return self.mark("image")
        return "!" + syntax.link(syntax.escape(name), url, title)
