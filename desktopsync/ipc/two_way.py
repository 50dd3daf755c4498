"""An account's two-way settings, and what they lead to, as every client words it."""

from collections.abc import Iterable, Mapping
from typing import Self

from msgspec import Struct

from desktopsync.core import registry
from desktopsync.core.accounts import Account, Books, ConflictRule, Sending
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, series, term
from desktopsync.core.status import AccountStatus
from desktopsync.text.language import tr

ABOUT = msg("Changes that you make in the copy are sent back.")
DELETIONS = msg(
    "What you delete in the copy goes to the service's trash, or to Removed/ if it has none. "
    "Deleting many waits for a yes. Without this, a deleted file comes back."
)
_TO_TRASH = msg(
    "What you delete in the copy goes to the service's trash, and deleting many waits for a yes. "
    "Without this, a deleted file comes back."
)
_NO_TRASH = msg(
    "What you delete in the copy is deleted on the server, and kept here in Removed/. Deleting "
    "many waits for a yes. Without this, a deleted file comes back."
)
RULES: dict[ConflictRule, str] = {
    "prefer-remote": msg("Keep the service's version"),
    "prefer-local": msg("Keep this computer's version"),
    "merge": msg("Merge text, and ask where edits overlap"),
    "ask": msg("Ask me"),
}
LOSER = msg("The version that loses is kept in Removed/, and you are told.")


class TwoWay(Struct, frozen=True):
    services: tuple[str, ...] = ()
    """Those that send local changes. With none, two-way is off."""
    send_deletions: bool = False
    conflicts: ConflictRule = "prefer-remote"

    @classmethod
    def of(cls, account: Account) -> Self:
        check_possible(account.kind)
        services = tuple(filter(account.sending, account.services))
        return cls(services, account.send_deletions and bool(services), account.conflicts)

    def sends_more_than(self, before: Self) -> bool:
        """If so, the person should see a preview first."""
        deletions = bool(self.services) and self.send_deletions and not before.send_deletions
        return deletions or not set(self.services) <= set(before.services)

    def as_if(self, account: Account) -> dict[str, Sending | None]:
        """For `Client.preview`."""
        sending = Sending(self.send_deletions, self.conflicts)
        return {name: sending if name in self.services else None for name in account.services}

    def rules(self) -> dict[str, object]:
        """As in config.yaml."""
        return {"send_deletions": self.send_deletions, "conflicts": self.conflicts}

    def check(self, name: str, account: Account) -> None:
        if unknown := [service for service in self.services if service not in account.services]:
            raise BadInput(
                msg("{name} does not copy {unknown!r}.", name=name, unknown=unknown[0][:40]),
                remedy=msg(
                    "Choose from its services: {names}.",
                    names=", ".join(account.services) or msg("it has none"),
                ),
            )
        if self.send_deletions and not self.services:
            raise needs_two_way(msg("Sending deletions"))


def check_possible(kind: str) -> None:
    provider = registry.provider(kind)
    if provider.two_way:
        return
    if provider.one_way:
        raise BadInput(term(provider.one_way[0]), remedy=term(provider.one_way[1]))
    raise BadInput(
        msg("A {title} account cannot sync both ways.", title=term(provider.title)),
        remedy=msg("Leave it off."),
    )


def needs_two_way(what: str) -> BadInput:
    return BadInput(
        msg("{what} needs two-way sync, which is off.", what=what), remedy=msg("Turn that on too.")
    )


def check_new(kind: str, options: Mapping[str, object]) -> None:
    """That the two-way options of a new account go together."""
    if any(map(options.get, ("two_way", "send_deletions", "conflicts"))):
        check_possible(kind)
    if not options.get("two_way"):
        if options.get("send_deletions"):
            raise needs_two_way(msg("Sending deletions"))
        if options.get("conflicts"):
            raise needs_two_way(msg("A conflict rule"))


def titles(services: Iterable[str]) -> str:
    return series(term(registry.service(name).title) for name in services)


def badge(account: AccountStatus) -> str:
    """Empty for an account that only downloads."""
    if not account.two_way:
        return ""
    every = {service.name for service in account.services} <= set(account.two_way)
    some = titles(account.two_way)
    return tr("Two-way") if every else tr("Two-way for {services}", services=some)


def waiting(conflicts: int) -> str:
    if conflicts == 1:
        return tr("1 conflict waits for you.")
    return tr("{number:,} conflicts wait for you.", number=conflicts)


def about_saves(account: Account) -> str:
    """Empty unless saving a file is not enough to send it."""
    choices = map(account.choice, account.services)
    if any(isinstance(each, Books) and each.send_saves_after_s is None for each in choices):
        return msg("A saved page waits until you publish it, or commit it with Git.")
    return ""


def about_deletions(kind: str) -> str:
    """What sending them does in an account of that kind."""
    has_trash = {spec.has_trash for spec in registry.provider(kind).services}
    return DELETIONS if len(has_trash) > 1 else _TO_TRASH if True in has_trash else _NO_TRASH
