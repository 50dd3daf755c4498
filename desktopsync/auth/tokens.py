"""What OAuth providers have in common: the token endpoint's replies, and one refresh at a time."""

import threading
from collections.abc import Callable
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from desktopsync.core.clock import Clock
from desktopsync.core.errors import SyncError, Transient
from desktopsync.core.messages import msg
from desktopsync.net.http import Reply

_REFRESH_EARLY_S = 240


class Tokens(Struct, frozen=True):
    """Any reply of a token endpoint."""

    access_token: Annotated[str, Meta(pattern=r"\A[!-~]*\Z")] = ""
    expires_in: float = 3600
    refresh_token: str = ""
    refresh_token_expires_in: float | None = None
    scope: str | None = None
    error: str = ""
    error_description: str = ""


def read_tokens(reply: Reply, provider: str) -> Tokens:
    """Returns an access token or a definite refusal; raises Transient for anything else."""
    try:
        tokens = msgspec.json.decode(reply.body, type=Tokens, strict=False)
    except (ValueError, RecursionError):
        tokens = Tokens()
    granted = reply.status == 200 and tokens.access_token
    refused = reply.status in (400, 401, 403) and tokens.error
    if not (granted or refused):
        raise Transient(
            msg(
                "{provider}'s sign-in service gave no usable answer (HTTP {status}).",
                provider=provider,
                status=reply.status,
            )
        )
    return tokens


class AccessToken:
    """Call it, from any thread, for one that is current."""

    def __init__(self, refresh: Callable[[], Tokens], clock: Clock) -> None:
        self._refresh, self._clock = refresh, clock
        self._lock = threading.Lock()
        self._token, self._fresh_until = "", 0.0
        self._failure: SyncError | None = None

    def __call__(self, refused: str | None = None) -> str:
        """One other than that which the service has just `refused`."""
        earlier_failure = self._failure
        with self._lock:
            if self._failure and self._failure is not earlier_failure:
                raise self._failure  # of the refresh that this thread has been waiting for
            if (now := self._clock.now()) >= self._fresh_until or self._token == refused:
                self._fresh_until, self._failure = 0.0, None
                try:
                    tokens = self._refresh()
                except SyncError as error:
                    self._failure = error
                    raise
                life_s = max(tokens.expires_in / 2, tokens.expires_in - _REFRESH_EARLY_S)
                self._token, self._fresh_until = tokens.access_token, now + life_s
            return self._token
