"""Writing Markdown in which text stays text."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable

ENTITY = re.compile(r"&#?\w{1,32};")
_MARKUP = re.compile(r"[\\`*\[\]~$]|<(?! )|&(?=#?\w{1,32};)|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(
    r"\d{1,9}(?=[.)](?:[ \t]|\\?$))|(?=>|:::|(?:#{1,6}|[-+])(?:[ \t]|$)|=+$|[-:| \t]+$)"
)
_CONTROLS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")
_BACKTICKS = re.compile(r"`+")
_NOT_IN_SLUG = re.compile(r"[^\w\- ]")
_LANGUAGES = {"puml": "plantuml", "graphviz": "dot", "plain": ""}
_ALERTS = {"tips": "TIP", "success": "TIP", "warning": "WARNING", "danger": "CAUTION"}
_ALERTS |= {"important": "IMPORTANT"}


def escape(text: str) -> str:
    # The editor puts zero-width spaces around cards, as places for the caret.
    return _MARKUP.sub(r"\\\g<0>", _CONTROLS.sub(" ", text.replace("\u200b", "")))


def line(markdown: str) -> str:
    """Keeps a line of a paragraph from being read as a heading, list, quote or rule."""
    if markdown and (found := _OPENS_A_BLOCK.match(markdown)):
        return f"{found[0]}\\{markdown[found.end() :]}"
    return markdown


def link(label: str, url: str, title: str = "") -> str:
    if title:
        url += ' "{}"'.format(escape(title).replace('"', '\\"'))
    return f"[{label}]({url})"


def code_span(code: str) -> str:
    code = code.replace("\r", " ").replace("\n", " ")
    ticks = _more_backticks(code, 1)
    padded = "`" in (code[0], code[-1]) or (code[0] == code[-1] == " " and code.strip())
    return f"{ticks} {code} {ticks}" if padded else f"{ticks}{code}{ticks}"


def fence(code: str, language: str) -> str:
    ticks = _more_backticks(code, 3)
    language = re.sub(r"[^\w+#.-]", "", _LANGUAGES.get(language, language))
    return f"{ticks}{language}\n{code}\n{ticks}" if code else f"{ticks}{language}\n{ticks}"


def _more_backticks(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in _BACKTICKS.findall(code))])


def formula(tex: str) -> str:
    """Inline TeX, in the guarded form if a reader without formulas would find a link or a tag."""
    tex = " ".join(tex.split())
    if re.search(r"[$`]|<[a-zA-Z/!?]|\]\(|\\$", tex):
        return f"${code_span(tex)}$"
    return f"${tex}$" if tex else ""


def indent(markdown: str, prefix: str) -> str:
    # A lone carriage return in code ends a line too.
    lines = re.split(r"\r\n?|\n", markdown)
    return "\n".join(prefix + each if each else prefix.rstrip() for each in lines)


def callout(kind: str, markdown: str) -> str:
    return indent(f"[!{_ALERTS.get(kind, 'NOTE')}]\n{markdown}".rstrip("\n"), "> ")


def can_delimit(edge: str, outside: str) -> bool:
    """Whether `*` counts here. In CommonMark, after a Chinese colon, before a word, it does not."""
    if outside in ("*", "~"):
        return False
    return (
        edge.isalnum()
        or outside in string.punctuation
        or unicodedata.category(outside).startswith(("P", "Zs"))
        or outside == "\n"
    )


def slugs(headings: Iterable[tuple[str, str]]) -> dict[str, str]:
    """From ids and titles in page order, the anchors that GitHub and most editors give them."""
    seen: Counter[str] = Counter()
    found = {}
    for id_, title in headings:
        slug = stem = _NOT_IN_SLUG.sub("", title.strip().lower()).replace(" ", "-")
        while slug in seen:
            seen[stem] += 1
            slug = f"{stem}-{seen[stem]}"
        seen[slug] = 0
        if id_ and slug:
            found[id_] = slug
    return found


def encodable(text: str) -> str:
    """JSON can carry half an emoji, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()
