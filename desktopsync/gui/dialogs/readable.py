"""An event or a contact in words, to be read before the lines of its file."""

from desktopsync.core.errors import SyncError
from desktopsync.core.messages import term
from desktopsync.search.extract.contact import read_contact
from desktopsync.search.extract.document import NoText
from desktopsync.search.extract.event import read_event
from desktopsync.text.language import shown, tr


def in_words(content: bytes) -> list[str]:
    """Empty if it is neither. The file's own lines still follow, since this leaves things out."""
    is_contact = b"BEGIN:VCARD" in content[:20].upper()
    try:
        found = read_contact(content) if is_contact else read_event(content)
    except (NoText, SyncError, ValueError):
        return []
    facts = (tr("{name}: {state}", name=shown(term(name)), state=v) for name, v in found.fields)
    return [found.title, *facts, ""]
