"""The right to one account's row. It lapses unless renewed, and passes to another."""

import secrets
import time
from typing import NamedTuple, Self

from desktopsync.core.errors import Interrupted
from desktopsync.core.messages import msg
from desktopsync.fleet.member import AccountEntry, FleetMember


class AccountRow(NamedTuple):
    """What a holder writes. schema.sql explains each."""

    due_at: float
    rank: int
    urgent: bool
    records: bytes
    history: bytes
    view: bytes
    troubles: bytes
    allowances: bytes


class LeasedRow(NamedTuple):
    number: int
    records: bytes
    history: bytes
    allowances: bytes


class Lease:
    def __init__(
        self, member: FleetMember, entry: AccountEntry, holder: str, found: LeasedRow
    ) -> None:
        self.entry, self.found = entry, found
        self._member, self._holder = member, holder
        self._allowances = found.allowances
        self._renewed_at = time.monotonic()

    @classmethod
    def take(cls, member: FleetMember, entry: AccountEntry) -> Self | None:
        """None while another has it."""
        holder = secrets.token_hex(8)
        rows = member.database.run(
            """
            UPDATE desktopsync_accounts SET holder = %s, held_until = now() + %s * interval '1 s'
            WHERE id = %s AND held_until < now()
            RETURNING number, records, history,
                coalesce((SELECT allowances FROM desktopsync_people WHERE name = %s), '[]')
            """,
            [holder, member.settings().fleet.lease_s, entry.id, entry.person],
        )
        return cls(member, entry, holder, LeasedRow(*rows[0])) if rows else None

    @property
    def lapsed(self) -> bool:
        return time.monotonic() - self._renewed_at > self._member.settings().fleet.lease_s

    def commands(self) -> list[tuple[int, bytes]]:
        """Those without a reply, oldest first."""
        return self._member.database.run(
            "SELECT id, request FROM desktopsync_commands"
            " WHERE account = %s AND reply IS NULL ORDER BY id",
            [self.entry.id],
        )

    def save(self, row: AccountRow, replies: dict[int, bytes], *, release: bool) -> None:
        """Renews the lease, or ends it. A reply is saved together with what its command did."""
        asked_at = time.monotonic()
        held = self._member.database.run(
            """
            WITH held AS (
                UPDATE desktopsync_accounts
                SET holder = CASE WHEN NOT %(release)s THEN holder END,
                    held_until = now() + %(lease_s)s * interval '1 s',
                    due_at = CASE WHEN stamp = %(stamp)s THEN %(due_at)s
                                  ELSE least(%(due_at)s, %(soon)s) END,
                    rank = %(rank)s, urgent = %(urgent)s, records = %(records)s,
                    history = %(history)s, view = %(view)s, troubles = %(troubles)s,
                    saved_at = now()
                WHERE id = %(id)s AND holder = %(holder)s RETURNING id
            ), spent AS (
                INSERT INTO desktopsync_people SELECT %(person)s, %(allowances)s FROM held
                WHERE %(spent)s ON CONFLICT (name) DO UPDATE SET allowances = excluded.allowances
            ), answered AS (
                UPDATE desktopsync_commands c SET reply = r.reply
                FROM held, unnest(%(commands)s::bigint[], %(replies)s::bytea[]) r (id, reply)
                WHERE c.id = r.id
            )
            SELECT id FROM held
            """,
            row._asdict()
            | {
                "id": self.entry.id,
                "person": self.entry.person,
                "stamp": self.entry.stamp,
                "soon": time.time() + self._member.settings().fleet.lease_s,
                "holder": self._holder,
                "release": release,
                "lease_s": 0.0 if release else self._member.settings().fleet.lease_s,
                "spent": row.allowances != self._allowances,
                "commands": list(replies),
                "replies": list(replies.values()),
            },
        )
        if not held:
            raise Interrupted(msg("{name} has moved on to another worker.", name=self.entry.name))
        self._renewed_at, self._allowances = asked_at, row.allowances
