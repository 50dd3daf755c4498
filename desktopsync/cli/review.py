"""How commands tell of the changes that need review."""

from desktopsync.core.history import LoggedChange
from desktopsync.core.messages import msg, sentences


def alarm(change: LoggedChange) -> list[str]:
    """What happened, and then the commands that answer it."""
    return [
        sentences(change.message, msg("This needs your review.")),
        msg("  To see which:   desktopsync changes --show {id}", id=change.id),
        msg("  To put it back: desktopsync undo {id}", id=change.id),
        msg("  If it was you:  desktopsync changes --dismiss {id}", id=change.id),
    ]
