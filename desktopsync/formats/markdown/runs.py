"""What the text of a block means, however it was written: runs of characters with their marks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import markdown_it  # noqa: F401  (first, or two threads that load it may get half of it)
from markdown_it.token import Token

MARKS = {"strong": "strong", "b": "strong", "em": "em", "i": "em", "s": "del", "del": "del"}
MARKS |= {tag: tag for tag in ("u", "sub", "sup", "kbd", "mark")}
"""By HTML tag."""
_TAG = re.compile(r"<(/?)(\w+)\s*/?>")
# Chinese and Japanese are wrapped between any two characters, where no space was meant.
_WIDE = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
_WRAP = re.compile(f"(?<=[{_WIDE}])\n(?=[{_WIDE}])")


class Run(NamedTuple):
    kind: Literal["text", "break", "image", "math", "html"]
    text: str
    """For an image, its description."""
    marks: frozenset[str] = frozenset()
    """The values of MARKS, and `code`."""
    link: str | None = None
    image: str = ""
    title: str = ""


def runs(tokens: Sequence[Token]) -> tuple[Run, ...]:
    """Equal for two texts that differ only in wrapping, escapes or emphasis characters."""
    return tuple(
        run
        if run.kind != "text" or "code" in run.marks
        else run._replace(text=re.sub(r"[ \t\n]+", " ", _WRAP.sub("", run.text)))
        for run in _joined(_read(tokens))
    )


def _joined(pieces: Iterable[Run]) -> Iterator[Run]:
    """Makes one run of neighbouring texts that look alike."""
    for look, group in groupby(pieces, lambda run: run._replace(text="")):
        if look.kind != "text":
            yield from group
        elif text := "".join(run.text for run in group):
            yield look._replace(text=text)


def _read(tokens: Sequence[Token]) -> Iterator[Run]:
    marks: list[str] = []
    link, title = None, ""
    for token in tokens:
        name, closes = token.tag, token.nesting < 0
        if token.type == "html_inline" and (tag := _TAG.fullmatch(token.content)):
            name, closes = tag[2].lower(), bool(tag[1])
        run = Run("text", token.content, frozenset(marks), link, title=title)
        if name in MARKS and not closes:
            marks.append(MARKS[name])
        elif MARKS.get(name) in marks:
            marks.remove(MARKS[name])
        elif token.type == "link_open":
            link, title = str(token.attrs["href"]), str(token.attrs.get("title", ""))
        elif token.type == "link_close":
            link, title = None, ""
        elif token.type == "softbreak":
            yield run._replace(text="\n")
        elif name == "br":
            yield Run("break", "")
        elif token.type == "code_inline":
            yield run._replace(marks=run.marks | {"code"})
        elif token.type == "math_inline":
            yield Run("math", " ".join(token.content.split()), link=link)
        elif token.type == "html_inline":
            if token.content != "<!---->":  # This only parts two code spans.
                yield Run("html", token.content)
        elif token.type == "image":
            words = "".join(part.text for part in runs(token.children or ()))
            address, caption = str(token.attrs["src"]), str(token.attrs.get("title", ""))
            yield Run("image", words, link=link, image=address, title=caption)
        else:
            yield run
