"""Between a book's chapters and the files that describe them in Git."""

import posixpath
from collections.abc import Callable, Mapping
from itertools import count
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from desktopsync.core.chapters import Chapter
from desktopsync.formats.markdown import summary
from desktopsync.formats.markdown.summary import Line, tidy
from desktopsync.mirror.names import folded
from desktopsync.mirror.summary_file import MARK, NAME
from desktopsync.sync.layouts.git.front_matter import Facts

_HEAD = f"{MARK} Move or indent lines to rearrange the book. -->\n\n# Summary\n\n"


def shown(chapters: list[Chapter], paths: Mapping[str, str]) -> list[Chapter]:
    """Those with a file, and what is above them. A site generator refuses an empty group."""
    # A document that is listed twice has its file at the first line.
    linked = {*{each.page: each.id for each in reversed(chapters) if each.page in paths}.values()}
    needed = set(linked)
    for chapter in reversed(chapters):
        if chapter.id in needed:
            needed.add(chapter.parent)
    kept = (each for each in chapters if each.id in needed)
    return [each if each.id in linked else replace(each, page="") for each in kept]


def summary_of(chapters: list[Chapter], paths: Mapping[str, str]) -> bytes:
    depths = {"": -1}
    lines = []
    for chapter in chapters:
        depths[chapter.id] = depth = depths[chapter.parent] + 1
        lines.append(Line(depth, chapter.title, paths.get(chapter.page, "")))
    return (_HEAD + summary.written(lines)).encode()


def free_name(is_taken: Callable[[str], bool]) -> str:
    return next(name for number in count() if not is_taken(name := "_" * number + NAME))


def facts_file(facts: Mapping[str, Facts]) -> bytes:
    """By path, a line each."""
    encode = msgspec.json.encode
    lines = (b"  %s: %s" % (encode(path), encode(facts[path])) for path in sorted(facts))
    return b"{\n%s\n}\n" % b",\n".join(lines)


def paths_in(content: bytes) -> list[str]:
    return [path for line in summary.read(content) if line.link for path in _paths(line)]


def _paths(line: Line) -> list[str]:
    """What it may mean. File names have percent signs of their own."""
    links = line.link, unquote(line.link), f"{line.link}.md"
    return [posixpath.normpath(f"/{link}").lstrip("/") for link in links]


def chapters_in(
    content: bytes, before: list[Chapter], pages: Mapping[str, str], is_file: Callable[[str], bool]
) -> list[Chapter]:
    """`pages` has ids by path. Links to the web and to other files are passed over."""
    by_page = {chapter.page: chapter for chapter in before if chapter.page}
    by_path = {folded(path): id for path, id in pages.items()}
    found: dict[str, Chapter] = {}
    above: list[str] = []
    for line in summary.read(content):
        del above[line.depth :]
        parent, id, page = above[-1] if above else "", f"line {line.number}", ""
        if line.link:
            page = next(filter(None, map(by_path.get, map(folded, _paths(line)))), "")
            if not page:
                if not (":" in line.link or any(map(is_file, _paths(line)))):
                    raise summary.unreadable(line.number, line.link)
                above.append(parent)
                continue
            id = by_page[page].id if page in by_page else f"page {page}"
            if id in found:
                raise summary.repeated(line.number, line.link)
        found[id] = Chapter(id, parent, line.title, page)
        above.append(id)
    return _with_known_groups(list(found.values()), before)


def _with_known_groups(lines: list[Chapter], before: list[Chapter]) -> list[Chapter]:
    """A group is known by its title and what it holds, and failing that by either."""
    free = {each.id: each for each in before if not each.page}
    parents = {each.id: each.parent for each in before}
    children: dict[str, list[str]] = {}
    for line in lines:
        children.setdefault(line.parent, []).append(line.id)
    known: dict[str, Chapter] = {}
    groups = [line for line in reversed(lines) if not line.page]  # inner ones first

    def holders(line: Chapter) -> list[str]:
        held = (known[id].id if id in known else id for id in children.get(line.id, ()))
        return [parent for id in held if (parent := parents.get(id, "")) in free]

    for by_title, by_contents in (True, True), (True, False), (False, True):
        for line in (line for line in groups if line.id not in known):
            for id in holders(line) if by_contents else free:
                if not by_title or tidy(free[id].title) == line.title:
                    group = free.pop(id)
                    title = group.title if by_title else line.title
                    known[line.id] = Chapter(id, "", title)
                    break
    return [
        replace(
            known.get(line.id, line),
            parent=known[line.parent].id if line.parent in known else line.parent,
        )
        for line in lines
    ]
