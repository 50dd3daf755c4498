"""The providers in resources/providers.toml."""

from functools import cache

import msgspec
from msgspec import Struct

from desktopsync.config import built_in
from desktopsync.config.profile import RESOURCES
from desktopsync.connectors.mail.autoconfig.address import lies_under
from desktopsync.connectors.mail.settings import USUAL_PORTS, MailKind
from desktopsync.core.accounts import Security
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, sentences, term
from desktopsync.core.status import MailServer


class _Way(Struct, frozen=True, forbid_unknown_fields=True):
    host: str
    note: str = ""
    port: int | None = None
    security: Security = "tls"


class Dav(Struct, frozen=True, forbid_unknown_fields=True):
    caldav: str = ""
    carddav: str = ""
    hosts: tuple[str, ...] = ()
    note: str = ""
    instead: str = ""


class Preset(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    domains: tuple[str, ...]
    password: str
    imap: _Way
    pop3: _Way | None = None
    dav: Dav = Dav()
    exchangers: tuple[str, ...] = ()
    microsoft: bool = False
    bridge: bool = False

    def way(self, kind: MailKind) -> _Way | None:
        return self.imap if kind == "imap" else self.pop3

    def server(self, kind: MailKind, user: str) -> MailServer:
        if not (way := self.way(kind)):
            raise BadInput(
                msg("{name} has no POP3.", name=term(self.name)),
                remedy=msg("Add it as an IMAP account."),
            )
        needs_nothing = self.microsoft and built_in.microsoft_client_id()
        return MailServer(
            host=way.host,
            port=way.port or USUAL_PORTS[kind][way.security],
            security=way.security,
            self_signed=self.bridge,
            user=user,
            found_in=msg("the preset for {name}", name=term(self.name)),
            bundled=True,
            microsoft=self.microsoft,
            help=sentences("" if needs_nothing else term(self.password), term(way.note)),
        )


def of_domain(domain: str) -> Preset | None:
    return next((preset for preset in every() if domain in preset.domains), None)


def of_exchanger(host: str) -> Preset | None:
    return next((preset for preset in every() if lies_under(host, preset.exchangers)), None)


def of_host(host: str, kind: MailKind) -> Preset | None:
    """A bridge's host says nothing about which it is."""
    remote = (preset for preset in every() if not preset.bridge)
    return next((p for p in remote if (way := p.way(kind)) and way.host == host.lower()), None)


def microsoft() -> Preset:
    return next(preset for preset in every() if preset.microsoft)


@cache
def every() -> list[Preset]:
    data = (RESOURCES / "providers.toml").read_bytes()
    return msgspec.toml.decode(data, type=dict[str, list[Preset]])["provider"]
