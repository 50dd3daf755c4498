"""How much one document may hold. Past these it is refused, and the book goes on."""

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg

CHARACTERS = 20_000_000
CONVERTED_CHARACTERS = 50_000_000
MARKDOWN_CHARACTERS = 1_000_000
BRACKETS = 50_000  # in Markdown, where each costs the parser a search for its link
TAGS = 500_000
DEPTH = 100
CELLS = 2_000_000
_UNITS = {
    CHARACTERS: msg("characters"),
    CONVERTED_CHARACTERS: msg("characters once converted"),
    MARKDOWN_CHARACTERS: msg("characters of Markdown"),
    BRACKETS: msg("square brackets"),
    TAGS: msg("tags"),
    DEPTH: msg("levels of nesting"),
    CELLS: msg("cells"),
}


def check(amount: int, limit: int) -> None:
    if amount > limit:
        raise ItemRejected(
            msg("The document has more than {limit:,} {what}.", limit=limit, what=_UNITS[limit]),
            remedy=msg("Split or simplify it."),
        )


def check_markdown(text: str) -> None:
    check(len(text), MARKDOWN_CHARACTERS)
    check(text.count("["), BRACKETS)
