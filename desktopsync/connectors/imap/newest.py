"""Whether the message that was a folder's newest still has its UID.

A server that is restored from a backup gives UIDs out again under the same UIDVALIDITY, and DavMail
does so whenever a folder is made anew. The question rides along with each listing.
"""

import re
import zlib
from collections.abc import Iterator

from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.syntax import QUOTED, parse_fetch

Print = tuple[int, int]
"""A UID, and a checksum of its message's arrival time, Message-ID and subject. 0 for none."""

_FIELDS = re.compile(rb"BODY\[HEADER\.FIELDS [^\]]*\] (%b|NIL)" % QUOTED, re.I | re.S)


class Newest:
    def __init__(self, was: Print | None) -> None:
        """With None, nothing is known of the folder."""
        self._was, self._found = was, dict[int, int]()
        uids = b"%d,*" % was[0] if was and was[0] else b"*"
        items = b"(UID INTERNALDATE BODY.PEEK[HEADER.FIELDS (MESSAGE-ID SUBJECT)])"
        self.request = b"UID FETCH %b %b" % (uids, items)

    def answers(self, link: Link, tags: list[bytes]) -> Iterator[bytes]:
        """Those to the other commands. A server may mix the answers to pipelined ones."""
        for tag in tags:
            for answer in link.answers(tag):
                if not (len(answer) > 60 and (fields := _FIELDS.search(answer))):
                    yield answer
                elif (fetch := parse_fetch(answer)) and len(self._found) < 10:
                    self._found[fetch.uid] = zlib.crc32(fetch.date + fields[1])

    @property
    def now(self) -> Print:
        return max(self._found.items(), default=(0, 0))

    @property
    def doubtful(self) -> bool:
        """It may also just have been deleted."""
        return not self._was or self._found.get(self._was[0], 0) != self._was[1]
