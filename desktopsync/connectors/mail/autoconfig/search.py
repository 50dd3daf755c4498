"""The steps of a look-up on the network, in order. Only domains are sent, never the address."""

from collections.abc import Iterator
from typing import Any

import dns.exception
import dns.resolver
from msgspec.structs import replace
from publicsuffixlist import PublicSuffixList

from desktopsync.connectors.mail.autoconfig import presets
from desktopsync.connectors.mail.autoconfig.address import Address, host_name
from desktopsync.connectors.mail.autoconfig.autoconfig import first_answer
from desktopsync.connectors.mail.settings import MailKind
from desktopsync.core.accounts import Security
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.core.settings import LookUp
from desktopsync.core.status import MailServer

_IN_DNS = msg("the domain's DNS records")


def search(address: Address, kind: MailKind, settings: LookUp) -> MailServer | None:
    found = next(filter(None, _steps(address, kind, settings)), None)
    if found and (preset := presets.of_host(found.host, kind)):
        return replace(found, microsoft=preset.microsoft, help=preset.server(kind, "").help)
    return found


def _steps(address: Address, kind: MailKind, settings: LookUp) -> Iterator[MailServer | None]:
    def ask(*urls: str) -> MailServer | None:
        return first_answer(urls, address, kind, settings.timeout_s)

    def in_database(domain: str) -> str:
        return f"{settings.database.removesuffix('/')}/{domain}"

    # Anyone can register autoconfig.co.uk, so a public suffix is never asked.
    registered = PublicSuffixList().privatesuffix
    if not registered(address.domain):
        return
    yield ask(*_own_urls(address.domain))
    yield ask(in_database(address.domain))

    exchangers = _records(address.domain, "MX", settings)
    first = min(exchangers, key=lambda record: record.preference, default=None)
    if exchanger := first and host_name(first.exchange.to_text()):
        if preset := presets.of_exchanger(exchanger):
            yield replace(preset.server(kind, address.text), found_in=_IN_DNS, bundled=False)
        if (provider := registered(exchanger)) and provider != address.domain:
            yield ask(*_own_urls(provider), in_database(provider))

    services: dict[Security, str] = {"tls": f"_{kind}s", "starttls": f"_{kind}"}  # RFC 6186
    for security, service in services.items():
        records = _records(f"{service}._tcp.{address.domain}", "SRV", settings)
        for record in sorted(records, key=lambda record: (record.priority, -record.weight)):
            if record.port and (host := host_name(record.target.to_text())):
                yield MailServer(
                    host=host,
                    port=record.port,
                    security=security,
                    user=address.text,
                    found_in=_IN_DNS,
                )


def _own_urls(domain: str) -> tuple[str, str]:
    file = "mail/config-v1.1.xml"
    return f"https://autoconfig.{domain}/{file}", f"https://{domain}/.well-known/autoconfig/{file}"


def _records(name: str, kind: str, settings: LookUp) -> list[Any]:
    try:
        return list(_resolver(settings).resolve(f"{name}.", kind, lifetime=settings.timeout_s))
    except dns.exception.DNSException:
        return []


def _resolver(settings: LookUp) -> dns.resolver.Resolver:
    own = settings.dns_server.lower() != "system"
    resolver = dns.resolver.Resolver(configure=not own)
    resolver.port = settings.dns_port
    if own:
        try:
            resolver.nameservers = [settings.dns_server]
        except ValueError:
            raise BadInput(
                msg("look_up.dns_server in config.yaml is not an IP address."),
                remedy=msg("Write one, or the word system."),
            ) from None
    return resolver
