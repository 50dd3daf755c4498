"""Why an edit is not sent."""

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg

_QUOTED = 80


def too_rich(markdown: str) -> ItemRejected:
    return ItemRejected(
        msg(
            "The edit of {markdown} would destroy something that Markdown cannot hold.",
            markdown=_quote(markdown),
        ),
        remedy=msg("Undo that edit in the file and make it in Yuque."),
    )


def not_writable(markdown: str) -> ItemRejected:
    return ItemRejected(
        msg("Yuque would not show {markdown} as it is written.", markdown=_quote(markdown)),
        remedy=msg(
            "Write it in plainer Markdown, or undo that edit in the file and make it in Yuque."
        ),
    )


def front_matter() -> ItemRejected:
    return ItemRejected(
        msg("The page starts with front matter, which Yuque would show as a rule and a heading."),
        remedy=msg("Take out the two “---” lines at the top, and all between them."),
    )


def no_upload(address: str) -> ItemRejected:
    if address.startswith("yuque:"):
        return ItemRejected(
            msg("The page has a new link to a raw source or CSV file, which only this copy has."),
            remedy=msg(
                "Take the link out. To copy what it stands for, copy the document in Yuque."
            ),
        )
    return ItemRejected(
        msg(
            "{address} is a file that Yuque does not have, and Yuque's API takes no uploads.",
            address=_quote(address),
        ),
        remedy=msg("Add the image or file in Yuque, or link to an address on the web."),
    )


def _quote(markdown: str) -> str:
    text = "".join(filter(str.isprintable, " ".join(markdown.split())))
    return f"“{text[:_QUOTED]}…”" if len(text) > _QUOTED else f"“{text}”"
