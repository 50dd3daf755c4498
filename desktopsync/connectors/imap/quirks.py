"""Where a provider departs from the standard in ways that its capabilities do not tell."""

from msgspec import Struct


class Quirks(Struct, frozen=True):
    ignored: frozenset[str] = frozenset()
    """Capabilities that it advertises and gets wrong."""
    hides_old_mail: bool = False
    """A message may leave the listing without having been deleted."""
    window: int | None = None
    """It shows only this many of a folder's messages, the newest, unless UIDONLY is enabled."""
    shows_all: bool = False
    """It has no such limit, so a mailbox without old mail is young, or is purged by a policy."""

    @property
    def may_limit_age(self) -> bool:
        return self.hides_old_mail and not self.window


_USUAL = Quirks()
_YAHOO = Quirks(hides_old_mail=True, window=10_000)
_BY_DOMAIN = {
    # It reports mail as vanished that is still there.
    (".mail.me.com", ".icloud.com"): Quirks(ignored=frozenset({"QRESYNC"}), shows_all=True),
    (".office365.com", ".outlook.com", ".office.com"): Quirks(shows_all=True),
    (".yahoo.com", ".aol.com"): _YAHOO,
    # They may show only the last 30 days, until the user changes that on the web.
    (".163.com", ".126.com", ".yeah.net", ".qq.com"): Quirks(hides_old_mail=True),
}


def quirks_of(host: str, offers: set[str]) -> Quirks:
    if "XYMHIGHESTMODSEQ" in offers:  # Yahoo also serves other companies' mail
        return _YAHOO
    name = host.lower().removesuffix(".")
    return next((quirks for ends, quirks in _BY_DOMAIN.items() if name.endswith(ends)), _USUAL)
