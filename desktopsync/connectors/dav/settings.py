"""A CalDAV and CardDAV account and its limits, as config.yaml describes them."""

import re
from typing import Annotated, ClassVar, Literal, get_args
from urllib.parse import urlsplit

from msgspec import Meta

from desktopsync.core.accounts import Account, Choice, ConflictRule, Quota, Sending
from desktopsync.core.limits import Limits
from desktopsync.core.section import Concurrency, Count, Text

DavService = Literal["caldav", "carddav"]
SERVICES: tuple[DavService, ...] = get_args(DavService)

_LOOPBACK = re.compile(r"localhost|127(\.([1-9]?[0-9]|1[0-9]{2}|2[0-4][0-9]|25[0-5])){3}|\[::1\]")
# Nothing that two parsers of addresses could read differently, such as a user or a backslash.
_ORIGIN = re.compile(
    r"(https?)://((?:\*\.)?[\w.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?(?:[/?#]|\Z)", re.IGNORECASE
)
_PACED = ".gmx.net", ".gmx.com", ".gmx.de", ".web.de"
_WINDOWED = (".mailbox.org",)


def origin_of(url: str) -> str:
    """Empty for an address to which no password may go: all but HTTPS, and HTTP on loopback."""
    if not (found := _ORIGIN.match(url)):
        return ""
    scheme, host, port = found[1].lower(), found[2].lower(), int(found[3] or 0)
    if port > 65_535 or (scheme == "http" and not _LOOPBACK.fullmatch(host)):
        return ""
    is_usual = port in (0, 443 if scheme == "https" else 80)
    return f"{scheme}://{host}{'' if is_usual else f':{port}'}"


class DavAccount(Account, frozen=True, kw_only=True, tag="dav"):
    url: str = ""
    """Where the search for its homes begins."""
    login_name: str = ""
    """Empty: `user`."""
    services: tuple[DavService, ...] = SERVICES
    calendar_homes: tuple[Text, ...] = ()
    contact_homes: tuple[Text, ...] = ()
    allowed_hosts: tuple[Text, ...] = ()
    """Where else than to `url` the password may go, such as https://*.icloud.com."""
    ca_file: str | None = None
    password_command: str | None = None
    two_way: tuple[DavService, ...] = ()
    send_deletions: bool = False
    conflicts: ConflictRule = "prefer-remote"
    calendars: Choice = Choice()
    address_books: Choice = Choice()

    choices: ClassVar = {"caldav": "calendars", "carddav": "address_books"}

    @property
    def identity(self) -> str:
        user = self.user.lower()
        return f"{user} at {_host(self.url) or user.rpartition('@')[2]}"

    @property
    def server(self) -> str:
        return ", ".join(self._approved)

    @property
    def is_paced(self) -> bool:
        """GMX fails requests that come quickly."""
        return self.is_at(_PACED)

    @property
    def has_window(self) -> bool:
        """Open-Xchange may show only a month back and a year ahead."""
        return self.is_at(_WINDOWED)

    def homes(self, service: str) -> tuple[str, ...]:
        return self.calendar_homes if service == "caldav" else self.contact_homes

    def approves(self, url: str) -> bool:
        origin = origin_of(url)
        patterns = (re.escape(each).replace(r"\*", r"[\w.-]+") for each in self._approved)
        return any(re.fullmatch(pattern, origin) for pattern in patterns)

    def sending(self, service: str) -> Sending | None:
        return Sending(self.send_deletions, self.conflicts) if service in self.two_way else None

    def quota(self, service: str) -> Quota:
        return Quota("dav_paced" if self.is_paced else service, self.identity)

    @property
    def _approved(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(origin_of, (self.url, *self.allowed_hosts)))))

    def is_at(self, domains: tuple[str, ...]) -> bool:
        urls = self.url, *self.calendar_homes, *self.contact_homes
        return any(f".{_host(url)}".endswith(domains) for url in urls)


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


class Dav(Limits, frozen=True, kw_only=True):
    page_size: Annotated[int, Meta(ge=1, le=5000)] = 250


class DavPaced(Dav, frozen=True, kw_only=True):
    """For both services of an account at GMX together."""

    title: ClassVar = "GMX"

    connections: Concurrency = 1
    user_units_per_minute: Count | None = 30
