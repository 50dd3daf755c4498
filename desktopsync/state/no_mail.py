"""Folders that hold no mail, such as Exchange's calendar and contacts.

Their names follow the user's language, so they are known by what they give: a notice for every
item, from a server that has given real mail. Their items are parked, and so are neither fetched nor
problems. Now and then one is tried again, each in its turn. A folder whose name does not bear this
out may hold mail after all, so it is listed.
"""

from collections.abc import Iterator

import apsw

from desktopsync.core.messages import msg, pack
from desktopsync.core.model import Collection
from desktopsync.formats.mail.exchange import is_named_for_no_mail, notice_error
from desktopsync.state.rows import ProblemRow

_FEWEST = 2  # a single notice is more likely a message that cannot be converted
_NOTICES = "FROM items INDEXED BY failing WHERE attempts > 0 AND error = ?1"
_NOTICE = pack(str(notice_error()))
_SKIPPED = msg(
    "It is skipped, since Exchange sends only error notices for it, as it does for a calendar or "
    "contacts. If it holds mail, read that in Outlook on the web."
)


class NoMail:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def sample(self, keys: list[int], now: float) -> None:
        """Unpark one item of each such folder, if it is due."""
        query = f"SELECT collection, max(retry_at), min(parked) {_NOTICES} GROUP BY collection"
        for key, retry_at, parked in list(self._db.execute(query, (_NOTICE,))):
            if parked and retry_at <= now and key in keys:
                self._db.execute(
                    "UPDATE items SET parked = 0, attempts = most"
                    f" FROM (SELECT max(attempts) AS most {_NOTICES} AND collection = ?2)"
                    f" WHERE collection = ?2 AND id = (SELECT id {_NOTICES} AND collection = ?2"
                    " ORDER BY retry_at LIMIT 1)",
                    (_NOTICE, key),
                )

    def judge(self, folders: dict[int, Collection]) -> None:
        """Park or unpark."""
        query = f"SELECT collection, count(*), total(parked) {_NOTICES} GROUP BY collection"
        for key, notices, parked in list(self._db.execute(query, (_NOTICE,))):
            if self._has("collection = ? AND name IS NOT NULL", key):
                if parked:
                    self._park(key, False)
            elif (
                notices > parked
                and (folder := folders.get(key))
                and (notices >= _FEWEST or is_named_for_no_mail(folder.path))
                and not (folder.bin or folder.id == "INBOX")
                and not self._has("collection = ? AND NOT parked AND error IS NOT ?", key, _NOTICE)
                and self._has("name IS NOT NULL")
            ):
                self._park(key, True)

    def problems(self, folders: dict[int, Collection]) -> Iterator[ProblemRow]:
        query = f"SELECT DISTINCT collection {_NOTICES} AND parked"
        for (key,) in list(self._db.execute(query, (_NOTICE,))):
            if key in folders and not is_named_for_no_mail(folders[key].path):
                yield ProblemRow(folders[key].name, "", _SKIPPED, harmless=True)

    def _has(self, condition: str, *args: int | str | bytes) -> bool:
        query = f"SELECT 1 FROM items WHERE version IS NOT NULL AND {condition} LIMIT 1"
        return bool(self._db.execute(query, args).get)

    def _park(self, key: int, parked: bool) -> None:
        query = "UPDATE items SET parked = ?2 WHERE collection = ?1 AND parked != ?2"
        self._db.execute(f"{query} AND version IS NOT NULL", (key, parked))
