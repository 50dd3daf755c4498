"""The ways to write rich text, of which Yuque may refuse some. None has been tried on yuque.com."""

import re
from collections.abc import Callable
from contextlib import suppress
from html.parser import HTMLParser

from desktopsync.connectors.yuque.api import Api, Forbidden, NotFound, Refused, read
from desktopsync.connectors.yuque.bodies import Data
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg

TYPED_CARDS = ("hr", "codeblock")
_FORCED = {"_force_asl": 1}
_PLAIN_TAGS = frozenset(
    ("meta", "p", "span", "strong", "em", "code", "a", "br", "ul", "ol", "li", "blockquote")
) | {f"h{level}" for level in range(1, 7)}
_PLAIN_ATTRIBUTES = frozenset(
    ("id", "data-lake-id", "fid", "list", "start", "href", "target", "name", "content")
)
_ANCHOR = re.compile(r'<a\b[^<>]*\s(?:name=|href="#)')  # headings would get other ids
_EMPTY_PARAGRAPH = re.compile(r"<p\b[^<>]*>(?:[\s\u200b]|&nbsp;|</?(?:br|span)\b[^<>]*>)*+</p>")


class _Plainness(HTMLParser):
    def __init__(self, cards: tuple[str, ...]) -> None:
        super().__init__()
        self.is_plain, self._cards = True, cards

    def handle_comment(self, data: str) -> None:
        self.is_plain = False  # Yuque's Markdown might drop it, or show it to readers

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "card":
            self.is_plain &= dict(attrs).get("name") in self._cards
        else:
            self.is_plain &= tag in _PLAIN_TAGS and dict(attrs).keys() <= _PLAIN_ATTRIBUTES


def is_plain(lake: str, cards: tuple[str, ...] = ()) -> bool:
    """Whether any Markdown can hold all of it. What is not known to be plain is not."""
    parser = _Plainness(cards)
    parser.feed(lake)
    return parser.is_plain and not (_EMPTY_PARAGRAPH.search(lake) or _ANCHOR.search(lake))


def write(api: Api, method: str, path: str, fields: Data) -> Data:
    """Lake that is refused is sent again with the flag that other clients add."""
    try:
        return read(api.call(method, path, fields).data, Data)
    except Refused:
        if fields.get("format") != "lake":
            raise
    return read(api.call(method, path, fields | _FORCED).data, Data)


class Routes:
    """Remembers the route that worked, since a refused call costs quota too."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._worked = "lake"

    def put(
        self, path: str, base: Data, fields: Data, markdown: Callable[[], str]
    ) -> tuple[Data, str]:
        """Replaces `base` with lake `fields`. Returns the reply, and the route taken."""

        def as_markdown() -> Data:
            return fields | _FORCED | {"format": "markdown", "body": markdown()}

        routes: dict[str, tuple[str, Callable[[], Data]]] = {
            "lake": (path, lambda: fields),
            "forced": (path, lambda: fields | _FORCED),
            "yfm": ("/yfm/docs", lambda: {"doc_id": base["id"], "yfm": markdown()}),
            "markdown": (path, as_markdown),
        }
        refusal = None
        for name in dict.fromkeys([self._worked, *routes]):
            if name in ("yfm", "markdown") and not _loses_nothing(base, fields):
                continue
            to, body = routes[name]
            with suppress(*((NotFound, Forbidden) if name == "yfm" else ())):
                try:
                    reply = read(self._api.call("PUT", to, body()).data, Data)
                except Refused as error:
                    refusal = refusal or error
                else:
                    self._worked = name
                    return reply, name
        assert refusal
        if _loses_nothing(base, fields):
            raise refusal
        raise ItemRejected(
            msg(
                "{refusal} It is not sent as Markdown, which would lose some of its rich text.",
                refusal=refusal.message,
            ),
            remedy=msg("Undo the edit, and make it in a browser."),
        )


def _loses_nothing(base: Data, fields: Data) -> bool:
    """A code block that is there may have a theme or a name. One that was just typed has none."""
    was = base.get("body_lake")
    return bool(was and is_plain(was, ("hr",))) and is_plain(fields["body"], TYPED_CARDS)
