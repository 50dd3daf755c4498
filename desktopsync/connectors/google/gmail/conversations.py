"""How an upload finds its conversation: by itself in an import, or else by its thread's id."""

from contextlib import suppress

from desktopsync.connectors.google.api import Denied, GoogleApi
from desktopsync.connectors.google.gmail.earlier import links_of, thread_with
from desktopsync.connectors.google.gmail.replies import AutoForwarding, Filters
from desktopsync.core.clock import Clock
from desktopsync.core.errors import Transient

_TRUSTED_FOR_S = 60


class Conversations:
    """Safe in any thread."""

    def __init__(self, api: GoogleApi, clock: Clock) -> None:
        self._api, self._clock = api, clock
        self._forwards, self._asked_at = False, 0.0
        self._threads: dict[str, str] = {}
        """By the Message-IDs that inserted messages have or answer. A search finds only the first
        kind, and only after a while."""

    def may_import(self) -> bool:
        """An import runs the account's filters, so old mail could be forwarded to somebody.

        If Gmail does not answer, its last answer holds, and the next upload asks again.
        """
        if abs((now := self._clock.now()) - self._asked_at) >= _TRUSTED_FOR_S:
            with suppress(Denied, Transient):
                self._forwards = self._has_forwarding()
                self._asked_at = now
        return not self._forwards

    def thread_for(self, raw: bytes) -> str | None:
        own, answered = links_of(raw)
        noted = next(filter(None, map(self._threads.get, [*answered, *own])), None)
        return noted or next(filter(None, (thread_with(self._api, id) for id in answered)), None)

    def note(self, raw: bytes, thread: str) -> None:
        own, answered = links_of(raw)
        for id in (*own, *answered):
            self._threads.setdefault(id, thread)

    def _has_forwarding(self) -> bool:
        call = "settings.filters.list"  # with no filter, the reply may have no body
        reply = self._api.request(call, "GET", "/gmail/v1/users/me/settings/filters", {})
        filters = self._api.decode(call, Filters, reply.body or b"{}").filter
        if any(each.action.forward for each in filters):
            return True
        return self._api.call("settings.getAutoForwarding", AutoForwarding, userId="me").enabled
