"""Servers that show only their newest mail, by number or by age.

None says so. It is inferred from the counts and from each folder's first message. What such a
server stops showing is kept in place, and a problem says how to have the rest shown.
"""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.connectors.imap.folders import examine
from desktopsync.connectors.imap.link import Link
from desktopsync.connectors.imap.status import Status
from desktopsync.connectors.imap.syntax import parse_fetch, timestamp
from desktopsync.core.clock import Clock
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection

_USUAL_LIMIT = 1_000
_GMAIL_LIMITS = (1_000, 2_000, 5_000, 10_000)
_DAY_S = 86_400
_DAYS = 30
_SLACK_DAYS = 2  # for time zones, and for a server that moves its limit once a day
_NEAR_DAYS = 5


class _First(Struct, frozen=True):
    uid: int = 0
    arrived_at: float | None = None


class Windows:
    def __init__(self, selects: Callable[[str], bool], clock: Clock) -> None:
        self._selects, self._clock = selects, clock
        self._firsts: dict[str, tuple[Status, _First]] = {}
        """Each holds for as long as its folder's status does."""

    def marked(
        self, link: Link, folders: list[Collection], statuses: dict[str, Status]
    ) -> list[Collection]:
        host, hides = link.wire.account.host, link.quirks.hides_old_mail
        chosen = {f.id: f for f in folders if self._selects(f.name)}
        shortfalls: dict[str, str] = {}
        if chosen and self._limits_age(link, folders, statuses):
            hides = True
            shortfalls[next(iter(chosen))] = msg(
                "{host} seems to show only the last {days} days of mail, so older mail is hidden "
                "and is not copied. To show it, choose all mail in the IMAP settings on your "
                "provider's website.",
                host=host,
                days=_DAYS,
            )
        for id, folder in chosen.items():
            if shortfall := self._number_limit(link, folder, statuses.get(id, {})):
                shortfalls[id] = shortfall
        return [
            replace(f, keeps_absent=True, shortfall=shortfalls.get(f.id, f.shortfall))
            if hides or f.id in shortfalls
            else f
            for f in folders
        ]

    def _number_limit(self, link: Link, folder: Collection, status: Status) -> str:
        host, window = link.wire.account.host, link.quirks.window
        count = status.get(b"MESSAGES", 0)
        # With UIDONLY, a count of just that size is the one sign that the window is still there.
        if window and (count == window if link.uids_only else count >= window):
            return msg(
                "{host} shows only the newest {window:,} messages of a folder. To have older ones "
                "copied, move some to another folder.",
                host=host,
                window=window,
            )
        limits = _GMAIL_LIMITS if "X-GM-EXT-1" in link.offers else (_USUAL_LIMIT,)
        if count in limits and _has_gaps(status) and self._first(link, folder, status).uid > 1:
            return msg(
                "{host} seems to show only the newest {count:,} messages of this folder, so older "
                "mail is hidden. What was copied stays. To show the rest, lift the limit on folder "
                "size in the IMAP settings on your provider's website.",
                host=host,
                count=count,
            )
        return ""

    def _limits_age(
        self, link: Link, folders: list[Collection], statuses: dict[str, Status]
    ) -> bool:
        """No folder begins with old mail, and some have lost their first UIDs.

        That is also true of a new mailbox. So unless the provider is known for it, the oldest
        mail must be close to the limit. One old message settles it, usually INBOX's first.
        """
        known = link.quirks.hides_old_mail and not link.quirks.window
        if not known and (link.quirks.window or "CONDSTORE" in link.offers):
            return False
        if not any(map(_has_gaps, statuses.values())):
            return False
        oldest_days, cut = 0.0, False
        for folder in folders:
            status = statuses.get(folder.id, {})
            if not status.get(b"MESSAGES"):
                cut |= status.get(b"UIDNEXT", 0) > 1
                continue
            first = self._first(link, folder, status)
            if first.arrived_at is not None:
                oldest_days = max(oldest_days, (self._clock.now() - first.arrived_at) / _DAY_S)
                cut |= first.uid > 1
            if oldest_days > _DAYS + _SLACK_DAYS:
                return False
        return cut and (known or oldest_days >= _DAYS - _NEAR_DAYS)

    def _first(self, link: Link, folder: Collection, status: Status) -> _First:
        status = {name: status.get(name, 0) for name in (b"MESSAGES", b"UIDNEXT", b"UIDVALIDITY")}
        if (known := self._firsts.get(folder.id)) and known[0] == status:
            return known[1]
        first = _read_first(link, folder)
        if first.uid:
            self._firsts[folder.id] = status, first
        return first


def _has_gaps(status: Status) -> bool:
    """Whether more UIDs may have been given out than it shows messages."""
    return b"MESSAGES" in status and status.get(b"UIDNEXT") != status[b"MESSAGES"] + 1


def _read_first(link: Link, folder: Collection) -> _First:
    first = _First()
    if link.uids_only:
        return first
    try:
        _, (tag,) = examine(link, folder, b"FETCH 1:1 (UID INTERNALDATE)")
    except ItemRejected:  # its listing reports that
        return first
    for fetch in filter(None, map(parse_fetch, link.answers(tag))):
        if fetch.position == 1 and fetch.uid:
            first = _First(fetch.uid, timestamp(fetch.date))
    link.check_busy(link.reply(tag))
    return first
