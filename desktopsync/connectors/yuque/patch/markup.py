"""Cutting lake's source at its tags, and writing tags and cards."""

import html
import json
import re
from collections.abc import Iterator
from urllib.parse import quote

from desktopsync.connectors.yuque.render.tree import Node, parse

_OPENING = re.compile(r"""<(?:[^<>"']++|"[^"]*+"|'[^']*+')*+>""")


def elements(source: str) -> list[Node]:
    return [node for node in parse(source)[0].children if isinstance(node, Node)]


def cards(source: str) -> Iterator[Node]:
    return parse(source)[0].find(frozenset({"card"}))


def cut(source: str, node: Node) -> tuple[str, str, str]:
    """An element's opening tag, content and closing tag."""
    whole = source[node.start : node.end]
    opening = found[0] if (found := _OPENING.match(whole)) else ""
    closing = f"</{node.tag}>"
    return opening, whole[len(opening) :].removesuffix(closing), closing


def spliced(source: str, changes: list[tuple[Node, str]]) -> str:
    """With elements replaced, which come in order and do not hold each other."""
    pieces, done = [], 0
    for node, new in changes:
        pieces += [source[done : node.start], new]
        done = node.end
    return "".join([*pieces, source[done:]])


def tag(name: str, attributes: dict[str, str]) -> str:
    written = "".join(f' {key}="{html.escape(value)}"' for key, value in attributes.items())
    return f"<{name}{written}>"


def without_id(opening: str) -> str:
    """For the second half of an element that was split."""
    return re.sub(r' (?:data-lake-)?id="[^"]*"', "", opening)


def card(attributes: dict[str, str], data: object) -> str:
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    value = quote(text, safe="", errors="backslashreplace")  # JSON's own form for half an emoji
    return tag("card", attributes | {"value": f"data:{value}"}) + "</card>"
