"""Checks a new account, and finds out whose it is."""

from pathlib import Path

from desktopsync.connectors.notes.settings import NotesAccount
from msgspec.structs import replace

from desktopsync.core.errors import BadInput
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg


def log_in(draft: NotesAccount, secret: None, limits: Limits) -> tuple[NotesAccount, None]:
    """With a secret among its fields, it would try that here, and return it to be kept."""
    try:
        owner = Path(draft.directory, "owner").read_text("utf-8", "replace").strip()
    except OSError:
        owner = ""
    if not owner:
        raise BadInput(
            msg("{directory} holds no notebooks.", directory=draft.directory),
            remedy=msg("Choose the directory that has a file called owner in it."),
        )
    return replace(draft, user=owner), None
