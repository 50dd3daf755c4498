"""An account as the running engine knows it: its record, its folder and its sources."""

import hashlib
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from desktopsync.auth.secret import Secret
from desktopsync.core.accounts import Account, Domain
from desktopsync.core.change_log import Holdings, Review
from desktopsync.core.errors import BadInput, CopyMissing, NotConnected, SyncError
from desktopsync.core.messages import msg, sentences, with_command
from desktopsync.core.source import Source
from desktopsync.core.status import Fault, Keep, TaskStatus, Verification
from desktopsync.engine.dependencies import Dependencies
from desktopsync.engine.log_figures import LogFigures
from desktopsync.engine.no_server import NoServer
from desktopsync.mirror import mounts
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.folder import DOMAIN_PRIVATE, AccountFolder
from desktopsync.mirror.names import safe_name


class SourceRecord(Struct):
    synced_at: float | None = None
    full_at: float | None = None
    items: int = 0
    not_copied: int = 0
    dismissed_problems: tuple[str, ...] = ()
    """The marks of those among `not_copied` that are dismissed."""
    dismissals: frozenset[str] = frozenset()
    """Those marks, and any that only a whole sync can show to be out of date."""
    removed_bytes: int = 0
    total_synced: int = 0
    total_failed: int = 0
    error: Fault | None = None
    error_at: float = 0.0
    failures: int = 0
    """Attempts in a row. It means nothing once `error` is gone."""
    progress_at: float | None = None
    first_synced_at: float | None = None
    verified: Verification | None = None
    repairable: bool = False
    """A sync repairs the faults of `verified`, but for those that are lost."""
    verify_tried_at: float = 0.0
    """When an automatic verify last ended, however it did."""
    lost: int = 0
    unpublished: int = 0
    first_unpublished: tuple[str, ...] = ()
    conflicts_waiting: int = 0
    conflicts_settled: int = 0
    answers: dict[str, Keep] = {}
    """To waiting conflicts, until a pass has carried them out."""
    dismissed: set[str] = set()
    collections: set[str] = set()
    """Their names, case-folded, if the account has other services that a name might mean."""
    reviews: list[Review] = []
    holdings: Holdings = Holdings()
    log: LogFigures = LogFigures()
    log_size: int = 0


class AccountRecord(Struct):
    paused: bool = False
    claimed: bool = False
    """It has had a folder. From then on a missing one is reported, not made anew."""
    archive: bool = False
    """What concerned its server has been cleared from it."""
    sources: dict[str, SourceRecord] = {}
    mounts: dict[str, str] = {}
    """Where the disk was mounted when the copy was last seen, by the copy's folder."""
    not_connected: Fault | None = None
    free_bytes: int | None = None


def folder_path(name: str, config: Account | Domain) -> Path:
    """A relative folder starts at the home folder: the engine's working directory means nothing."""
    return Path.home() / Path(config.folder or usual_folder(name)).expanduser()


def domain_missing(name: str, root: Path) -> CopyMissing:
    return CopyMissing(
        msg("The list of the users of {name} is missing from {root}.", name=name, root=root),
        remedy=sentences(msg("If its disk is not connected, connect it."), _start_over(name)),
    )


def _start_over(name: str) -> str:
    return with_command(
        msg(
            "If you have moved the copy, change its `folder` in config.yaml. "
            "If the copy is gone for good, run: desktopsync sync {name} --start-over",
            name=shlex.quote(name),
        )
    )


def usual_folder(name: str) -> Path:
    return Path.home() / "DesktopSync" / safe_name(name)


class AccountSetup:
    """The folder and the sources that go with one version of an account's settings and login.

    Work keeps the setup that it began with, so it never mixes two versions.
    """

    def __init__(
        self,
        name: str,
        config: Account,
        record: AccountRecord,
        secret: Secret,
        dependencies: Dependencies,
    ) -> None:
        self.name, self.config = name, config
        self.path = folder_path(name, config)
        self.outdated = False
        self.sources: dict[str, Source] = {}
        """Those that have been used, by service."""
        self.meters = {s: dependencies.meter(config, s) for s in config.services}
        self._record, self._secret, self._dependencies = record, secret, dependencies
        self._folders: list[AccountFolder] = []
        self._mount_noted = False

    @property
    def folder(self) -> AccountFolder:
        """Made on first use. All threads get the same one, since they share its lock."""
        if not self._folders:
            disk = self._dependencies.disk
            self._folders.append(AccountFolder(self.path, self.name, self.config.identity, disk))
        return self._folders[0]

    def claimed_folder(self) -> AccountFolder:
        folder = self.folder
        places = self._dependencies.places
        delegation = self.config.delegation
        if not self._record.claimed:  # it was typed into config.yaml, or the journal was lost
            try:
                if delegation and not (self.path.parent / DOMAIN_PRIVATE).is_dir():
                    raise domain_missing(delegation.domain, self.path.parent)
                # Only `add` writes an id, and it has made the folder.
                if delegation or not (self.config.id or places.expects_copy(folder.root)):
                    folder.claim()
                folder.marker()
            except OSError as error:
                raise disk_error(error, folder.root) from error
            self._record.claimed = True
        places.add(self.path.parent if delegation else folder.root)
        if not self._mount_noted:
            self.folder_error()
        return folder

    def folder_error(self) -> SyncError | None:
        """Why the copy cannot be used now. It reads the disk, and notes where that is mounted."""
        try:
            mount = None if self._mount_noted else mounts.mount_of(self.path)
            self.folder.marker()
        except CopyMissing as error:
            self._mount_noted = False
            unplugged = mounts.is_unplugged(self.path, self._record.mounts.get(str(self.path)))
            return self._not_connected() if unplugged else error
        except SyncError as error:
            return error
        except OSError as error:
            gone = mounts.is_device_gone(error)
            return self._not_connected() if gone else disk_error(error, self.path)
        if mount and mount == mounts.mount_of(self.path):  # it has not come or gone meanwhile
            self._record.mounts, self._mount_noted = {str(self.path): mount}, True
        return None

    def source(self, service: str) -> Source:
        """The first call imports its connector."""
        if self.config.is_archive:
            return NoServer(self.name)
        if service not in self.sources:
            self.sources.setdefault(service, self.connect(service))
        return self.sources[service]

    def connect(self, service: str) -> Source:
        """A source of the caller's own."""
        return self._dependencies.connect(
            self.name, self.config, self._secret, self.meters[service], service
        )

    def _not_connected(self) -> NotConnected:
        return NotConnected(
            msg("The disk that holds {path} is not connected.", path=self.path),
            remedy=sentences(
                msg("Syncing goes on by itself when it is back."), _start_over(self.name)
            ),
        )


class LiveAccount:
    def __init__(self, name: str, config: Account, dependencies: Dependencies) -> None:
        self.id = config.id or name
        self.record = dependencies.journal.get("account", self.id, AccountRecord) or AccountRecord()
        self.running: set[str] = set()
        """The services that have a slice or a preview now."""
        self._dependencies = dependencies
        delegation = config.delegation
        self.secret = Secret(dependencies.vault, delegation.key_id if delegation else self.id, name)
        self.configure(name, config)

    def configure(self, name: str, config: Account) -> None:
        """Begin a new setup. Its sources read the secret afresh."""
        self.setup = AccountSetup(name, config, self.record, self.secret, self._dependencies)
        self.name, self.config, self.secret.name = name, config, name
        self.path, self.meters = self.setup.path, self.setup.meters
        for service in config.services:
            self.record.sources.setdefault(service, SourceRecord())

    @property
    def folder(self) -> AccountFolder:
        return self.setup.folder

    @property
    def domain(self) -> str | None:
        return delegation.domain if (delegation := self.config.delegation) else None

    @property
    def paused(self) -> bool:
        """By itself, or with its domain."""
        delegation = self.config.delegation
        return self.record.paused or bool(delegation and delegation.paused)

    @property
    def awaits_copy(self) -> bool:
        """Its disk is not connected, or its copy was missing at the last sync."""
        errors = [self.record.sources[service].error for service in self.config.services]
        missing = any(error and error.is_a(CopyMissing) for error in errors)
        return missing or self.record.not_connected is not None

    @property
    def offset(self) -> float:
        """From 0 to 1: a stable hash, which spreads the accounts' work over time."""
        return int.from_bytes(hashlib.sha256(self.id.encode()).digest()[:4]) / 2**32

    def services_with(self, collection: str | None) -> Sequence[str]:
        """Those that had it at their last sync. Empty if that does not tell which one is meant."""
        services = self.config.services
        if collection is None or len(services) == 1:
            return services
        return [s for s in services if collection.casefold() in self.record.sources[s].collections]

    def can_run(self, task: TaskStatus) -> bool:
        config = self.config
        needs_server = not task.errand or task.errand.kind == "restore"
        possible = not (needs_server and config.is_archive)
        return possible and config.enabled and task.service in config.services

    def require_server(self) -> None:
        if not self.config.is_archive:
            return
        remedy: str = msg("Choose an account that syncs. An archive can be restored into one.")
        if self.config.closed:
            remedy = with_command(
                msg(
                    "To make it live again, run: desktopsync login {name}",
                    name=shlex.quote(self.name),
                ),
                msg("To make it live again, sign in."),
            )
        raise BadInput(
            msg("{name} is an archive, which has no server.", name=self.name), remedy=remedy
        )

    def clear_errors(self, *kinds: type[SyncError]) -> None:
        for record in self.record.sources.values():
            if record.error and record.error.is_a(*kinds):
                record.error = None

    def save(self) -> None:
        self._dependencies.journal.put("account", self.id, self.record)

    def next_sync_at(self, now: float) -> float:
        interval_s = self._dependencies.settings().sync.interval_s
        offset_s = self.offset * interval_s
        return ((now - offset_s) // interval_s + 1) * interval_s + offset_s
