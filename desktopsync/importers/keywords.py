"""The flags and labels that a backup program keeps beside a message."""

from collections.abc import Iterable

from msgspec.structs import replace

from desktopsync.core.model import ANSWERED, DRAFT, FLAGGED, FORWARDED, SEEN
from desktopsync.formats.mail.gmail_labels import read_labels
from desktopsync.formats.mail.marks import spelt
from desktopsync.formats.mail.saved_mail import SavedMessage

_FLAGS = {flag.lower(): flag for flag in (SEEN, ANSWERED, FLAGGED, DRAFT, FORWARDED)}
_MACHINES = "\\", "$junk", "$notjunk", "$mdnsent", "$mailflagbit", "$has", "$phishing"
_FILTERS = "junk", "nonjunk", "notjunk", "junkrecorded"


def added(found: SavedMessage, keywords: Iterable[str]) -> SavedMessage:
    """With IMAP's flags. Keywords become labels, but for those that programs set by themselves."""
    for keyword in keywords:
        if (small := keyword.lower()) in _FLAGS:
            found = replace(found, flags=found.flags | {_FLAGS[small]})
        elif not (small.startswith(_MACHINES) or small in _FILTERS):
            found = replace(found, labels=found.labels | {keyword})
    return found


def from_gmail(found: SavedMessage, labels: Iterable[str]) -> SavedMessage:
    """Filed by its labels, as Gmail's API or its IMAP server spells them."""
    names = [label.removeprefix("\\").replace('"', '""') for label in labels]
    # "Opened" adds no label, and settles that the system's labels are the English ones.
    folder, flags, kept = read_labels(",".join(f'"{name}"' for name in ["Opened", *names]))[:3]
    return replace(found, folder=spelt(folder), flags=flags, labels=kept)
