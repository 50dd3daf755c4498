"""Opens a SQLite database and brings it up to date with its numbered migrations."""

import os
from pathlib import Path

import apsw

from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg

DAMAGE = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError)
"""A mangled schema shows as an SQL error."""
DISK_TROUBLE = (apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError)

_MIGRATIONS = Path(__file__).parent / "migrations"


def open_database(path: Path | None, schema: str) -> apsw.Connection:
    """`schema` names a folder of migrations. Every commit is durable. None is in memory."""
    if path and not path.exists():
        path.touch(0o600)
    db = apsw.Connection(str(path or ":memory:"))
    try:
        # Exclusive locking keeps WAL out of shared memory, which network disks do not have.
        db.pragma("locking_mode", "EXCLUSIVE")
        db.pragma("journal_mode", "WAL")
        db.pragma("synchronous", "FULL")
        db.pragma("fullfsync", True)
        _migrate(db, path, sorted((_MIGRATIONS / schema).glob("*.sql")))
    except BaseException:
        db.close()
        raise
    return db


def set_aside(path: Path) -> None:
    """Make room for a new database. The damaged one stays beside it, in case it is wanted."""
    Path(f"{path}-wal").unlink(missing_ok=True)
    os.replace(path, f"{path}.damaged")


def _migrate(db: apsw.Connection, path: Path | None, migrations: list[Path]) -> None:
    version = db.pragma("user_version")
    if version > len(migrations):
        raise SyncError(
            msg("{path} was written by a newer DesktopSync.", path=path),
            remedy=msg("Upgrade DesktopSync."),
        )
    for number, migration in enumerate(migrations[version:], version + 1):
        with db:
            db.execute(migration.read_text())
            db.pragma("user_version", number)
