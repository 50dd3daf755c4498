"""Keeps a server from inviting or notifying anybody.

New guests are marked in the file, which every server obeys. For those that a server already looks
after, the standard has no way. Cyrus has a header; on other servers such a change is not sent.
"""

from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.errors import Refused, error_of
from desktopsync.connectors.dav.multistatus import CALDAV, DAV
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.formats.identity import calendar_in
from desktopsync.formats.scheduling import is_scheduled, would_tell

NO_SCHEDULING = {"Scheduling-Enabled": "F", "Schedule-Reply": "F", "X-NC-Scheduling": "false"}
"""Of Cyrus, of the standard for a guest's deletion, and of Nextcloud, which only lately obeys."""
_PRINCIPAL, _ADDRESSES = f"{DAV}current-user-principal", f"{CALDAV}calendar-user-address-set"


def check_silent(client: Client, url: str, held: bytes, new: bytes | None) -> None:
    """Raises ItemRejected if writing `new` in that calendar, or deleting, would tell anybody."""
    before, after = calendar_in(held), calendar_in(new) if new else None
    if not is_scheduled(before, after) or _stays_silent(client, url):
        return
    if would_tell(before, after, _own_addresses(client, url)):
        raise ItemRejected(
            msg("It is not sent, because this server would notify the meeting's other people."),
            remedy=msg("Undo the change here, and make it in your calendar program."),
        )


def _stays_silent(client: Client, url: str) -> bool:
    answer = client.request("OPTIONS", url)
    if not answer.ok and isinstance(error := error_of(answer), Transient):
        raise error
    features = answer.headers.get("DAV", "")
    cannot_schedule = "calendar-access" in features and "calendar-auto-schedule" not in features
    return cannot_schedule or "Cyrus" in answer.headers.get("Server", "")


def _own_addresses(client: Client, url: str) -> set[str]:
    try:
        principals = [u for row in client.propfind(url, [_PRINCIPAL]) for u in row.urls(_PRINCIPAL)]
        rows = [row for each in principals[:1] for row in client.propfind(each, [_ADDRESSES])]
    except Refused:
        return set()
    hrefs = (href for row in rows for href in row.props.get(_ADDRESSES, ()))
    return {(href.text or "").strip().upper() for href in hrefs}
