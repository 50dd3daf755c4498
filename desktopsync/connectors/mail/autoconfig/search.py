"""The steps of a look-up on the network, in order. Only domains are sent, never the address."""

from collections.abc import Iterator

from msgspec.structs import replace
from publicsuffixlist import PublicSuffixList

from desktopsync.connectors.mail.autoconfig import presets, records
from desktopsync.connectors.mail.autoconfig.address import Address
from desktopsync.connectors.mail.autoconfig.autoconfig import first_answer
from desktopsync.connectors.mail.settings import MailKind
from desktopsync.core.accounts import Security
from desktopsync.core.settings import LookUp
from desktopsync.core.status import MailServer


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

    if exchanger := records.exchanger(address.domain, settings):
        if preset := presets.of_exchanger(exchanger):
            server = preset.server(kind, address.text)
            yield replace(server, found_in=records.IN_DNS, bundled=False)
        if (provider := registered(exchanger)) and provider != address.domain:
            yield ask(*_own_urls(provider), in_database(provider))

    services: dict[Security, str] = {"tls": f"_{kind}s", "starttls": f"_{kind}"}  # RFC 6186
    for security, service in services.items():
        for host, port in records.servers(f"{service}._tcp.{address.domain}", settings):
            yield MailServer(
                host=host, port=port, security=security, user=address.text, found_in=records.IN_DNS
            )


def _own_urls(domain: str) -> tuple[str, str]:
    file = "mail/config-v1.1.xml"
    return f"https://autoconfig.{domain}/{file}", f"https://{domain}/.well-known/autoconfig/{file}"
