"""Lake's cards.

Each kind names the fields that it shows. Nothing else is copied, since cards also carry what a
reader must not see: the text recognised in an image, and the clear text of a locked card.
"""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

from desktopsync.connectors.yuque.render import limits, syntax
from desktopsync.connectors.yuque.render.context import LakeContext
from desktopsync.connectors.yuque.render.tree import Node, parse

BLOCK_CARDS = frozenset({"codeblock", "diagram", "hr"})
_NAMES = {"dataTable": "data table", "checkIn": "check-in", "lockedtext": "locked text"}
# Settings that a card made anew from its Markdown would lack.
_SETTINGS = {
    "image": ("width", "height", "link", "rotation", "crop", "title"),
    "codeblock": ("name", "lightLines", "foldLines", "collapsed", "theme"),
    "math": (),
    "hr": (),
}
_ESCAPES = re.compile(r"%((?:25)+)22html")
_DEFAULTS = ("default", [0, 0, 1, 1])


def value(node: Node) -> Any:
    try:
        return json.loads(unquote(node.get("value").removeprefix("data:")))
    except (ValueError, RecursionError):
        return None


def card(node: Node, page: LakeContext, *, block: bool) -> str:
    """With `block`, the card has lines to itself. Otherwise it gets a part of one."""
    kind, data = node.get("name"), value(node)
    if kind == "checkbox":
        page.lossless = False
        return "☑ " if data is True else "☐ "
    if not isinstance(data, dict):
        data = {}
    if kind not in _SETTINGS or any(
        data.get(key) and data[key] not in _DEFAULTS for key in _SETTINGS[kind]
    ):
        page.lossless = False
    if markdown := _known(kind, data, page, block):
        return markdown
    mark = page.mark(f"{_NAMES.get(kind, kind[:40])} card")
    if kind not in _NAMES:
        page.unknown.append(key(node))
    if not (shown := page.fallbacks.get(key(node))):
        return mark
    page.grow(len(shown))
    return f"{shown}\n\n{mark}" if block else f"{' '.join(shown.split())} {mark}"


def key(node: Node) -> str:
    return f"{node.get('name')} {node.get('value')}"


def older_table(node: Node, page: LakeContext) -> Node | None:
    """Until 2020 a table was a card with HTML inside."""
    if page.earlier or node.get("name") != "table" or not (html := _text(value(node), "html")):
        return None
    page.lossless = False
    page.grow(len(html))
    # Each card within a card is escaped once more, so its size tells how deep they go.
    limits.check(len(max(_ESCAPES.findall(html), key=len, default="")) * 10, limits.DEPTH)
    return parse(html)[0]


def _known(kind: str, data: dict[str, Any], page: LakeContext, block: bool) -> str:
    match kind:
        case "hr":
            # Not `---`, which at the top of a file would open front matter.
            return "***" if block else "―"
        case "codeblock" | "diagram" if isinstance(data.get("code"), str):
            title = syntax.escape(_text(data, "name")).strip()
            if not block:
                return "\n".join(filter(None, (title, code_lines(data["code"], page))))
            fence = syntax.fence(data["code"], _text(data, "mode", "type"))
            return f"{syntax.line(title)}\n\n{fence}" if title else fence
        case "math":
            tex = _text(data, "code").strip()
            if block and data.get("display") is True and tex and "$$" not in tex:
                return f"$$\n{tex}\n$$"
            # Joined into one line, a TeX comment would swallow the rest.
            return syntax.fence(tex, "math") if block and "\n" in tex else syntax.formula(tex)
        case "image":
            image = page.image(_text(data, "src"), _text(data, "name"), _text(data, "title"))
            target = page.address(_text(data, "link"))
            return syntax.link(image, target) if target and image[0] == "!" else image
        case "imageGallery":
            images = _items(data, "imageList")
            return " ".join(page.image(_text(each, "src"), _text(each, "name")) for each in images)
        case "file" | "localdoc":
            name = _text(data, "name")
            url = page.asset(page.address(_text(data, "src")), name, data.get("size"))
            return _link(name, url) or _marked(page, "attachment", [name])
        case "label":
            return syntax.escape(_text(data, "label"))
        case "mention":
            name, login = _text(data, "name", "login"), quote(_text(data, "login"), errors="ignore")
            return _link(f"@{name}", page.address(login)) or syntax.escape(f"@{name}")
        case "yuque" | "yuqueinline" | "bookmarklink" | "bookmarkInline" | "thirdparty":
            title = _text(data.get("detail"), "title") or _text(data, "text", "type")
            return _link(title, page.address(_text(data, "src", "url")))
        case "board" | "mindmap":
            mark = _marked(page, "board", list(_board_labels(data.get("diagramData"))))
            src = _text(data, "src")
            return f"{page.image(src, 'board')} {mark}" if src else mark
        case "vote":
            choices = [_text(each, "value") for each in _items(data, "items")]
            return _marked(page, "vote", [_text(data, "title"), *choices])
        case "checkIn":
            return _marked(page, "check-in", [_text(data, "title"), _text(data, "buttonText")])
        case "calendar":
            events = _values(data.get("schedules"), "title")
            return _marked(page, kind, list(events))
        case "audio" | "video":
            return _marked(page, kind, [_text(data, "fileName", "name")])
    return ""


def code_lines(code: str, page: LakeContext) -> str:
    """Code where no fence can stand, as in a table."""
    page.lossless = False
    return "\n".join(each and syntax.code_span(each) for each in code.splitlines())


def _text(data: object, *keys: str) -> str:
    found = (data.get(key) for key in keys) if isinstance(data, dict) else ()
    return next((each for each in found if each and isinstance(each, str)), "")


def _items(data: dict[str, Any], key: str) -> list[Any]:
    return found if isinstance(found := data.get(key), list) else []


def _link(label: str, url: str) -> str:
    return url and syntax.link(syntax.escape(label or url), url)


def _marked(page: LakeContext, what: str, texts: list[str]) -> str:
    shown = " · ".join(filter(None, (syntax.escape(text).strip() for text in texts)))
    return f"{page.mark(what)} — {shown}" if shown else page.mark(what)


def _board_labels(diagram: object) -> Iterator[str]:
    for label in _values(diagram, "html"):
        yield parse(label.replace("</div>", " </div>"))[0].text()


def _values(data: object, key: str) -> Iterator[str]:
    """Every string under `key`, at any depth, in order."""
    stack = [data]
    while stack:
        match stack.pop():
            case dict(fields):
                yield _text(fields, key)
                stack.extend(reversed(fields.values()))
            case list(items):
                stack.extend(reversed(items))
