"""What the service knows about a page, and the lines that put it in the page's front matter."""

import re
from datetime import UTC, datetime

import msgspec

from desktopsync.core.model import File

_MARK = "# read-only"
_BLOCK = re.compile(r"---[ \t]*\r?\n((?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)")
_KEY = re.compile(r"^([\w-]+):", re.MULTILINE)
_OURS = re.compile(rf"^(?:title|slug|tags|date|updated):.* {_MARK}[ \t]*\r?\n", re.MULTILINE)
_NOT_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufffe\uffff]")

Facts = dict[str, str | tuple[str, ...]]


def facts_of(file: File) -> Facts:
    """Dates are days, so that most edits leave them as they are. Git's log has the times."""
    assert file.article
    return {
        "title": file.title.removesuffix(".md"),
        "slug": file.url.rpartition("/")[2],
        "tags": file.article.tags,
        "date": _day(file.created_at),
        "updated": _day(file.article.edited_at),
    }


def with_facts(text: str, facts: Facts) -> str:
    """A page's own front matter stays, and its keys win."""
    block = _BLOCK.match(text)
    own = _KEY.findall(block[1]) if block else []
    lines = "".join(
        f"{key}: {value if key in ('date', 'updated') else _quoted(value)} {_MARK}\n"
        for key, value in facts.items()
        if key not in own
    )
    if block and own:
        return text[: block.end(1)] + lines + text[block.end(1) :]
    return f"---\n{lines}---\n\n{text}"


def without_facts(text: str) -> str:
    if not ((block := _BLOCK.match(text)) and _OURS.search(block[1])):
        return text
    if (own := _OURS.sub("", block[1])).strip():
        return text[: block.start(1)] + own + text[block.end(1) :]
    return re.sub(r"\A\r?\n", "", text[block.end() :])


def _quoted(value: object) -> str:
    text = msgspec.json.encode(value).decode()
    return _NOT_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _day(seconds: float) -> str:
    return datetime.fromtimestamp(max(0, seconds), UTC).date().isoformat()
