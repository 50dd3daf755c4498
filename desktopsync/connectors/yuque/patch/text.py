"""Editing the text of a paragraph, heading or cell where it stands.

Each character and card of the lake is paired with its place in the old Markdown. What the edit
left alone keeps the elements around it, and new text goes inside those of its neighbour.
"""

import html
import re
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, takewhile
from typing import NamedTuple

from desktopsync.connectors.yuque.patch import markup
from desktopsync.connectors.yuque.patch.writer import LakeWriter, link_around
from desktopsync.connectors.yuque.render import cards
from desktopsync.connectors.yuque.render.tree import BLOCKS, COMMENT, Node, parse
from desktopsync.formats.markdown.blocks import content
from desktopsync.formats.markdown.runs import MARKS, Run

_FEW_PAIRS, _MOST_PAIRS = 40_000, 100_000_000
"""Of words. Past the first, common ones anchor no match, which takes cubic time; past the second,
all between the first change and the last counts as rewritten."""
_MARK_TAGS = MARKS | {"code": "code", "strike": "del", "ins": "u"}


class _Element(NamedTuple):
    tag: str
    opening: str
    start: int = -1
    """Tells apart neighbours that look the same."""


_Path = tuple[_Element, ...]


class _Piece(NamedTuple):
    source: str
    path: _Path
    atoms: Sequence[Run] = ()
    """What it shows in Markdown."""


def patch_text(source: str, old: Sequence[Run], new: Sequence[Run], writer: LakeWriter) -> str:
    """A card whose Markdown was edited is dropped: the caller must check that it may be."""
    before, after = _atoms(old), _atoms(new)
    pieces = list(
        _pieces(source, parse(source, comments=not writer.page().earlier)[0], (), writer)
    ) or [_Piece("", ())]
    shown = [(index, atom) for index, piece in enumerate(pieces) for atom in piece.atoms]
    piece_of = {j: shown[i][0] for i, j in _same([atom for _, atom in shown], before).items()}
    becomes = _same(before, after)
    places: dict[int, list[int]] = {}
    for place, index in piece_of.items():
        places.setdefault(index, []).append(place)

    written: dict[int, list[_Piece]] = {}
    for index, own in places.items():
        piece, first = pieces[index], becomes.get(own[0], -len(own))
        whole = [becomes.get(place) for place in own] == list(range(first, first + len(own)))
        if whole and piece.source.startswith("<card"):
            whole = all(
                before[i]._replace(marks=after[becomes[i]].marks) == after[becomes[i]] for i in own
            )
        if whole:
            was, now = before[own[0]], after[first]
            path = piece.path if was == now else _restyled(piece.path, was, now, writer)
            written[index] = [piece._replace(path=path)]
        else:
            # A paragraph of a cell stays, though its text goes.
            written[index] = [_Piece("", _outside(piece.path))]
            for place in own:
                becomes.pop(place, None)
            if piece.source == " ":
                index += 1
                while index < len(pieces) and pieces[index].source == " " and index not in places:
                    written[index] = []
                    index += 1

    ahead: dict[int, list[_Piece]] = {}
    last, done = -1, 0
    for place, position in [*becomes.items(), (len(before), len(after))]:
        if added := after[done:position]:
            # What was replaced gives the style, or else the neighbour that looks most like it.
            near = [i for i in (*range(last + 1, place), last, place) if i in piece_of]
            near = (
                near if last + 1 < place else [i for i in near if before[i].kind != "break"] or near
            )
            model = min(near, key=lambda i: _look(before[i]) != _look(added[0]), default=None)
            index = 0 if model is None else piece_of[model]
            was = Run("text", "") if model is None else before[model]
            fresh = [
                _Piece(writer.run(atom), _new_path(pieces[index].path, was, atom, writer))
                for atom in added
            ]
            if model is None or model == place:
                ahead.setdefault(index, []).extend(fresh)
            else:
                written[index] += fresh
        last, done = place, position + 1
    return _source(
        [
            each
            for i, piece in enumerate(pieces)
            for each in ahead.get(i, []) + written.get(i, [piece])
        ]
    )


def _atoms(runs: Sequence[Run]) -> list[Run]:
    """Text comes apart into characters."""
    return [
        run._replace(text=text)
        for run in runs
        for text in (run.text if run.kind == "text" else [run.text])
    ]


def _look(run: Run) -> tuple[frozenset[str], str | None]:
    return run.marks, run.link


def _pieces(source: str, parent: Node, path: _Path, writer: LakeWriter) -> Iterator[_Piece]:
    for node in parent.children:
        if isinstance(node, str):
            for char in node:
                atom = Run("text", " " if char in "\t\r\n" else char)
                yield _Piece(html.escape(char, quote=False), path, [atom] * (char != "\u200b"))
        elif node.children:
            element = _Element(node.tag, markup.cut(source, node)[0], node.start)
            yield from _pieces(source, node, (*path, element), writer)
        elif node.tag == "p":
            yield _Piece("", (*path, _Element("p", markup.cut(source, node)[0], node.start)))
        else:
            runs = [Run("break", "")] * (node.tag == "br")
            if node.tag == COMMENT:
                runs = [Run("html", node.get("source"))]
            elif node.tag == "card":
                # As a heading, so that nothing in it is read as the start of a block.
                markdown = cards.card(node, writer.page(), block=False).replace("\n", "<br>")
                runs = list(content(f"# {markdown}")[0].runs)
            yield _Piece(source[node.start : node.end], path, _atoms(runs))


def _same(old: Sequence[Run], new: Sequence[Run]) -> dict[int, int]:
    """Where each atom that stayed is now, in order. Words are compared whole."""
    a, b = _words(old), _words(new)
    head = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False))))
    ends = zip(reversed(a[head:]), reversed(b[head:]), strict=False)
    tail = len(list(takewhile(lambda pair: pair[0] == pair[1], ends)))
    middles = a[head : len(a) - tail], b[head : len(b) - tail]
    pairs = len(middles[0]) * len(middles[1])
    matcher = SequenceMatcher(
        None, *(middles if pairs <= _MOST_PAIRS else ([], [])), pairs > _FEW_PAIRS
    )
    middle = [(head + i, head + j, size) for i, j, size in matcher.get_matching_blocks()]
    old_at, new_at = ([0, *accumulate(map(len, side))] for side in (a, b))
    return {
        old_at[i] + step: new_at[j] + step
        for i, j, size in [(0, 0, head), *middle, (len(a) - tail, len(b) - tail, tail)]
        for step in range(old_at[i + size] - old_at[i])
    }


def _words(atoms: Sequence[Run]) -> list[tuple[Hashable, ...]]:
    keys = [(atom.kind, " ".join(atom.text.split()), atom.image) for atom in atoms]
    letters = "".join(atom.text if atom.kind == "text" else "\0" for atom in atoms)
    return [tuple(keys[slice(*word.span())]) for word in re.finditer("(?s)[A-Za-z0-9]+|.", letters)]


def _outside(path: _Path) -> _Path:
    return tuple(takewhile(lambda element: element.tag in BLOCKS, path))


def _restyled(path: _Path, was: Run, now: Run, writer: LakeWriter) -> _Path:
    outside, link = _outside(path), link_around(now)
    kept = [
        element
        for element in path[len(outside) :]
        if (element.tag != "a" or (link is not None and link == was.link))
        and (element.tag not in _MARK_TAGS or _MARK_TAGS[element.tag] in now.marks)
    ]
    missing = now.marks - {_MARK_TAGS.get(element.tag) for element in kept}
    added = [_Element(mark, f"<{mark}>") for mark in sorted(missing, reverse=True)]
    if link is not None and link != was.link:
        added.insert(0, _Element("a", writer.link(link)))
    return (*outside, *added, *kept)


def _new_path(path: _Path, was: Run, now: Run, writer: LakeWriter) -> _Path:
    # The link that a card shows is no element to share.
    was = was if any(element.tag == "a" for element in path) else was._replace(link=None)
    path = _restyled(path, was, now, writer)
    if now.kind != "text":
        return tuple(element for element in path if element.tag != "span")
    return path if path and path[-1].tag == "span" else (*path, _Element("span", "<span>"))


def _source(pieces: Sequence[_Piece]) -> str:
    out: list[str] = []
    seen: set[_Element] = set()
    open_: _Path = ()
    for at, piece in enumerate([*pieces, _Piece("", ())]):
        depth = len(list(takewhile(lambda p: p[0] == p[1], zip(open_, piece.path, strict=False))))
        if not piece.source and depth == len(piece.path) and at < len(pieces):
            continue
        out += (f"</{element.tag}>" for element in reversed(open_[depth:]))
        for element in piece.path[depth:]:
            out.append(markup.without_id(element.opening) if element in seen else element.opening)
            seen.add(element)
        out.append(piece.source)
        open_ = piece.path
    return "".join(out)
