"""The changes that Yuque cannot take, as far as that is plain without asking it."""

import re
from collections import Counter

from desktopsync.connectors.yuque.entries import ASSETS, RAW, facts_of
from desktopsync.connectors.yuque.originals import Original
from desktopsync.connectors.yuque.refusals import no_upload
from desktopsync.core.change import Body, Change, Create, Discard, Relocate, Update
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Entry, File
from desktopsync.formats.markdown.links import destinations

_ON_THE_WEB = re.compile(r"https?:|//", re.IGNORECASE)
_ABSOLUTE = re.compile(r"#|//|(?!yuque:|file:|data:)[a-z][a-z0-9+.-]+:", re.IGNORECASE)
_MARKERS = ("<<<<<<< ", ">>>>>>> ")
_IMAGE_TAG = re.compile(r"""<img\s[^<>]*?\bsrc\s*=\s*["']?([^"'\s>]+)""", re.IGNORECASE)


def check(collection: Collection, change: Change) -> None:
    match change:
        case Create(file=File() as file, body=body):
            _check_place(file)
            if change.original:
                Original(change.original).fields()
            elif body:
                check_page(text := text_of(body))
                check_links(text)
        case Update(entry=entry, body=body):
            _check_owner(entry)
            if facts_of(entry).kind != "page":
                raise ItemRejected(
                    msg("Yuque takes edits of pages only, and not of sheets, tables or boards."),
                    remedy=msg("Undo the edit, and make it in a browser."),
                )
            text_of(body)
        case Relocate(entry=entry, file=File() as file):
            _check_owner(entry)
            _check_place(file)
            if change.to.id != collection.id:
                raise ItemRejected(
                    msg("Yuque lets no program move a document to another book."),
                    remedy=msg("Put it back, and move it in a browser."),
                )
        case Discard(entry=entry):
            _check_owner(entry)
        case _:
            raise ItemRejected(msg("A book holds only documents and groups."))


def text_of(body: Body) -> str:
    return decoded(body.read())


def decoded(content: bytes) -> str:
    from desktopsync.connectors.yuque.render import limits

    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise ItemRejected(
            msg("The file is not UTF-8 text."), remedy=msg("Save it as UTF-8.")
        ) from None
    limits.check_markdown(text)  # Yuque might take it, but it could not be read back
    return text


def check_page(text: str, before: str = "") -> None:
    """What was broken on Yuque already holds up no edit."""
    if len(found := _markers(text)) > 1 and len(found - _markers(before)) > 1:
        raise ItemRejected(
            msg("The page has Git's conflict markers."),
            remedy=msg(
                "Keep the text you want, and take out the <<<<<<<, ======= and >>>>>>> lines."
            ),
        )
    if (new := _local_images(text)) and (new := new - _local_images(before)):
        raise ItemRejected(
            msg(
                "The page shows {new}, and Yuque lets no program upload an image.",
                new=min(new)[:100],
            ),
            remedy=msg("Take the image out and add it in a browser, or give it a web address."),
        )


def check_links(text: str, before: str = "") -> None:
    if new := set(filter(is_local, destinations(text))).difference(destinations(before)):
        raise no_upload(min(new))


def is_local(destination: str) -> bool:
    return bool(destination) and not _ABSOLUTE.match(destination)


def _markers(text: str) -> Counter[str]:
    from desktopsync.formats.markdown.syntax import PARSER, clean

    lines = dict(enumerate(clean(text).split("\n")))
    for block in PARSER.parse(clean(text)):
        if block.map and block.type in ("fence", "code_block"):
            lines |= dict.fromkeys(range(*block.map), "")
    return Counter(mark for line in lines.values() for mark in _MARKERS if line.startswith(mark))


def _local_images(text: str) -> set[str]:
    from desktopsync.formats.markdown.syntax import PARSER, clean

    found: set[str] = set()
    for block in PARSER.parse(clean(text)):
        for token in block.children or [block]:
            if token.type == "image":
                found.add(str(token.attrs["src"]))
            elif token.type in ("html_block", "html_inline"):
                found.update(_IMAGE_TAG.findall(token.content))
    return {source for source in found if source and not _ON_THE_WEB.match(source)}


def _check_owner(entry: Entry) -> None:
    if facts_of(entry).kind not in ("page", "fixed", "node"):
        raise ItemRejected(
            msg("Images, attachments, CSV files and raw sources are never sent back to Yuque."),
            remedy=msg("Undo the change, and make it in a browser."),
        )


def _check_place(file: File) -> None:
    if (file.parent or "").partition("/")[0] in (ASSETS, RAW):
        raise ItemRejected(
            msg("This folder is not part of the book's table of contents."),
            remedy=msg("Move it into one that is."),
        )
