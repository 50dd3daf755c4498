"""Random documents, read back by markdown-it and an HTML parser that the renderer does not use."""

import html
import json
import os
import random
from urllib.parse import quote

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from desktopsync.connectors.yuque.render import render
from tests.yuque.lake import lake_blocks

HOST = "https://team.example.com"
READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SEEDS = int(os.environ.get("RENDER_SEEDS", "300"))
WORDS = [
    *"\\`*_[]()<>!#+-=|~$&:.\"' \u00a0\u3000：，（）。😃",
    *("word", "正文", "1", "1. ", "2) ", "- ", "# ", "---", "```", "**", "    ", "&amp;", "<b>"),
    *("[x] ", "[a]: b", "<!--", "http://a.example"),
]
STYLES = ["strong", "em", "del", "u", "sup", "code", "a"]


def text(rng):
    return html.escape("".join(rng.choices(WORDS, k=rng.randint(1, 4))))


def inline(rng, styles=STYLES):
    parts = []
    for _ in range(rng.randint(1, 3)):
        roll = rng.random()
        if roll < 0.45 and len(styles) > 3:
            tag = rng.choice(styles)
            inner = inline(rng, [style for style in styles if style != tag])
            href = ' href="https://a.example/(x)"' if tag == "a" else ""
            parts.append(f"<{tag}{href}>{inner}</{tag}>")
        else:
            parts.append("<br />" if roll > 0.92 else f"<span>{text(rng)}</span>")
    return "".join(parts)


def block(rng, depth=0):
    def some(make):
        return "".join(make() for _ in range(rng.randint(1, 3)))

    def inner():
        return block(rng, depth + 1)

    def item():
        return f"<li>{rng.choice(['', inline(rng), inline(rng), inner()])}</li>"

    def sibling():
        tag, indent, start = rng.choice(["ul", "ol"]), rng.randrange(3), rng.choice([1, 1, 9])
        return f'<{tag} data-lake-indent="{indent}" start="{start}">{some(item)}</{tag}>'

    def row():
        return "<tr>" + some(lambda: f"<td><p>{inline(rng)}</p></td>") + "</tr>"

    match rng.randrange(8 if depth < 2 else 4):
        case 0 | 1:
            return f"<p>{inline(rng)}</p>"
        case 2:
            return f"<h2>{inline(rng)}</h2>"
        case 3:
            code = html.unescape(f"{text(rng)}\n{text(rng)}")
            value = quote(json.dumps({"code": code}))
            # The card's children are ignored; they show the reader of the lake what to expect.
            shown = f"<code>{html.escape(code)}</code>"
            return f'<card name="codeblock" value="data:{value}">{shown}</card>'
        case 4:
            return some(sibling)
        case 5:
            return f"<table>{some(row)}</table>"
        case 6:
            return f"<blockquote>{some(inner)}</blockquote>"
    return f"<details><summary>{inline(rng)}</summary>{some(inner)}</details>"


def seen(markup):
    """Each visible character, with the styles and the kinds of block that it is in."""
    kinds = {tag: tag for tag in (*STYLES, "h2", "td", "blockquote", "summary", "li")}
    kinds |= {"s": "del", "th": "td"}
    found = []
    for node in LexborHTMLParser(markup).body.traverse(include_text=True):
        if node.tag == "-text":
            within, parent = set(), node
            while parent := parent.parent:
                within.add(kinds.get(parent.tag))
            found += [(char, within) for char in node.text() if not char.isspace()]
    return found


@pytest.mark.parametrize("start", range(3))
def test_no_text_is_lost_added_or_restyled(start):
    for seed in range(start, SEEDS, 3):
        rng = random.Random(seed)
        lake = "<!doctype lake>" + "".join(block(rng) for _ in range(3))
        markdown = render({"id": 1, "body_lake": lake}, HOST).markdown
        assert seen(READER.render(markdown)) == seen(lake), f"seed {seed}"


def test_damaged_lake_still_splits_into_its_own_bytes():
    for seed in range(SEEDS):
        rng = random.Random(seed)
        whole = block(rng) + block(rng)
        lake = whole[rng.randrange(len(whole)) :] + whole[: rng.randrange(len(whole))]
        assert "".join(each.source for each in lake_blocks(lake, HOST, 1)) == lake, f"seed {seed}"
