"""Search with no engine, and what the engine's own search shares with it."""

from collections.abc import Callable
from typing import Self

from msgspec.structs import replace

from desktopsync.config.profile import Profile
from desktopsync.core.hits import Results, Sort
from desktopsync.core.settings import Settings
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.engine.account import folder_path
from desktopsync.search import library
from desktopsync.search.database import IndexedAccount
from desktopsync.search.index import Index, IndexNotBuilt

Progress = Callable[[int, int], None]


class Library(library.Library):
    """A profile's, for any process to read."""

    @classmethod
    def of(cls, profile: Profile) -> Self:
        if accounts := searched(LiveConfig(profile.config_file)()):
            profile.create()
        return cls(Index(profile.data_dir), accounts)

    def catch_up(self, progress: Progress = lambda done, total: None) -> list[str]:
        """For when no engine does it. Returns the accounts whose folders could not be read."""
        return [account.name for account in self.index.catch_up(self.accounts, progress=progress)]


def search_offline(
    profile: Profile,
    query: str,
    limit: int = 50,
    progress: Progress = lambda done, total: None,
    offset: int = 0,
    sort: Sort = "newest",
) -> Results:
    """Brings the index up to date first. `progress` is called only if there are files to parse."""
    library.request(query, limit, offset, sort)
    copies = Library.of(profile)
    skipped = copies.catch_up(progress)
    try:
        results = copies.search(query, limit, offset, sort)
    except IndexNotBuilt:  # only the search met the damage
        skipped = copies.catch_up(progress)
        results = copies.search(query, limit, offset, sort)
    return replace(results, skipped=skipped)


def searched(settings: Settings) -> list[IndexedAccount]:
    """Disabled accounts too: their copies are still there."""
    return [
        IndexedAccount(c.id or name, name, folder_path(name, c), c.identity, c.user)
        for name, c in settings.accounts.items()
    ]
