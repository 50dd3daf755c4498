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
from desktopsync.connectors.imap.witness import sends_others
from desktopsync.core.clock import Clock
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Window

_USUAL_LIMIT = 1_000
_GMAIL_LIMITS = (1_000, 2_000, 5_000, 10_000)
_DAY_S = 86_400
_DAYS = 30
_SLACK_DAYS = 2  # for time zones, and for a server that moves its limit once a day
_NEAR_DAYS = 5
_ASKED = 3
_UNSENT = ("drafts", "draft", "outbox", "草稿箱", "草稿夹", "发件箱")


class _First(Struct, frozen=True):
    cut: bool = False
    """Lower UIDs have been given out."""
    arrived_at: float | None = None


class Windows:
    def __init__(self, selects: Callable[[str], bool], clock: Clock) -> None:
        self._selects, self._clock = selects, clock
        self._firsts: dict[str, tuple[Status, _First]] = {}
        """Each holds for as long as its folder's status does."""

    def marked(
        self, link: Link, folders: list[Collection], statuses: dict[str, Status]
    ) -> list[Collection]:
        host, quirks = link.wire.account.host, link.quirks
        chosen = [folder.id for folder in folders if self._selects(folder.name)]
        counts = {id: status.get(b"MESSAGES", 0) for id, status in statuses.items()}
        largest = max(counts.values(), default=0)
        by_age = bool(chosen) and self._limits_age(link, folders, statuses)
        days = _DAYS if by_age or quirks.may_limit_age else 0
        shortfalls = {chosen[0]: _too_old(host)} if by_age else {}
        full = set()
        for folder in folders:
            status = statuses.get(folder.id, {})
            if self._selects(folder.name) and self._is_full(link, folder, status, largest):
                full.add(folder.id)
                shortfalls[folder.id] = _too_many(link, counts[folder.id])

        def marked(folder: Collection) -> Collection:
            count, is_full = counts.get(folder.id, 0), folder.id in full
            hides = quirks.hides_old_mail or by_age or is_full
            if not (hides or count > _USUAL_LIMIT):
                return folder
            return replace(
                folder,
                keeps_absent=folder.keeps_absent or hides,
                shortfall=shortfalls.get(folder.id, folder.shortfall),
                window=None if folder.keeps_absent else Window(count, count * is_full, days),
            )

        return list(map(marked, folders))

    def _is_full(self, link: Link, folder: Collection, status: Status, largest: int) -> bool:
        """A limit holds for the whole account, so a `largest` folder above it disproves it."""
        count, window = status.get(b"MESSAGES", 0), link.quirks.window
        # With UIDONLY, a count of just that size is the one sign that the window is still there.
        if window and (count == window if link.uids_only else count >= window):
            return True
        limits = _GMAIL_LIMITS if "X-GM-EXT-1" in link.offers else (_USUAL_LIMIT,)
        if count not in limits or count < largest or link.quirks.shows_all:
            return False
        return _has_gaps(status) and self._first(link, folder, status).cut

    def _limits_age(
        self, link: Link, folders: list[Collection], statuses: dict[str, Status]
    ) -> bool:
        """No folder begins with old mail, and one in which mail stays has lost its first UIDs.

        That is also true of a new mailbox. So unless the provider is known for it, that folder's
        mail must reach close to the limit. One old message settles it, usually INBOX's first.
        """
        quirks = link.quirks
        known = quirks.may_limit_age
        if not known and (quirks.window or quirks.shows_all or "CONDSTORE" in link.offers):
            return False
        lasting = {folder.id for folder in folders if not _is_transient(folder)}
        if not any(_has_gaps(statuses.get(id, {})) for id in lasting):
            return False
        cut = False
        for folder in folders:
            status = statuses.get(folder.id, {})
            if not status.get(b"MESSAGES"):
                cut |= known and folder.id in lasting and status.get(b"UIDNEXT", 0) > 1
                continue
            first = self._first(link, folder, status)
            if first.arrived_at is None:
                continue
            days = (self._clock.now() - first.arrived_at) / _DAY_S
            if days > _DAYS + _SLACK_DAYS:
                return False
            cut |= first.cut and folder.id in lasting and (known or days >= _DAYS - _NEAR_DAYS)
        return cut

    def _first(self, link: Link, folder: Collection, status: Status) -> _First:
        status = {name: status.get(name, 0) for name in (b"MESSAGES", b"UIDNEXT", b"UIDVALIDITY")}
        if (known := self._firsts.get(folder.id)) and known[0] == status:
            return known[1]
        if first := _read_first(link, folder, status[b"MESSAGES"]):
            self._firsts[folder.id] = status, first
        return first or _First()


def _has_gaps(status: Status) -> bool:
    """Whether more UIDs may have been given out than it shows messages."""
    return b"MESSAGES" in status and status.get(b"UIDNEXT") != status[b"MESSAGES"] + 1


def _is_transient(folder: Collection) -> bool:
    """Mail leaves it in the ordinary course of things."""
    return bool(folder.bin) or folder.path[-1].lower() in _UNSENT


def _read_first(link: Link, folder: Collection, count: int) -> _First | None:
    """The first that has a row. A busy server must not pass for one that has lifted its limit."""
    if link.uids_only:
        return None
    try:
        _, (tag,) = examine(link, folder, b"FETCH 1:%d (UID INTERNALDATE)" % min(count, _ASKED))
    except ItemRejected:  # its listing reports that
        return None
    rows = [row for row in map(parse_fetch, link.answers(tag)) if row and row.uid and row.date]
    link.check_busy(reply := link.reply(tag))
    if not (reply.ok or rows or sends_others(link, folder, ())):
        raise link.unavailable(reply.text)
    if not (row := min(rows, key=lambda row: row.position, default=None)):
        return None
    return _First(row.uid > row.position, timestamp(row.date))


def _too_old(host: str) -> str:
    return msg(
        "{host} seems to show only the last {days} days of mail, so older mail is hidden "
        "and is not copied. To show it, choose all mail in the IMAP settings on your "
        "provider's website.",
        host=host,
        days=_DAYS,
    )


def _too_many(link: Link, count: int) -> str:
    host, window = link.wire.account.host, link.quirks.window
    if window and count >= window:
        return msg(
            "{host} shows only the newest {window:,} messages of a folder. To have older ones "
            "copied, move some to another folder.",
            host=host,
            window=window,
        )
    return msg(
        "{host} seems to show only the newest {count:,} messages of this folder, so older "
        "mail is hidden. What was copied stays. To show the rest, lift the limit on folder "
        "size in the IMAP settings on your provider's website.",
        host=host,
        count=count,
    )
