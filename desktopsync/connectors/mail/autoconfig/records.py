"""What the DNS says of a domain. Anyone on the way could have forged it."""

from typing import Any

import dns.exception
import dns.resolver

from desktopsync.connectors.mail.autoconfig.address import host_name
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.core.settings import LookUp

IN_DNS = msg("the domain's DNS records")


def exchanger(domain: str, settings: LookUp) -> str | None:
    """The host that takes its mail."""
    first = min(_records(domain, "MX", settings), key=lambda each: each.preference, default=None)
    return first and host_name(first.exchange.to_text())


def servers(name: str, settings: LookUp) -> list[tuple[str, int]]:
    """The hosts and ports of its SRV records, best first."""
    found = sorted(_records(name, "SRV", settings), key=lambda each: (each.priority, -each.weight))
    return [
        (h, each.port) for each in found if each.port and (h := host_name(each.target.to_text()))
    ]


def texts(name: str, settings: LookUp) -> list[str]:
    found = _records(name, "TXT", settings)
    return [text.decode(errors="replace") for each in found for text in each.strings]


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
