"""Links between articles are addresses on the service, and relative paths on the disk."""

import posixpath
import re
import zlib
from urllib.parse import quote, unquote

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.formats.markdown.links import relink
from desktopsync.state.rows import NEW, Item
from desktopsync.state.store import Store
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.git.front_matter import facts_of, with_facts, without_facts

RELINK = "relink"
"""The fact that pages have moved since their links were last written."""
_NOT_IN_LINKS = re.compile(r"[\s%#?:()<>\[\]\\&\"']")
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]*:", re.IGNORECASE)


class PageLinks:
    def __init__(self, store: Store, clearer: PathClearer, front_matter: bool) -> None:
        self.front_matter = front_matter
        self._store = store
        self._articles = store.articles
        self._clearer = clearer

    def to_disk(self, item: Item, content: bytes, *, alone: bool = False) -> bytes:
        """Unless the result is `alone`, an edit of an earlier file can still be read back."""
        links: dict[str, str] = {}

        def change(destination: str) -> str:
            url, sign, fragment = destination.partition("#")
            if not _ADDRESS.match(url):
                return destination
            links[shown := self._shown(item, url)] = url
            return shown + sign + fragment

        text = self.headed(item, relink(_text(content), change))
        links |= dict.fromkeys(self._heads(item), "")
        if (known := self._articles.links(item)) != (links := links if alone else known | links):
            self._articles.save_links(item, links)
        return text.encode()

    def to_service(self, item: Item, content: bytes, unborn: list[Item] | None = None) -> bytes:
        """A link means what it did when we wrote it, wherever either file has moved since.

        One to a page that the service does not have yet leads nowhere if it is noted as `unborn`.
        """
        known = self._articles.links(item)

        def change(destination: str) -> str:
            shown, sign, fragment = destination.partition("#")
            if shown in known or not (target := self._target(item, shown)):
                return known.get(shown, shown) + sign + fragment
            if target.version is not None:
                return self._store.files.file(target.collection, target.id).url + sign + fragment
            if unborn is None or target.collection != NEW or target.attempts:
                return destination
            unborn.append(target)
            return "#"

        return relink(without_facts(_text(content)), change).encode()

    def are_stale(self, item: Item) -> bool:
        known = self._articles.links(item)
        moved = (self._shown(item, url) != was for was, url in known.items() if url)
        return {was for was, url in known.items() if not url} != self._heads(item) or any(moved)

    def review_front_matter(self) -> None:
        """Any listing may have changed it, and so may the setting."""
        positions = self._store.remote.positions().values() if self.front_matter else ()
        marks = [zlib.crc32((each.cursor or "").encode()) for each in positions]
        with self._store.transaction():
            if self._store.facts.put("front matter", marks or None):
                self._articles.expect_links()
                self._store.facts.put(RELINK, True)

    def headed(self, item: Item, text: str) -> str:
        """With front matter, if that is wanted. Like relative links, it is only on the disk."""
        if not self.front_matter or item.version is None:
            return text
        file = self._store.files.file(item.collection, item.id)
        return with_facts(text, facts_of(file)) if file.article else text

    def _heads(self, item: Item) -> set[str]:
        """Its front matter, which is noted among its links as one that has no address."""
        return {self.headed(item, "")} - {""}

    def _shown(self, item: Item, url: str) -> str:
        if not (place := self._articles.place_of(url, item)):
            return url
        here = item.directory if item.moved else posixpath.dirname(item.place or "")
        return relative(place, here)

    def _target(self, item: Item, shown: str) -> Item | None:
        if not shown or _ADDRESS.match(shown):
            return None
        return self._clearer.owner(posixpath.normpath(f"{item.directory}/{unquote(shown)}"))


def raw_address(service: str, id: str) -> str:
    """How a page links to its own raw source."""
    return f"{service}:{id}/raw"


def relative(path: str, directory: str) -> str:
    """As a link's destination."""
    link = posixpath.relpath(f"/{path}", f"/{directory}")
    return _NOT_IN_LINKS.sub(lambda match: quote(match[0]), link)


def _text(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ItemRejected(
            msg("The file is not UTF-8 text."), remedy=msg("Save it as UTF-8.")
        ) from None
