"""Keeps a server from inviting or notifying anybody.

New guests are marked in the file, which every server obeys. For those that a server already looks
after, the standard has no way. Cyrus and newer Nextclouds have a header; on other servers such a
change is not sent.
"""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.discovery import PRINCIPAL
from desktopsync.connectors.dav.errors import NotDav, Refused, error_of
from desktopsync.connectors.dav.multistatus import CALDAV, DAV
from desktopsync.connectors.mail.autoconfig.address import lies_under
from desktopsync.core.errors import ItemRejected, NeedsLogin, Transient
from desktopsync.core.messages import msg
from desktopsync.formats.identity import calendar_in
from desktopsync.formats.scheduling import is_scheduled, would_tell

NO_SCHEDULING = {"Scheduling-Enabled": "F", "Schedule-Reply": "F", "X-NC-Scheduling": "false"}
"""Of Cyrus, of the standard for a guest's deletion, and of Nextcloud."""
_OWNER, _ADDRESSES = f"{DAV}owner", f"{CALDAV}calendar-user-address-set"
_RUN_CYRUS = "fastmail.com", "messagingengine.com"  # behind a proxy, which may hide its name
_OBEYS_IN_PUT, _OBEYS_IN_DELETE = (31,), (33, 0, 1)
_VERSION = re.compile(rb'"version": ?"(\d{1,3})\.(\d{1,3})\.(\d{1,3})')


def check_silent(client: Client, url: str, held: bytes, new: bytes | None) -> None:
    """Raises ItemRejected if writing `new` in that calendar, or deleting, would tell anybody."""
    before, after = calendar_in(held), calendar_in(new) if new else None
    if not is_scheduled(before, after) or _stays_silent(client, url, deletes=not new):
        return
    if would_tell(before, after, _own_addresses(client, url)):
        raise ItemRejected(
            msg("It is not sent, because this server would notify the meeting's other people."),
            remedy=msg("Undo the change here, and make it in your calendar program."),
        )


def _stays_silent(client: Client, url: str, *, deletes: bool) -> bool:
    if lies_under(urlsplit(url).hostname or "", _RUN_CYRUS):
        return True
    answer = client.request("OPTIONS", url)
    if not answer.ok and isinstance(error := error_of(answer), Transient):
        raise error
    features = answer.headers.get("DAV", "")
    cannot_schedule = "calendar-access" in features and "calendar-auto-schedule" not in features
    if cannot_schedule or "Cyrus" in answer.headers.get("Server", ""):
        return True
    return _nextcloud_version(client, url) >= (_OBEYS_IN_DELETE if deletes else _OBEYS_IN_PUT)


def _nextcloud_version(client: Client, url: str) -> tuple[int, ...]:
    """Empty for any other server. ownCloud has the same paths, and lower numbers."""
    top, is_nextcloud, _ = url.partition("/remote.php/")
    if is_nextcloud:
        with suppress(ItemRejected, NeedsLogin, NotDav):
            if found := _VERSION.search(client.request("GET", f"{top}/status.php").body):
                return tuple(map(int, found.groups()))
    return ()


def _own_addresses(client: Client, url: str) -> set[str]:
    """Also those of the calendar's owner, in whose name the server writes. Empty if unknown."""
    addresses: set[str] = set()
    try:
        rows = client.propfind(url, [PRINCIPAL, _OWNER])
        for principal in {u for row in rows[:1] for u in row.urls(PRINCIPAL) + row.urls(_OWNER)}:
            found = client.propfind(principal, [_ADDRESSES])
            if not (hrefs := [href for row in found for href in row.props.get(_ADDRESSES, ())]):
                return set()
            addresses |= {(href.text or "").strip().upper() for href in hrefs}
    except Refused:
        return set()
    return addresses
