"""Many alerts in few words: an outage is one paragraph, however many accounts it hits."""

from collections.abc import Iterable

from msgspec import Struct

from desktopsync.core.status import Alert, Cause

TITLES: dict[Cause, str] = {
    "error": "An error needs attention",
    "failures": "Syncing keeps failing",
    "lag": "No recent checkpoint",
    "budget": "A budget is nearly spent",
    "conflict": "A conflict is waiting",
    "review": "A large loss needs review",
    "login": "A login is about to end",
}
_MOST_LISTED = 100
_MOST_QUOTED = 3


class AlertGroup(Struct, frozen=True):
    cause: Cause
    title: str
    count: int
    alerts: list[Alert]
    """The first hundred, those with no account first."""

    def text(self, most_bytes: int = 2000) -> str:
        """The title and the count always fit: it is the quoted lines that are shortened."""
        quoted = self.alerts[:_MOST_QUOTED]
        lines = [f"{a.account}: {a.message}" if a.account else a.message for a in quoted]
        more = [f"and {self.count - len(quoted):,} more"] if self.count > len(quoted) else []
        room = (most_bytes - 80) // len(quoted)
        return "\n".join([self.title, *(f"- {_one_line(line, room)}" for line in lines), *more])


def grouped(alerts: Iterable[Alert]) -> list[AlertGroup]:
    ordered = sorted(alerts, key=lambda alert: alert.account)
    return [
        AlertGroup(cause, title, len(alike), alike[:_MOST_LISTED])
        for cause, title in TITLES.items()
        if (alike := [alert for alert in ordered if alert.cause == cause])
    ]


def _one_line(text: str, most_bytes: int) -> str:
    line = "".join(char if char.isprintable() else " " for char in text).encode()
    if len(line) <= most_bytes:
        return line.decode()
    return line[: most_bytes - 3].decode(errors="ignore") + "…"
