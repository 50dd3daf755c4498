"""The OAuth clients that the maker of a bundle has put in it. The source has none."""

import json
import os
from pathlib import Path

from desktopsync.config.profile import RESOURCES

GOOGLE_FILE, MICROSOFT_FILE = "google.json", "microsoft.txt"


def google_client_file() -> Path | None:
    return _file(GOOGLE_FILE)


def google_client_id() -> str | None:
    """None also for a damaged file, which must not stand in the way of the person's own."""
    try:
        file = google_client_file()
        return str(json.loads(file.read_bytes())["installed"]["client_id"]) if file else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def microsoft_client_id() -> str | None:
    file = _file(MICROSOFT_FILE)
    return (file.read_text("utf-8-sig", errors="replace").strip() or None) if file else None


def _file(name: str) -> Path | None:
    file = Path(os.environ.get("DESKTOPSYNC_CLIENTS") or RESOURCES / "clients", name)
    return file if file.is_file() else None
