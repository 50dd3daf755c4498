"""Finds the mail server of an address: in the presets, or else as Thunderbird does."""

from desktopsync.connectors.mail.autoconfig import presets
from desktopsync.connectors.mail.autoconfig.address import Address
from desktopsync.connectors.mail.settings import MailKind
from desktopsync.core.settings import LookUp
from desktopsync.core.status import MailServer


def look_up(text: str, kind: MailKind, settings: LookUp) -> MailServer | None:
    """None also for a user name that is no address."""
    if not (address := Address.parse(text)):
        return None
    if preset := presets.of_domain(address.domain):
        return preset.server(kind, address.text)
    if not settings.online:
        return None
    from desktopsync.connectors.mail.autoconfig.search import search

    return search(address, kind, settings)
