"""The Markdown files of a repository that are no pages."""

import re
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from desktopsync.formats.charsets import decoded
from desktopsync.mirror.git.notes import IGNORE_LIST
from desktopsync.mirror.names import folded
from desktopsync.mirror.summary_file import FACTS
from desktopsync.sync.layouts.git.contents_note import content_at

_USUAL = re.compile(
    r"(?:(?i:readme|licen[cs]e|code.of.conduct|pull_request_template|issue_template)"
    r"|COPYING|NOTICE|AUTHORS|CONTRIBUTING|CONTRIBUTORS|SECURITY|SUPPORT|CHANGELOG|AGENTS|CLAUDE)"
    r"(?:[._-][A-Za-z0-9._-]{1,12})?\.(?i:md)|(?:_*SUMMARY|_sidebar|_navbar|_coverpage)\.md"
)
_MOST_RULES = 1000


class OwnFiles:
    """The usual ones at the top, and those of a list in the manner of .gitignore."""

    def __init__(self, ignore_list: bytes) -> None:
        lines = (line.strip() for line in decoded(ignore_list).splitlines())
        self._rules = [_rule(line) for line in lines if line and line[0] != "#"][:_MOST_RULES]

    def has(self, path: str) -> bool:
        """The last rule that fits decides."""
        parts = folded(path).split("/")
        for is_own, pattern, only_folders in reversed(self._rules):
            if any(not only_folders or end < len(parts) for end in _ends(pattern, parts)):
                return is_own
        return bool(_USUAL.fullmatch(path))


def own_files_in(book: Path) -> Callable[[str], bool]:
    """For a copy that has no state. Its file of facts says which are documents all the same."""
    with suppress(msgspec.DecodeError):
        pages = msgspec.json.decode(content_at(book / FACTS), type=dict[str, msgspec.Raw])
        own = OwnFiles(content_at(book / IGNORE_LIST))
        return lambda path: path not in pages and (own.has(path) or is_foreign(path))
    return lambda _: False


def is_foreign(path: str) -> bool:
    """Whether it lies in a folder of tools."""
    return any(part[0] == "." or part == "node_modules" for part in path.split("/")[:-1])


def _rule(line: str) -> tuple[bool, list[str], bool]:
    text = re.sub(r"\\([ #!])", r"\1", line.removeprefix("!")).replace("\\", "/")
    parts = [part for part in folded(text).split("/") if part not in ("", ".")]
    anchored = "/" in text.rstrip("/")
    return line[0] != "!", parts if anchored else ["**", *parts], text.endswith("/")


def _ends(pattern: list[str], parts: list[str]) -> set[int]:
    """How many of the path's first parts it can match."""
    ends = {0}
    for glob in pattern:
        if glob == "**":
            ends = set(range(min(ends, default=len(parts) + 1), len(parts) + 1))
        else:
            ends = {n + 1 for n in ends if n < len(parts) and fnmatchcase(parts[n], glob)}
    return ends - {0}
