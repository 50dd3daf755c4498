"""Fetches a document as Markdown, with the files that belong to it."""

import hashlib
import math
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from desktopsync.connectors.yuque.api import Api, NotFound, read
from desktopsync.connectors.yuque.assets import Assets
from desktopsync.connectors.yuque.entries import ASSETS, RAW, Facts, edited_at, facts_of, version_of
from desktopsync.connectors.yuque.replies import Doc
from desktopsync.core.errors import ItemRejected, Throttled, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, Failed, Fetched, File, Gone, Outcome
from desktopsync.core.source import Sink

if TYPE_CHECKING:
    from desktopsync.connectors.yuque.render import Rendered

Data = dict[str, Any]

_ROWS_PER_PAGE, _MOST_PAGES = 200, 250
_MOST_AT_ONCE, _LARGEST_AT_ONCE = 20, 5_000_000
"""Further assets, and larger ones, are fetched by themselves and keep no document waiting."""
_MOST_KEPT = 32


class Bodies:
    def __init__(self, api: Api) -> None:
        self._api, self._assets = api, Assets(api)
        self._kept: dict[str, Data] = {}

    def keep(self, id: str, data: Data) -> None:
        """What a push has read back spares the download that follows it a call."""
        if len(self._kept) >= _MOST_KEPT:
            self._kept.clear()
        self._kept[id] = data

    def read(self, book: str, id: str, *, backlog: bool = False) -> Data:
        def page(number: int) -> Data:
            path = f"/repos/{book}/docs/{id}"
            answer = self._api.get(path, backlog=backlog, page=number, page_size=_ROWS_PER_PAGE)
            return read(answer.data, Data)

        data = page(1)
        if data.get("type") in (None, "Doc") and not any(key.startswith("body") for key in data):
            raise ItemRejected(msg("Yuque sent the document without its text."))
        pages = _table_pages(data)
        if pages > min(_MOST_PAGES, self._api.meter.budget[0] // 2):
            raise ItemRejected(
                msg("The table has more rows than the quota of calls allows."),
                remedy=msg("Export it in a browser."),
            )
        if pages > 1:
            self._api.meter.check(backlog=backlog, calls=pages - 1)
            others = (page(number).get("body_table") for number in range(2, pages + 1))
            data["body_table_pages"] = [data["body_table"], *others]
        return data

    def fetch(self, book: str, entry: Entry, sink: Sink) -> Outcome:
        from desktopsync.connectors.yuque.render import render

        facts, id = facts_of(entry), entry.id.partition("/")[0]
        try:
            if facts.kind == "asset":
                staged = self._assets.download(entry, sink)
                return Fetched(entry, staged, self._api.meter.clock.now())
            data = self._kept.pop(entry.id, None)
            if not data or version_of(read(data, Doc), entry.version) != entry.version:
                data = self.read(book, id, backlog=entry.rank > 0)
            page, at = render(data, self._api.host), edited_at(read(data, Doc))
            if facts.kind == "made":
                made = _made(id, entry, data, page)
                if found := [content for each, content in made if each.id == entry.id]:
                    return Fetched(entry, sink.stage(found), at)
                return Gone(entry.id)
        except NotFound:
            return Gone(entry.id)
        except ItemRejected as error:
            return Failed(entry.id, error)
        return self._fetched(entry, data, page, sink, entry.rank)

    def from_export(self, entry: Entry, raw: bytes, sink: Sink) -> Fetched | None:
        """Only lake: an export has other documents in forms of its own."""
        from desktopsync.connectors.yuque.render import render

        with suppress(ItemRejected, Transient):
            doc = read(data := msgspec.json.decode(raw), Doc)
            dated = doc.content_updated_at and not doc.has_draft
            if dated and doc.format == "lake" and version_of(doc, entry.version) == entry.version:
                return self._fetched(entry, data, render(data, self._api.host), sink, 0)
        return None

    def _fetched(
        self, entry: Entry, data: Data, page: "Rendered", sink: Sink, rank: int
    ) -> Fetched:
        id, at = entry.id, edited_at(read(data, Doc))
        attachments: list[Entry | Fetched] = []
        if page.assets or page.files:
            attachments.append(Entry(f"{ASSETS}/{id}", file=File(id, ASSETS, is_folder=True)))
        attachments += self._linked(id, rank, page, sink, at)
        made = _made(id, entry, data, page)
        attachments += [Fetched(each, sink.stage([content]), at) for each, content in made]
        return Fetched(entry, sink.stage([page.markdown.encode()]), at, None, attachments)

    def close(self) -> None:
        self._assets.close()

    def _linked(
        self, id: str, rank: int, page: "Rendered", sink: Sink, at: float
    ) -> list[Entry | Fetched]:
        found: list[Entry | Fetched] = []
        tries = _MOST_AT_ONCE if rank else 0  # the copy has most of an edited document's already
        for asset in {asset.url: asset for asset in page.assets}.values():
            facts = Facts("asset", asset.url, asset.needs_login).stored
            file = File(asset.name, f"{ASSETS}/{id}", facts=facts, url=asset.url)
            entry = Entry(_part(id, asset.url), None, "1", 0, rank, asset.size or 0, file)
            found.append(entry)
            if tries > 0 and entry.size <= _LARGEST_AT_ONCE:
                tries -= 1
                try:
                    staged = self._assets.download(entry, sink, _LARGEST_AT_ONCE)
                    found[-1] = Fetched(entry, staged, at)
                except ItemRejected:
                    continue  # it becomes a problem of its own
                except (Transient, Throttled):
                    tries = 0
        return found


def _made(id: str, document: Entry, data: Data, page: "Rendered") -> list[tuple[Entry, bytes]]:
    def made(name: str, title: str, folder: str, content: bytes) -> tuple[Entry, bytes]:
        url = f"yuque:{id}/{name}"
        file = File(title, folder, facts=Facts("made").stored, url=url)
        version = hashlib.sha256(content).hexdigest()[:32]
        return Entry(_part(id, url), None, version, 0, document.rank, len(content), file), content

    return [
        made("raw", f"{id}.json", RAW, msgspec.json.encode({"data": data})),
        *(made(name, name, f"{ASSETS}/{id}", content) for name, content in page.files),
    ]


def _part(id: str, url: str) -> str:
    return f"{id}/{hashlib.sha256(url.encode()).hexdigest()[:16]}"


def _table_pages(data: Data) -> int:
    with suppress(ValueError, TypeError, KeyError, ArithmeticError):
        table = msgspec.json.decode(data["body_table"])
        return math.ceil(int(table["totalCount"]) / len(table["records"]))
    return 1
