"""What can go wrong with a server, in the engine's classes."""

from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring
from msgspec import Struct

from desktopsync.core.errors import Action, ItemRejected, Transient
from desktopsync.core.messages import msg

_LARGEST_ERROR = 100_000


class Answer(Struct, frozen=True):
    status: int
    headers: Mapping[str, str]
    body: bytes
    url: str
    """After any redirects."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def conditions(self) -> frozenset[str]:
        """The elements of an error's body, without namespaces. They say more than the status."""
        return frozenset(each.tag.rpartition("}")[2] for each in self._elements())

    @property
    def hrefs(self) -> list[str]:
        """Those in an error's body, such as the item that has the same UID."""
        return [(each.text or "").strip() for each in self._elements() if each.tag == "{DAV:}href"]

    def _elements(self) -> list[Element]:
        with suppress(ParseError, ValueError, LookupError):
            return list(fromstring(self.body[:_LARGEST_ERROR], forbid_dtd=True).iter())
        return []


class Refused(ItemRejected):
    status = 0
    conditions: frozenset[str] = frozenset()


class ServerFault(Transient):
    status = 0
    conditions: frozenset[str] = frozenset()


class NotDav(Transient):
    """The reply is not what the protocol asks for. Nothing is concluded from it."""


class Unapproved(ItemRejected):
    def __init__(self, origin: str) -> None:
        super().__init__(
            msg(
                "The server points to {origin}, which is not approved to get the password.",
                origin=origin,
            ),
            remedy=msg("If you trust it, sign in again and approve it."),
            action=Action.SIGN_IN,
        )
        self.origin = origin


class Insecure(ItemRejected):
    def __init__(self) -> None:
        super().__init__(
            msg("The password was not sent, since the address is no plain https:// address."),
            remedy=msg("Check the address, or ask whoever runs the server."),
        )


def not_dav(url: str, problem: str) -> NotDav:
    return NotDav(
        msg("{host} {problem}.", host=urlsplit(url).hostname, problem=problem),
        remedy=msg("Check the server's address, and whether the network wants a login."),
    )


def error_of(answer: Answer) -> Refused | ServerFault:
    host, status = urlsplit(answer.url).hostname, answer.status
    error: Refused | ServerFault
    if status in (404, 410):
        error = Refused(
            msg("{host} has nothing at this address.", host=host),
            remedy=msg("If it has moved, sign in again."),
        )
    elif status == 403:
        error = Refused(
            msg("{host} does not allow this account to do that.", host=host),
            remedy=msg("Check what the app password may do, or ask the owner for access."),
        )
    elif status == 408 or (status >= 500 and status not in (501, 507)):
        error = ServerFault(
            msg("{host} failed with status {status}.", host=host, status=status),
            remedy=msg("If it goes on, ask whoever runs the server."),
        )
    else:
        error = Refused(
            msg("{host} refused the request with status {status}.", host=host, status=status),
            remedy=msg("If it goes on, ask whoever runs the server."),
        )
    error.status, error.conditions = status, answer.conditions
    return error
