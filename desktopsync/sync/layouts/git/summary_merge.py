"""Merges two edits of a table of contents by their moves, so that they never clash."""

from collections import Counter, defaultdict

from desktopsync.core.chapters import Chapter, rearrangement
from desktopsync.formats.markdown import summary
from desktopsync.sync.layouts.git.summary import summary_of


def merged_summary(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Ours with their moves. Raises ItemRejected if one cannot be read."""
    was, own, other = map(_chapters, (base, ours, theirs))
    lines = {chapter.id: chapter for chapter in own}
    children = defaultdict[str, list[str]](list)
    for chapter in own:
        children[chapter.parent].append(chapter.id)
    wanted = rearrangement(was, other)
    for placing in wanted.placings:
        chapter = placing.chapter
        is_gone = chapter.id in wanted.known and chapter.id not in lines
        above = chapter.parent
        while above in lines and above != chapter.id:
            above = lines[above].parent
        if is_gone or above:  # its parent has gone, or now lies below it
            continue
        if chapter.id in lines:
            children[lines[chapter.id].parent].remove(chapter.id)
        family = children[chapter.parent]
        at = next((family.index(id) + 1 for id in placing.behind if id in family), 0)
        family.insert(at, chapter.id)
        lines[chapter.id] = chapter
    ordered, todo = [], children[""][::-1]
    while todo:
        ordered.append(chapter := lines[todo.pop()])
        todo += children[chapter.id][::-1]
    left_out = wanted.known - {chapter.id for chapter in other}
    needed: set[str] = set()
    for chapter in reversed(ordered):
        if chapter.id in needed or chapter.id not in left_out:
            needed |= {chapter.id, chapter.parent}
    kept = [chapter for chapter in ordered if chapter.id in needed]
    return summary_of(kept, {each.page: each.page for each in kept if each.page})


def _chapters(content: bytes) -> list[Chapter]:
    """A page goes by its path, and a group by its title. Links to the web are passed over."""
    found, above, seen = [], list[str](), Counter[str]()
    for line in summary.read(content):
        del above[line.depth :]
        parent = above[-1] if above else ""
        if "://" in line.link:
            above.append(parent)
            continue
        seen[name := line.link or f"/{line.title}"] += 1
        found.append(Chapter(f"{seen[name]} {name}", parent, line.title, line.link))
        above.append(found[-1].id)
    return found
