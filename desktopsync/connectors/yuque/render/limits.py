"""How much one document may hold. Past these it is refused, and the book goes on."""

from desktopsync.core.errors import ItemRejected

CHARACTERS = 20_000_000
CONVERTED_CHARACTERS = 50_000_000
MARKDOWN_CHARACTERS = 1_000_000
BRACKETS = 50_000  # in Markdown, where each costs the parser a search for its link
TAGS = 500_000
DEPTH = 100
CELLS = 2_000_000


def check(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise ItemRejected(
            f"The document has more than {limit:,} {what}.",
            remedy="Split or simplify it.",
        )


def check_markdown(text: str) -> None:
    check(len(text), MARKDOWN_CHARACTERS, "characters of Markdown")
    check(text.count("["), BRACKETS, "square brackets")
