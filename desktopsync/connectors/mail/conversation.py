"""What a conversation has in either protocol: its patience, its login and what refusals mean."""

import base64
import re
from abc import ABC, abstractmethod

from desktopsync.connectors.mail.gauge import Gauge
from desktopsync.connectors.mail.transport import Transport, readable
from desktopsync.core import tracing
from desktopsync.core.errors import NeedsLogin, SyncError, Throttled, Unavailable
from desktopsync.core.messages import msg, with_command
from desktopsync.net.quota import Meter

_REST_S = 3600
LONGEST_REST_S = 86_400
_MICROSOFT = (".office365.com", ".outlook.com", ".office.com")
_NO_PASSWORDS = re.compile(rb"BasicAuthBlocked|basic auth\w* is (disabled|blocked)", re.I)
_WRONG_LOGIN = re.compile(rb"\[(AUTH|AUTH(ENTIC|ORIZ)ATIONFAILED|EXPIRED)\]", re.I)
_BACK_OFF = re.compile(rb"back-?off time: *(\d{1,20}) *milliseconds", re.I)
_EXPIRED = re.compile(rb"AccessTokenExpired|session (expired|invalidated)", re.I)
_USE_OAUTH = with_command(
    msg(
        "Sign in with OAuth. For Microsoft that takes the client ID of your own app registration: "
        "desktopsync login NAME --client-id ID, or the same option when adding the account."
    ),
    msg("Sign in with OAuth. For Microsoft that takes the client ID of your own app registration."),
)


class Conversation(ABC):
    """Used by one thread at a time."""

    def __init__(self, wire: Transport, meter: Meter, gauge: Gauge) -> None:
        self.wire, self.gauge = wire, gauge
        self.answered = False
        """Whether a command has ended since `lend`."""
        self.expired = False
        """The server has ended it for its login's age or a line's length: a new one will do."""
        self.span = tracing.OFF
        """Of the piece of work that it is lent for."""
        self._meter = meter
        self._secrets: list[bytes] = []
        self._sent_at: float | None = None
        self.lend()

    @property
    def reusable(self) -> bool:
        return not (self.wire.broken or self.wire.aborted)

    @abstractmethod
    def sign_in(self, user: bytes, secret: bytes) -> None: ...

    def lend(self, *, doubtful: bool = False) -> None:
        """Begin a piece of work. A doubtful connection gets less time for its first answer."""
        self._timeout_s = self._meter.limits.timeout_s
        self._first_s = self.gauge.patience_s if doubtful else None
        self.answered = False

    def words(self, text: bytes) -> str:
        """Some servers repeat the command that they refuse."""
        return readable(b"..." if any(secret in text for secret in self._secrets) else text)

    def unavailable(self, refusal: bytes) -> Unavailable:
        """The server turns down work that it should do, in whatever words. Raise the result."""
        self._meter.failed()
        return Unavailable(
            msg("{host} is busy: {text}.", host=self.wire.account.host, text=self.words(refusal))
        )

    def _asking(self) -> None:
        self.wire.allow(self._first_s or self._timeout_s)
        self._sent_at = self.wire.tap.now()

    def _hear(self) -> bytes:
        line = self.wire.readline().rstrip(b"\r\n")
        if self._sent_at is not None:
            self.gauge.answered(self.wire.tap.now() - self._sent_at)
            self._sent_at = self._first_s = None
            self.wire.allow(self._timeout_s)
        return line

    def _sasl_response(self, user: bytes, secret: bytes) -> bytes:
        """For XOAUTH2 if the account uses it, and otherwise for PLAIN."""
        bearer = self.wire.account.login == "xoauth2"
        form = b"user=%b\1auth=Bearer %b\1\1" if bearer else b"\0%b\0%b"
        response = base64.b64encode(form % (user, secret))
        self._secrets += [secret, response[:40], response[-40:]]
        return response

    def _refused_login(self, text: bytes) -> NeedsLogin:
        """Only a response code counts against the login: busy servers say "wrong password" too."""
        account, said = self.wire.account, self.words(text)
        if account.login == "xoauth2":
            error = NeedsLogin(
                msg(
                    "{host} refused the access token of {user}: {said}.",
                    host=account.host,
                    user=account.user,
                    said=said,
                ),
                remedy=msg(
                    "Sign in again as that user, and allow access by {protocol}.",
                    protocol=self.wire.protocol,
                ),
            )
        elif account.host.lower().endswith(_MICROSOFT) or _NO_PASSWORDS.search(text):
            return NeedsLogin(
                msg(
                    "Microsoft no longer accepts passwords at {host}: {said}.",
                    host=account.host,
                    said=said,
                ),
                remedy=_USE_OAUTH,
            )
        else:
            error = NeedsLogin(
                msg(
                    "{host} refused the login of {user}: {said}.",
                    host=account.host,
                    user=account.user,
                    said=said,
                ),
                remedy=msg(
                    "Check the user name and password; many providers need an app password."
                ),
            )
        error.doubtful = not _WRONG_LOGIN.search(text)
        return error

    def _not_offered(self, *, oauth: bool) -> SyncError:
        """The server lacks the account's way to sign in. `oauth` says if it has XOAUTH2."""
        host, protocol = self.wire.account.host, self.wire.protocol
        if self.wire.account.login == "xoauth2":
            return SyncError(
                msg(
                    "{host} does not offer OAuth sign-in (XOAUTH2), so the token was not sent.",
                    host=host,
                ),
                remedy=msg("Check the server, or add the account again with a password."),
            )
        ask = msg("Ask your provider to allow {protocol} with an app password.", protocol=protocol)
        return SyncError(
            msg("{host} does not accept passwords.", host=host), remedy=_USE_OAUTH if oauth else ask
        )

    def _check_standing(self, refusal: bytes) -> None:
        """Raise if a refusal is about the account or the connection, and not the command."""
        if found := _BACK_OFF.search(refusal):
            raise self._rest(refusal, int(found[1]) / 1000)
        if b"[OVERQUOTA]" in refusal.upper():
            raise self._rest(refusal, _REST_S)
        if b"authenticated but not connected" in refusal.lower():
            failure = self.wire.fail(
                msg(
                    "accepted the login but did not open the mailbox: {text}",
                    text=self.words(refusal),
                ),
                remedy=msg(
                    "Microsoft says this while it throttles. If it lasts, check that {protocol} "
                    "is switched on for the mailbox, and that you signed in as {user}.",
                    protocol=self.wire.protocol,
                    user=self.wire.account.user,
                ),
            )
            raise Unavailable(failure.message, remedy=failure.remedy)
        if not self._secrets and _EXPIRED.search(refusal):
            self.expired = True
            raise self.wire.fail(msg("ended the session: {text}", text=self.words(refusal)))

    def _rest(self, refusal: bytes, seconds: float) -> Throttled:
        return self._meter.hold(
            msg(
                "{host} asks for a rest: {refusal}.",
                host=self.wire.account.host,
                refusal=self.words(refusal),
            ),
            until=self._meter.clock.now() + min(seconds, LONGEST_REST_S),
        )
