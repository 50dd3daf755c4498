"""An edit of a page, made to the Markdown that Yuque holds, whose private markup the page lacks."""

import re
from collections.abc import Callable
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from desktopsync.connectors.yuque import refusals
from desktopsync.connectors.yuque.patch.blocks import parts_of
from desktopsync.connectors.yuque.patch.writer import CALLOUTS
from desktopsync.formats.markdown.blocks import Block, blocks, same_meaning

_Render = Callable[[str], str]
_CARD = "此处为语雀卡片"
_RICH = re.compile(rf"style=|ne-image|lake[-_]card|averageHue|<a name=|{_CARD}")
_WORD = re.compile(r"</?[a-z][^<>]*+>|[A-Za-z0-9]+|.", re.S)
_MOST_PAIRS = 4_000_000


class _Span(NamedTuple):
    """Blocks of the body, and those of the page that they become."""

    held: list[Block]
    shown: list[Block]


def patch_body(body: str, edited: str, render: _Render) -> str:
    """Raises ItemRejected for an edit that would lose what `render` leaves out."""
    if (page := render(body)) == body:
        return edited
    spans = _spans(blocks(body), blocks(page), render)
    parts = parts_of([span.shown for span in spans], blocks(edited))
    kept = {origin for origin, new in parts if origin is not None and new == spans[origin].shown}
    staying = dict(parts)
    added = _said([block for origin, new in parts if origin is None for block in new])
    for index, (held, shown) in enumerate(spans):
        if held == shown or index in staying:
            continue
        comes_back_plain = _RICH.search(_text(held)) and (said := _said(shown)) and said in added
        if comes_back_plain or _CARD in _text(held):
            raise refusals.too_rich(_text(shown or held))
    out, last = "", None
    for origin, new in parts:
        if origin is not None and origin in kept:
            held = spans[origin].held or new
            out += (held if last == origin - 1 else new)[0].gap + _text(held)
        elif origin is not None and spans[origin].held != spans[origin].shown:
            out += new[0].gap + _edited(spans[origin], new, render)
        else:
            out += new[0].gap + _text(new)
        last = origin if origin in kept else None
    patched = out.lstrip("\n") + "\n" * body.endswith("\n")
    if not same_meaning(render(patched), render(edited)):
        changed = [block for origin, new in parts if origin not in kept for block in new]
        raise refusals.not_writable(_text(changed) or edited)
    if patched.count(_CARD) < body.count(_CARD):
        raise refusals.too_rich(next(_text(s.shown) for s in spans if _CARD in _text(s.held)))
    return patched


def _said(found: list[Block]) -> str:
    runs = (run for block in found for part in block.walk() for run in part.runs)
    return "".join(run.text + run.image for run in runs)


def _edited(span: _Span, new: list[Block], render: _Render) -> str:
    """The edit is made in Yuque's markup, or else replaces it if that holds nothing more."""
    held, wanted = _text(span.held), render(_text(new))
    spelled = _with_callouts if ":::" in held else _text
    tries = [_carried_over(held, spelled(span.shown), spelled(new))]
    if not _RICH.search(held):
        tries += [spelled(new), _text(new)]
    for text in tries:
        whole = len(_RICH.findall(text)) >= len(_RICH.findall(held))
        if whole and same_meaning(render(text), wanted):
            return text
    raise refusals.too_rich(_text(span.shown or span.held))


def _with_callouts(found: list[Block]) -> str:
    def spelled(block: Block) -> Block:
        match block.children:
            case [Block("alert", kind), *rest] if kind in CALLOUTS and kind != "IMPORTANT":
                return replace(block, source=f":::{CALLOUTS[kind]}\n{_text(rest)}\n:::")
        return block

    return _text(list(map(spelled, found)))


def _carried_over(held: str, shown: str, edited: str) -> str:
    """`held`, with the words changed that differ between the other two."""
    own, was, now = map(_WORD.findall, (held, shown, edited))
    if len(was) * max(len(own), len(now)) > _MOST_PAIRS:
        return edited
    same = SequenceMatcher(None, was, own, autojunk=False).get_matching_blocks()
    places = {i + step: j + step for i, j, size in same for step in range(size)}
    for tag, i, end, j, stop in SequenceMatcher(None, was, now, autojunk=False).get_opcodes()[::-1]:
        if tag == "equal":
            continue
        gone = [places[at] for at in range(i, end) if at in places]
        for at in gone:
            own[at] = ""
        after = max((places[at] + 1 for at in range(i) if at in places), default=0)
        own.insert(gone[0] if gone else after, "".join(now[j:stop]))
    return "".join(own)


def _spans(held: list[Block], shown: list[Block], render: _Render) -> list[_Span]:
    spans: list[_Span] = []
    for tag, i, end, j, stop in SequenceMatcher(None, held, shown).get_opcodes():
        while i < end and j < stop:
            own = [held[i]] if tag == "equal" else blocks(render(held[i].source))
            if not own or own != shown[j : min(stop, j + len(own))]:
                break
            spans.append(_Span([held[i]], shown[j : j + len(own)]))
            i, j = i + 1, j + len(own)
        spans.append(_Span(held[i:end], shown[j:stop]))
    joined = [_Span([], [])]
    for span in filter(any, spans):
        if all(joined[-1]):
            joined.append(_Span([], []))
        # What one side lacks, such as a heading's anchor, goes with the next block.
        joined[-1].held.extend(span.held)
        joined[-1].shown.extend(span.shown)
    return joined


def _text(found: list[Block]) -> str:
    return "".join(block.gap + block.source for block in found).lstrip("\n")
