"""An edit of a page, made to the Markdown that Yuque holds, whose private markup the page lacks."""

from collections.abc import Callable
from difflib import SequenceMatcher
from typing import NamedTuple

from desktopsync.connectors.yuque import refusals
from desktopsync.connectors.yuque.patch.blocks import parts_of
from desktopsync.formats.markdown.blocks import Block, blocks, same_meaning

_Render = Callable[[str], str]


class _Span(NamedTuple):
    """Blocks of the body, and those of the page that they become."""

    held: list[Block]
    shown: list[Block]


def patch_body(body: str, edited: str, render: _Render) -> str:
    """Raises ItemRejected for an edit of a block that `render` changes."""
    if (page := render(body)) == body:
        return edited
    spans = _spans(blocks(body), blocks(page), render)
    parts = parts_of([span.shown for span in spans], blocks(edited))
    kept = {origin for origin, new in parts if origin is not None and new == spans[origin].shown}
    for index, (held, shown) in enumerate(spans):
        if held != shown and index not in kept:
            raise refusals.too_rich(_text(shown or held))
    out, last = "", None
    for origin, new in parts:
        if origin is not None and origin in kept:
            held = spans[origin].held or new
            out += (held if last == origin - 1 else new)[0].gap + _text(held)
        else:
            out += new[0].gap + _text(new)
        last = origin if origin in kept else None
    patched = out.lstrip("\n") + "\n" * body.endswith("\n")
    if not same_meaning(render(patched), render(edited)):
        changed = [block for origin, new in parts if origin not in kept for block in new]
        raise refusals.not_writable(_text(changed) or edited)
    return patched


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
