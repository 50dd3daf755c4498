"""Where a link really leads, and whether its text says otherwise."""

import re
from unicodedata import category, normalize
from urllib.parse import urlsplit, urlunsplit

from PySide6.QtCore import QUrl

from desktopsync.core.shown import LINK_SCHEMES

_NAMED_HOST = re.compile(
    r"(?<![\w.-])(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}(?![\w@-]|\.\w)|\b\d{1,3}(?:\.\d{1,3}){3}\b"
)
_FILE = re.compile(r"[\w-]+\.(?:pdf|docx?|xlsx?|pptx?|txt|csv|png|jpe?g|js|html?)")
_MAIL_FIELDS = "subject", "body", "cc", "bcc", "to"


def destination(link: QUrl) -> str:
    """Empty if it may not be opened. Look-alike letters and a name before the host do not stay."""
    if link.scheme() not in LINK_SCHEMES or not link.isValid():
        return ""
    try:
        parts = urlsplit(bytes(link.toEncoded().data()).decode())
    except ValueError:
        return ""
    if parts.scheme == "mailto":  # some mail programs attach any file that it names
        kept = (f for f in parts.query.split("&") if f.partition("=")[0].lower() in _MAIL_FIELDS)
        return urlunsplit(("mailto", "", parts.path, "&".join(kept), ""))
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if parts.netloc else ""


def misleads(link: QUrl, text: str) -> bool:
    """Its text names a site that it does not lead to."""
    if link.scheme() == "mailto":
        return "@" in text and link.path().lower() not in text.lower()
    host = link.host().removeprefix("www.")
    seen = "".join(c for c in normalize("NFKC", text[:4000]) if category(c) != "Cf").lower()
    named = (_NAMED_HOST.search(word) for word in seen.split() if not _FILE.fullmatch(word))
    sites = (found[0].removeprefix("www.") for found in named if found)
    return bool(link.userInfo()) or any(not f".{host}".endswith(f".{site}") for site in sites)
