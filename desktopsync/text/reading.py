"""Wording about an item that the window and the command line share."""

from desktopsync.core.messages import count
from desktopsync.core.shown import Shown
from desktopsync.text.language import shown, tr


def title(item: Shown) -> str:
    return item.title.strip() or (tr("(no subject)") if item.kind == "mail" else tr("(untitled)"))


def remarks(item: Shown) -> list[str]:
    """What is left out."""
    said = [shown(note) for note in item.notes]
    if item.remote_pictures:
        pictures = count(item.remote_pictures, "picture")
        said.append(tr("Not loaded from the web, for your privacy: {pictures}.", pictures=pictures))
    return said
