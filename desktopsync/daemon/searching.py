"""Search with no engine, and what the engine's own search shares with it."""

from collections.abc import Callable

from desktopsync.config.profile import Profile
from desktopsync.core.hits import Results
from desktopsync.core.settings import Settings
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.engine.account import folder_path
from desktopsync.search.database import IndexedAccount
from desktopsync.search.index import Index, request


def search_offline(
    profile: Profile,
    query: str,
    limit: int = 50,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Results:
    """Brings the index up to date first. `progress` is called only if there are files to parse."""
    asked = request(query, limit)
    index = Index(profile.data_dir)
    if accounts := searched(LiveConfig(profile.config_file)()):
        profile.create()
    skipped = index.catch_up(accounts, progress=progress)
    if (hits := index.search(accounts, asked, limit)) is None:  # only the search met the damage
        skipped = index.catch_up(accounts, progress=progress)
        hits = index.search(accounts, asked, limit)
    return Results(hits or [], skipped=[account.name for account in skipped])


def searched(settings: Settings) -> list[IndexedAccount]:
    """Disabled accounts too: their copies are still there."""
    return [
        IndexedAccount(config.id or name, name, folder_path(name, config), config.identity)
        for name, config in settings.accounts.items()
    ]
