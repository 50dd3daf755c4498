"""The refusals of Google's APIs, put in the engine's terms."""

import re
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

import msgspec
from msgspec import Struct

from desktopsync.core.errors import (
    Action,
    ItemRejected,
    NoSuchService,
    ServiceOff,
    SyncError,
    Throttled,
    Transient,
)
from desktopsync.core.messages import msg, term
from desktopsync.net.http import Reply
from desktopsync.net.quota import Meter
from desktopsync.text.quoting import quoted

_DAY_S = 86_400
_QUOTA_DAY_STARTS_S = 8 * 3600  # midnight in California, in winter, as a time of day in UTC
_RETRY_TIME = re.compile(r"Retry after (\d{4}-\d\d-\d\dT[\d:.]+Z)")
_RATE_REASONS = ("rateLimitExceeded", "userRateLimitExceeded")
_PERHAPS_ABSENT = ("failedPrecondition", "notACalendarUser")
_OLDER_REASONS = {
    "SERVICE_DISABLED": "accessNotConfigured",
    "ACCESS_TOKEN_SCOPE_INSUFFICIENT": "insufficientPermissions",
}


class Denied(SyncError):
    """Google says no. `reason` is the older name for why, and `details` are the newer ones."""

    def __init__(
        self,
        message: str,
        status: int = 0,
        reason: str = "",
        details: tuple[str, ...] = (),
        words: str = "",
    ) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.details = details
        self.words = words
        """Google's own."""


class Declined(Denied):
    """Such as 403, 409, 410 or 412. It may concern one item, or the account."""


class Refused(Denied):
    """Google itself says that what was asked for is invalid (400) or not there (404)."""


class Unusable(Transient):
    """A call succeeded, but its reply is not what the API describes."""


class InternalError(Transient):
    """HTTP 500, which some calls give for a request that they will never manage."""


class PerhapsAbsent(Transient):
    """Google says so now and then, and always of a service that the account does not have."""


class _Cause(Struct, frozen=True):
    reason: str = ""


class _Error(Struct, frozen=True):
    message: str = ""
    errors: list[_Cause] = []
    details: list[_Cause] = []

    @property
    def reason(self) -> str:
        """The People API has only `details`."""
        older = (_OLDER_REASONS[d.reason] for d in self.details if d.reason in _OLDER_REASONS)
        return next(older, self.errors[0].reason if self.errors else "")


class _ErrorReply(Struct, frozen=True):
    error: _Error


class Errors:
    """Of one API. `concurrency` is what was allowed when the refused request began."""

    def __init__(self, title: str, api: str, meter: Meter, sign_in: str) -> None:
        self._title = term(title)
        self._meter = meter
        self._sign_in = sign_in
        self._is_people = api == "people"

    def absent(self) -> NoSuchService:
        return NoSuchService(
            msg("This Google account has no {title}.", title=self._title),
            remedy=msg("Sign in with an account that has, or ask its administrator to turn it on."),
        )

    def of_link(self, reply: Reply, concurrency: int) -> SyncError:
        error = self.of_read(reply, concurrency)
        if isinstance(error, Throttled) or reply.status in (408, 429) or reply.status >= 500:
            return error
        said = msg(
            "A link from {title} was refused (HTTP {status}).",
            title=self._title,
            status=reply.status,
        )
        return Refused(said, 404) if reply.status == 404 else Declined(said)

    def of_write(self, reply: Reply, concurrency: int) -> SyncError:
        if _explanation(reply).reason == "insufficientPermissions":
            return ItemRejected(
                msg(
                    "The sign-in did not allow changing {title}. Sign in again, and tick its box.",
                    title=self._title,
                ),
                remedy=self._sign_in,
                action=Action.SIGN_IN,
            )
        return self.of_read(reply, concurrency)

    def of_read(self, reply: Reply, concurrency: int) -> SyncError:
        title, status, error = self._title, reply.status, _explanation(reply)
        reason = error.reason
        if throttled := self._throttled(reply, reason, error.message, concurrency):
            return throttled
        # A reply without Google's error body may be a proxy's, and proves nothing.
        if status >= 500 or status == 408 or not error.message:
            kind = InternalError if status == 500 else Transient
            return kind(
                msg(
                    "{title} is not answering properly (HTTP {status}).", title=title, status=status
                )
            )
        said = msg(
            "{title} answered {message} (HTTP {status}).",
            title=title,
            message=quoted(error.message),
            status=status,
        )
        if reason == "domainPolicy":
            return ServiceOff(
                msg("The account's administrator does not let apps use {title}.", title=title),
                remedy=msg("Ask them to allow it in the Google Admin console."),
            )
        if reason == "insufficientPermissions":
            return ServiceOff(
                msg(
                    "The sign-in did not allow reading {title}. Tick its box when signing in.",
                    title=title,
                ),
                remedy=self._sign_in,
                action=Action.SIGN_IN,
            )
        if reason == "accessNotConfigured":
            # The Cloud console also lists a "Contacts API", which is not the one to enable.
            name = "People API (Contacts)" if self._is_people else f"{title} API"
            return ServiceOff(
                msg("The {name} is not enabled in the OAuth client's project.", name=name),
                remedy=msg(
                    "Enable it in the Google Cloud console, under APIs & Services, and try again "
                    "in a few minutes."
                ),
            )
        if "service not enabled" in error.message:
            return self.absent()
        if reason in _PERHAPS_ABSENT and not self._is_people:  # from People they are an answer
            return PerhapsAbsent(said)
        details = tuple(detail.reason for detail in error.details if detail.reason)
        return (Refused if status in (400, 404) else Declined)(
            said, status, reason, details, error.message
        )

    def _throttled(
        self, reply: Reply, reason: str, text: str, concurrency: int
    ) -> SyncError | None:
        """Quota errors come as 403 and as 429, and some differ only in their words."""
        title, meter, now = self._title, self._meter, self._meter.clock.now()
        limited = reply.status == 429 or reason in _RATE_REASONS
        wait_s = _asked_wait_s(reply, text, now) if limited or reply.status >= 500 else None
        if reason == "dailyLimitExceeded" or (limited and "per day" in text):
            return meter.hold(
                msg(
                    "The OAuth client's project has spent its daily {title} quota, which its "
                    "owner can see in the Google Cloud console.",
                    title=title,
                ),
                until=now + _DAY_S - (now - _QUOTA_DAY_STARTS_S) % _DAY_S,
                project=True,
            )
        error: SyncError | None = None
        if limited and "concurrent" in text:
            # Half of what it was when this call began: the other threads are being refused too.
            meter.crowded(concurrency // 2)
            error = Transient(
                msg("{title} has too many requests at once for this account.", title=title)
            )
        elif limited and wait_s is None and "per minute" not in text and self._is_people:
            wait_s = 60  # full listings and photos have own limits, which say nothing of our pace
        elif limited and (wait_s is None or "per minute" in text):
            error = meter.refused(msg("{title}'s quota for this minute is spent.", title=title))
        if wait_s is not None:
            if _RETRY_TIME.search(text):
                meter.locked_out()
            error = meter.hold(
                msg("{title} has asked for a rest.", title=title), until=now + wait_s
            )
        return error


def _explanation(reply: Reply) -> _Error:
    try:
        return msgspec.json.decode(reply.body, type=_ErrorReply).error
    except (ValueError, RecursionError):
        return _Error()


def _asked_wait_s(reply: Reply, text: str, now: float) -> float | None:
    """Times are compared with Google's own clock: one call too early prolongs a lock-out."""
    with suppress(ValueError, OverflowError):
        now = parsedate_to_datetime(reply.headers.get("Date", "")).timestamp()
    waits, header = [], reply.headers.get("Retry-After", "")
    with suppress(ValueError, OverflowError):
        waits.append(
            float(header) if header.isdecimal() else parsedate_to_datetime(header).timestamp() - now
        )
    if match := _RETRY_TIME.search(text):
        with suppress(ValueError):
            waits.append(datetime.fromisoformat(match[1]).timestamp() - now)
    return min(max(*waits, 0) + 1, 2 * _DAY_S) if waits else None
