"""What each process of a fleet works with: the database, the settings and the secrets."""

import hashlib
import time
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from desktopsync.auth.vault import Vault
from desktopsync.core.accounts import Account
from desktopsync.core.clock import Clock
from desktopsync.core.settings import Settings
from desktopsync.core.tasks import Priority
from desktopsync.engine.dependencies import Dependencies
from desktopsync.engine.queue import sort_key
from desktopsync.fleet.database import Database
from desktopsync.fleet.quota import Projects, SharedGovernor
from desktopsync.state.journal import Journal

_PUT_ASIDE_S = 3600
_RANK_ZERO_AT = 2_000_000_000  # keeps ranks within 32 bits until the year 2100


class AccountEntry(NamedTuple):
    id: str
    name: str
    config: Account
    stamp: str
    """It changes with whatever makes a sync due at once."""

    @property
    def person(self) -> str:
        """Two accounts of one address draw on the same allowances."""
        return self.config.user.lower()


class FleetMember:
    def __init__(self, database: Database, settings: Callable[[], Settings], vault: Vault) -> None:
        self.database, self.settings, self.vault = database, settings, vault
        self.projects = Projects(database)
        self._entries: tuple[Settings | None, dict[str, AccountEntry]] = None, {}
        self._registered: dict[str, AccountEntry] | None = None

    def entries(self) -> dict[str, AccountEntry]:
        """The accounts in the settings, by id."""
        settings, (read, entries) = self.settings(), self._entries
        if settings is not read:
            entries = {}
            for name, config in settings.accounts.items():
                facts = name, config, settings.sync.auto, settings.sync.interval_s
                stamp = hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:16]
                entries[config.id or name] = AccountEntry(config.id or name, name, config, stamp)
            self._entries = settings, entries
        return entries

    def register(self) -> None:
        """Give each account its row. One that is new, changed or put aside is due now."""
        entries = self.entries()
        if entries is self._registered:
            put_aside = self.database.run("SELECT id FROM desktopsync_accounts WHERE stamp = ''")
            if not any(id in entries for (id,) in put_aside):
                return
        columns = [[getattr(e, c) for e in entries.values()] for c in ("id", "person", "stamp")]
        self.database.run(
            """
            WITH given AS (
                SELECT * FROM unnest(%s::text[], %s::text[], %s::text[]) g (id, person, stamp)
            ), changed AS (
                UPDATE desktopsync_accounts a SET person = g.person, stamp = g.stamp, due_at = 0
                FROM given g WHERE a.id = g.id AND a.stamp != g.stamp
            )
            INSERT INTO desktopsync_accounts (id, person, stamp, rank)
            SELECT *, %s FROM given WHERE id NOT IN (SELECT id FROM desktopsync_accounts)
            ORDER BY id ON CONFLICT DO NOTHING
            """,
            [*columns, self.rank(Priority.NORMAL, time.time())],
        )
        self._registered = entries

    def put_aside(self, id: str) -> None:
        """It is not in our settings: removed, or ours lag behind. `register` undoes this."""
        self.database.run(
            "UPDATE desktopsync_accounts SET due_at = %s, holder = NULL, stamp = ''"
            " WHERE id = %s AND held_until < now()",
            [time.time() + _PUT_ASIDE_S, id],
        )

    def rank(self, priority: Priority, since: float) -> int:
        """A job's priority, highest first: the order of the engine's own queue."""
        return int(_RANK_ZERO_AT - sort_key(priority, since, self.settings().sync.ageing_s))

    def dependencies(self, settings: Callable[[], Settings]) -> Dependencies:
        """For an engine whose journal is in memory."""
        journal, clock = Journal(None), Clock()
        governor = SharedGovernor(settings, journal, clock, self.projects)
        return Dependencies(settings, journal, self.vault, governor, clock)
