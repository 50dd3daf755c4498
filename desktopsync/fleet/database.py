"""The fleet's PostgreSQL database: its address, its schema and its errors."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, LiteralString

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg_pool import ConnectionPool

from desktopsync.core.errors import BadInput, SyncError, Unreachable
from desktopsync.core.messages import msg

Connection = psycopg.Connection[tuple[Any, ...]]

_VERSION = 1
_SCHEMA_LOCK = 0x44530001
_LOCAL_HOSTS = "", "localhost", "127.0.0.1", "::1"
# A frozen client must not keep a lock, and a silent server must not keep a worker.
_SESSION = "-c idle_in_transaction_session_timeout=3s -c statement_timeout=30s"
_TIMEOUTS = {"connect_timeout": 5, "tcp_user_timeout": 10_000, "keepalives_idle": 5}


class Database:
    """Safe in any thread. Raises Unreachable while the server is away."""

    def __init__(self, url: str) -> None:
        """Creates the tables if they are not there."""
        self.conninfo = _conninfo(url)
        with _translated(), psycopg.connect(self.conninfo) as connection:
            _apply_schema(connection)
        self._pool = ConnectionPool(
            self.conninfo,
            kwargs={"autocommit": True},
            min_size=1,
            max_size=4,
            timeout=3,
            reconnect_timeout=2,  # then the next request tries anew, so the delay never grows
            check=ConnectionPool.check_connection,
            open=True,
        )

    def close(self) -> None:
        self._pool.close(1)

    def run(
        self, query: LiteralString, values: Sequence[object] | Mapping[str, object] = ()
    ) -> list[tuple[Any, ...]]:
        with _translated(), self._pool.connection() as connection:
            cursor = connection.execute(query, values, binary=True)
            return [] if cursor.description is None else cursor.fetchall()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with _translated(), self._pool.connection() as connection, connection.transaction():
            yield connection


def _conninfo(url: str) -> str:
    try:
        given = conninfo_to_dict(url)
    except psycopg.Error:  # whose message would repeat a password
        given = {}
    if not given:
        raise BadInput(
            msg("That is not the address of a PostgreSQL database."),
            remedy=msg("Write it like postgresql://USER@HOST:5432/DATABASE"),
        )
    if given.keys() & {"password", "sslpassword"}:
        raise BadInput(
            msg(
                "The database's address holds a password, which anyone on this machine could read."
            ),
            remedy=msg(
                "Take it out, and put it in ~/.pgpass or in the file that PGPASSFILE names."
            ),
        )
    usual: dict[str, Any] = {**_TIMEOUTS, "application_name": "desktopsync"}
    hosts = str(given.get("hostaddr") or given.get("host") or os.environ.get("PGHOST", ""))
    if not all(host in _LOCAL_HOSTS or host.startswith("/") for host in hosts.split(",")):
        usual["sslmode"] = os.environ.get("PGSSLMODE", "verify-full")
    usual |= given | {"options": f"{_SESSION} {given.get('options', '')}"}
    return make_conninfo(**usual)


def _apply_schema(connection: Connection) -> None:
    connection.execute("SELECT pg_advisory_xact_lock(%s)", [_SCHEMA_LOCK])

    def has(table: str) -> bool:
        return connection.execute("SELECT to_regclass(%s)", [table]).fetchone() != (None,)

    if has("desktopsync_schema"):
        if connection.execute("SELECT version FROM desktopsync_schema").fetchone() != (_VERSION,):
            raise SyncError(
                msg("The fleet's database was set up by a newer DesktopSync."),
                remedy=msg("Upgrade DesktopSync."),
            )
    elif has("procrastinate_jobs"):
        raise BadInput(
            msg("The database holds another program's jobs."),
            remedy=msg("Give the fleet an empty one."),
        )
    else:
        from procrastinate.schema import SchemaManager

        own = (Path(__file__).parent / "schema.sql").read_bytes()
        connection.execute(SchemaManager.get_schema().encode() + own)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout) as error:
        raise Unreachable(
            msg("The fleet's database cannot be reached: {reason}.", reason=_reason(error)),
            remedy=msg("Check that PostgreSQL is running, and the address and the login."),
        ) from error
    except psycopg.Error as error:
        raise SyncError(
            msg("The fleet's database refused a request: {reason}.", reason=_reason(error)),
            remedy=msg("Check that its user owns the database, and that it can be written."),
        ) from error


def _reason(error: psycopg.Error) -> str:
    return str(error).partition("\n")[0].removeprefix("connection failed: ").rstrip(". ")
