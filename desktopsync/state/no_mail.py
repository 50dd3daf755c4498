"""Folders that hold no mail, such as Exchange's calendar and contacts.

Their names follow the user's language, so they are known by what they give: a notice for every
item, from a server that has given real mail. Their items are parked, and so are neither fetched nor
problems. One of them is tried again now and then.
"""

import apsw

from desktopsync.core.messages import pack

_FEWEST = 2  # a single notice is more likely a message that cannot be converted
_NOTICES = "FROM items INDEXED BY failing WHERE attempts > 0 AND error = ?"


class NoMail:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def sample(self, notice: str, now: float) -> None:
        """Unpark one item of each such folder, if it is due."""
        query = f"SELECT collection, max(id), retry_at, parked {_NOTICES} GROUP BY collection"
        for key, id, retry_at, parked in list(self._db.execute(query, (pack(notice),))):
            if parked and retry_at <= now:
                self._db.execute(
                    "UPDATE items SET parked = 0 WHERE collection = ? AND id = ?", (key, id)
                )

    def judge(self, notice: str, mail_folders: set[int]) -> None:
        """Park or unpark. The `mail_folders` are known to be for mail."""
        error = pack(notice)
        query = f"SELECT collection, count(*), total(parked) {_NOTICES} GROUP BY collection"
        for key, notices, parked in list(self._db.execute(query, (error,))):
            if self._has("collection = ? AND name IS NOT NULL", key):
                if parked:
                    self._park(key, False)
            elif (
                notices >= _FEWEST
                and notices > parked
                and key not in mail_folders
                and not self._has("collection = ? AND NOT parked AND error IS NOT ?", key, error)
                and self._has("name IS NOT NULL")
            ):
                self._park(key, True)

    def _has(self, condition: str, *args: int | str | bytes) -> bool:
        query = f"SELECT 1 FROM items WHERE version IS NOT NULL AND {condition} LIMIT 1"
        return bool(self._db.execute(query, args).get)

    def _park(self, key: int, parked: bool) -> None:
        query = "UPDATE items SET parked = ?2 WHERE collection = ?1 AND parked != ?2"
        self._db.execute(f"{query} AND version IS NOT NULL", (key, parked))
