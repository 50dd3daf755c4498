"""What the engine is built from. Tests swap in their own clock, disk and connectors."""

from collections.abc import Callable

from msgspec import Struct, field

from desktopsync.auth.command import SecretCommand
from desktopsync.auth.secret import Secret
from desktopsync.auth.vault import Vault
from desktopsync.core import registry
from desktopsync.core.accounts import Account
from desktopsync.core.clock import Clock
from desktopsync.core.settings import Settings
from desktopsync.core.source import Source
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.places import Places
from desktopsync.net.quota import Governor, Meter
from desktopsync.state.journal import Journal


def source_for(name: str, account: Account, secret: Secret, meter: Meter, service: str) -> Source:
    """The first call for a service imports its connector."""
    connect = registry.load(account.kind, registry.service(service).source)
    provider = registry.provider(account.kind)
    command = provider.setup is registry.Setup.FIELDS and provider.secret_command(account)
    given = SecretCommand(command, lasting=False) if command else secret
    source: Source = connect(name, account, given, meter)
    return source


class Dependencies(Struct, frozen=True):
    settings: Callable[[], Settings]
    journal: Journal
    vault: Vault
    governor: Governor
    clock: Clock
    disk: Disk = Disk()
    connect: Callable[[str, Account, Secret, Meter, str], Source] = source_for
    places: Places = field(default_factory=Places)

    def meter(self, account: Account, service: str) -> Meter:
        quota = account.quota(service)
        return self.governor.meter(quota.limits, user=quota.user, project=quota.project)
