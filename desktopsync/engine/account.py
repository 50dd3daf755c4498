"""An account as the running engine knows it: its record, its folder and its sources."""

import hashlib
import shlex
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from desktopsync.auth.secret import Secret
from desktopsync.connectors.registry import meter_for
from desktopsync.core.accounts import Account, Delegation, Domain, GoogleAccount
from desktopsync.core.errors import CopyMissing
from desktopsync.core.source import Source
from desktopsync.core.status import Fault, Keep, Verification
from desktopsync.engine.parts import Parts
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.folder import AccountFolder
from desktopsync.mirror.names import safe_name

DOMAIN_PRIVATE = ".desktopsync-domain"


class SourceRecord(Struct):
    synced_at: float | None = None
    full_at: float | None = None
    items: int = 0
    not_copied: int = 0
    removed_bytes: int = 0
    total_synced: int = 0
    total_failed: int = 0
    error: Fault | None = None
    error_at: float = 0.0
    failures: int = 0
    """Attempts in a row. It means nothing once `error` is gone."""
    progress_at: float | None = None
    verified: Verification | None = None
    conflicts_waiting: int = 0
    conflicts_settled: int = 0
    answers: dict[str, Keep] = {}
    """To waiting conflicts, until a pass has carried them out."""
    dismissed: set[str] = set()
    collections: set[str] = set()
    """Their names, case-folded, if the account has other services that a name might mean."""


class AccountRecord(Struct):
    paused: bool = False
    claimed: bool = False
    """It has had a folder. From then on a missing one is reported, not made anew."""
    sources: dict[str, SourceRecord] = {}


def folder_path(name: str, config: Account | Domain) -> Path:
    """A relative folder starts at the home folder: the engine's working directory means nothing."""
    return Path.home() / Path(config.folder or usual_folder(name)).expanduser()


def delegation_of(config: Account) -> Delegation | None:
    return config.delegation if isinstance(config, GoogleAccount) else None


def domain_missing(name: str, root: Path) -> CopyMissing:
    return CopyMissing(
        f"The list of the users of {name} is missing from {root}.",
        remedy="If its disk is not connected, connect it. If the copy is gone for good,"
        f" run: desktopsync sync {shlex.quote(name)} --start-over",
    )


def usual_folder(name: str) -> Path:
    return Path.home() / "DesktopSync" / safe_name(name)


class LiveAccount:
    def __init__(self, name: str, config: Account, parts: Parts) -> None:
        self.id = config.id or name
        self.record = parts.journal.get("account", self.id, AccountRecord) or AccountRecord()
        self.running: set[str] = set()
        """The services that have a slice now."""
        self._parts = parts
        delegation = delegation_of(config)
        self.secret = Secret(parts.vault, delegation.key_id if delegation else self.id, name)
        self.configure(name, config)

    def configure(self, name: str, config: Account) -> None:
        """Work that is under way keeps the folder and the source it has."""
        self.name, self.config, self.secret.name = name, config, name
        self.path = folder_path(name, config)
        self.meters = {s: meter_for(self._parts.governor, config, s) for s in config.services}
        for service in config.services:
            self.record.sources.setdefault(service, SourceRecord())
        vars(self).pop("folder", None)
        self.forget_login()

    @property
    def domain(self) -> str | None:
        return delegation.domain if (delegation := delegation_of(self.config)) else None

    @property
    def paused(self) -> bool:
        """By itself, or with its domain."""
        delegation = delegation_of(self.config)
        return self.record.paused or bool(delegation and delegation.paused)

    @cached_property
    def folder(self) -> AccountFolder:
        return AccountFolder(self.path, self.name, self.config.identity, self._parts.disk)

    def claimed_folder(self) -> AccountFolder:
        folder = self.folder
        if not self.record.claimed:  # an account that was typed into config.yaml
            try:
                if self.domain and not (self.path.parent / DOMAIN_PRIVATE).is_dir():
                    raise domain_missing(self.domain, self.path.parent)
                folder.claim()
            except OSError as error:
                raise disk_error(error, folder.root) from error
            self.record.claimed = True
        return folder

    def source(self, service: str) -> Source:
        if service not in self._sources:
            meter = self.meters[service]
            self._sources[service] = self._parts.connect(self.name, self.config, self.secret, meter)
        return self._sources[service]

    def services_with(self, collection: str | None) -> Sequence[str]:
        """All of them, unless some are known to have it."""
        services, name = self.config.services, collection and collection.casefold()
        having = [s for s in services if name in self.record.sources[s].collections]
        return having or services

    def hang_up_if_idle(self, service: str) -> None:
        if service not in self.running and (source := self._sources.get(service)):
            source.close()

    def forget_login(self) -> None:
        """The next sync reads the secret afresh."""
        self._sources: dict[str, Source] = {}

    def save(self) -> None:
        self._parts.journal.put("account", self.id, self.record)

    def next_sync_at(self, now: float) -> float:
        """A stable hash spreads the accounts over the interval."""
        interval_s = self._parts.settings().sync.interval_s
        offset_s = (
            int.from_bytes(hashlib.sha256(self.id.encode()).digest()[:4]) / 2**32 * interval_s
        )
        return ((now - offset_s) // interval_s + 1) * interval_s + offset_s
