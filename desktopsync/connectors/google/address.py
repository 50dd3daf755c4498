"""Whose login it is, as each Google API tells it."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from desktopsync.connectors.google.api import GoogleApi, Unusable
from desktopsync.connectors.google.errors import PerhapsAbsent
from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core.messages import msg, term
from desktopsync.net.quota import Meter

_RETRY_S = 1


class _Question(Struct, frozen=True):
    title: str
    resource: tuple[str, ...]
    method: str
    params: dict[str, str]
    answer: Callable[[Any], object]


QUESTIONS = {
    "gmail": _Question(
        "Gmail",
        ("gmail", "v1", "users"),
        "getProfile",
        {"userId": "me"},
        lambda profile: profile["emailAddress"],
    ),
    "drive": _Question(
        "Drive",
        ("drive", "v3"),
        "about.get",
        {"fields": "user(emailAddress)"},
        lambda about: about["user"]["emailAddress"],
    ),
    "calendar": _Question(
        "Google Calendar",
        ("calendar", "v3"),
        "calendarList.get",
        {"calendarId": "primary"},
        lambda calendar: calendar["id"],
    ),
    # The People API would want the profile scope as well.
    "contacts": _Question("Google", ("oauth2", "v2"), "userinfo.get", {}, lambda me: me["email"]),
}
"""In the order in which to ask."""


class AddressQuery:
    """Asks the service that `meter` belongs to."""

    def __init__(self, name: str, account: GoogleAccount, secret: str, meter: Meter) -> None:
        self._meter = meter
        self._question = q = QUESTIONS[meter.service]
        self._api = GoogleApi(q.title, q.resource, name, account, lambda: secret, meter)

    def address(self) -> str:
        q = self._question
        reply = self._reply()
        try:
            return msgspec.convert(q.answer(reply), str)
        except (KeyError, TypeError, ValueError) as error:
            raise Unusable(
                msg("{title} did not say whose account this is.", title=term(q.title))
            ) from error

    def _reply(self) -> dict[str, Any]:
        """Asks until Google answers, or the service counts as absent."""
        while True:
            try:
                return self._api.call(
                    self._question.method, dict[str, Any], **self._question.params
                )
            except PerhapsAbsent:
                self._meter.clock.wait(self._meter.halt, _RETRY_S)

    def close(self) -> None:
        self._api.close()
