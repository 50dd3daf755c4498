"""Which causes of alerts have been announced, by any worker."""

from desktopsync.fleet.database import Database


class SharedSentAlerts:
    def __init__(self, database: Database) -> None:
        self._run = database.run

    def claim(self, key: str) -> bool:
        query = "INSERT INTO desktopsync_told VALUES (%s) ON CONFLICT DO NOTHING RETURNING 1"
        return bool(self._run(query, [key]))

    def release(self, key: str) -> None:
        self._run("DELETE FROM desktopsync_told WHERE key = %s", [key])

    def keys(self) -> set[str]:
        return {key for (key,) in self._run("SELECT key FROM desktopsync_told")}
