"""An event's version, which has to come of its content."""

import hashlib
import re

from desktopsync.core.codec import Codec
from desktopsync.formats.ical.components import unfolded
from desktopsync.formats.records import gist

_UID = re.compile(rb"(?i)\n(?:UID|X-WR-ALARMUID)[;:][^\r\n]*")
_ZONE_PART = re.compile(rb"(?i)\nBEGIN:(STANDARD|DAYLIGHT)((?:\s++(?!BEGIN:|END:)[^\r\n]*+)*+)")
_RULE = re.compile(rb"(?i)\n((?:DTSTART|RRULE|RDATE|TZOFFSET)[^\r\n]*)")


def version_of(content: bytes) -> str:
    """Google gives each download new stamps and a new order, and some feeds give it new UIDs."""
    lines = _UID.sub(b"", unfolded(content))
    # A zone's rules decide when the event is. Its names and stamps do not.
    rules = sorted(b" ".join(sorted(_RULE.findall(part))) for _, part in _ZONE_PART.findall(lines))
    return hashlib.sha256(b"\n".join([gist(lines), *rules])).hexdigest()[:32]


class FeedCodec(Codec):
    versions_content = True

    def version_of(self, content: bytes) -> str:
        return version_of(content)
