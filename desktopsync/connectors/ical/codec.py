"""An event's version, which has to come of its content."""

import re

from desktopsync.core.codec import Codec
from desktopsync.formats.ical.components import unfolded
from desktopsync.formats.records import gist

_UID = re.compile(rb"(?i)\n(?:UID|X-WR-ALARMUID)[;:][^\r\n]*")


def version_of(content: bytes) -> str:
    """Google gives each download new stamps and a new order, and some feeds give it new UIDs."""
    return gist(_UID.sub(b"", unfolded(content))).hex()


class FeedCodec(Codec):
    versions_content = True

    def version_of(self, content: bytes) -> str:
        return version_of(content)
