"""Gives an item its body: of its HTML where that can be shown, and else of its text."""

from msgspec.structs import replace

from desktopsync.core.messages import msg
from desktopsync.core.shown import Shown
from desktopsync.search.extract.document import MOST_MARKUP, MOST_TEXT
from desktopsync.search.extract.markup import html_text
from desktopsync.search.reading.blocks import Block, sections, text_of
from desktopsync.search.reading.pictures import Pictures
from desktopsync.search.reading.plain import plain_blocks
from desktopsync.search.reading.rich import TooComplex, rich_blocks

MOST_LINES = 30_000
BEGINNING = msg("This is only the beginning. Open it for the rest.")
AS_TEXT = msg("Its layout is too complex to show here, so this is only its text.")


def with_body(
    shown: Shown,
    text: str,
    html: str = "",
    pictures: Pictures | None = None,
    *,
    reply: bool = False,
) -> Shown:
    pictures, notes = pictures or Pictures(), list(shown.notes)
    blocks: list[Block] = []
    try:
        blocks = rich_blocks(html, pictures, reply=reply) if html else []
    except TooComplex:
        pictures, text = Pictures(), html_text(html[:MOST_MARKUP]) or text
        notes.append(AS_TEXT)
    if blocks:
        cut = len(blocks) > MOST_LINES
        del blocks[MOST_LINES:]
        text = text if text.strip() else text_of(blocks)
    else:
        cut = (start := first_part(text)) != text
        blocks = plain_blocks(start, mail=shown.kind == "mail", reply=reply)
    return replace(
        shown,
        text=text[:MOST_TEXT],
        sections=sections(blocks),
        pictures=pictures.files,
        remote_pictures=pictures.remote,
        notes=[*notes, *pictures.notes, *([BEGINNING] if cut else [])],
    )


def first_part(text: str) -> str:
    return "".join(text[:MOST_TEXT].splitlines(keepends=True)[:MOST_LINES])
