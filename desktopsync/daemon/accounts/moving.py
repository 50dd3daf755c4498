"""Moving an account's copy while a client follows. It stops when the client goes away."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from desktopsync.config.profile import Profile
from desktopsync.core.errors import BadInput, Interrupted, SyncError
from desktopsync.core.messages import msg
from desktopsync.daemon.accounts.manager import AccountManager, on_disk
from desktopsync.daemon.indexer import Indexer
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.engine import Engine
from desktopsync.ipc.copies import MOST_NAMED, Leftovers, MoveProgress
from desktopsync.jobs.move import CopyMover
from desktopsync.jobs.move_files import Progress, Step
from desktopsync.jobs.move_records import is_copied_from, origin_of
from desktopsync.mirror.folder import AccountFolder
from desktopsync.mirror.names import as_text
from desktopsync.mirror.tree import files_in

MOVES = "moves"
"""In the journal: the folders that an account's unfinished moves have copied files to."""
_TELL_EVERY_S = 0.1


class Moving:
    def __init__(
        self, manager: AccountManager, engine: Engine, config: LiveConfig, indexer: Indexer
    ) -> None:
        self._manager = manager
        self._engine = engine
        self._config = config
        self._indexer = indexer

    def move(self, name: str, folder: str) -> Iterator[MoveProgress]:
        latest = MoveProgress("waiting")
        stopped = threading.Event()

        def note(step: Step, done: int, total: int) -> None:
            nonlocal latest
            if stopped.is_set():
                raise Interrupted(msg("The move was stopped."))
            latest = MoveProgress(step, done, total)

        with ThreadPoolExecutor(1, "move") as pool:
            work = pool.submit(self._move, name, folder, note)
            try:
                while wait([work], _TELL_EVERY_S).not_done:
                    yield latest
            finally:
                stopped.set()
        yield replace(latest, left=work.result())

    def _move(self, name: str, folder: str, progress: Progress) -> Leftovers:
        manager = self._manager
        places = self._engine.dependencies.places
        self._refuse_domain(name)
        live = manager.account(name)
        self._config.require_sound()
        if not folder or "\0" in folder:
            raise BadInput(msg("The folder is missing."), remedy=msg("Fill it in."))

        def switch() -> None:
            with self._config.lock:
                if manager.account(live.name).path != old.root:
                    raise BadInput(
                        msg("{name} was changed meanwhile.", name=live.name),
                        remedy=msg("Try again."),
                    )
                manager.check_apart(live.name, replace(live.config, folder=folder))
                manager.change(live, folder=folder)
            places.add(new.root)
            self._indexer.expire()

        with self._engine.exclusive(live), on_disk(Path(folder), blame_file=True):
            old = manager.folder_of(live.name, live.config)
            new = manager.folder_of(live.name, replace(live.config, folder=folder))
            if not (old.root.exists() and new.root.exists() and old.root.samefile(new.root)):
                _refuse_shared(old.root)
                manager.check_apart(live.name, replace(live.config, folder=folder))
                _clear_origin(old)
                old.save_stand_in()
                CopyMover(old, new, progress).copy(
                    switch, partial(_note_move, manager, live, new.root)
                )
            elif origin := origin_of(new):
                old = AccountFolder(origin, new.name, new.owner, new.disk)
            else:
                new.marker()
                return Leftovers("")
        with on_disk(old.root, blame_file=True):
            CopyMover(old, new, progress).clear_old()
        places.discard(old.root)
        clear_moves(manager, live)
        return leftovers(old.root)

    def _refuse_domain(self, name: str) -> None:
        if self._config().domain_called(name) or self._manager.account(name).domain:
            raise BadInput(
                msg("The copies of a domain's users are moved together, by hand."),
                remedy=msg(
                    "Disable the domain, move its folder, change its folder in config.yaml, and "
                    "enable it."
                ),
            )


def clear_moves(manager: AccountManager, live: LiveAccount, *, erasing: bool = False) -> list[str]:
    """Delete what unfinished moves have left in other folders. Returns those that stay."""
    journal = manager.dependencies.journal
    folder = manager.folder_of(live.name, live.config)
    away = []
    for path in (journal.get(MOVES, live.id, set[str]) or set()) - {str(folder.root)}:
        other = AccountFolder(Path(path), folder.name, folder.owner, folder.disk)
        away.append(path)
        with suppress(OSError, SyncError):
            is_spare = origin_of(other) if erasing else is_copied_from(other, folder)
            if is_spare and not other.root.samefile(folder.root):
                CopyMover(folder, other, lambda *_: None).abandon()
                away.pop()
    journal.put(MOVES, live.id, away or None)
    return [*away, *_clear_origin(folder)]


def leftovers(root: Path, *elsewhere: str) -> Leftovers:
    with on_disk(root):
        paths = chain(elsewhere, files_in(root))
        named = [*map(as_text, islice(paths, MOST_NAMED))]
        return Leftovers(str(root), len(named) + sum(1 for _ in paths), named)


def _note_move(manager: AccountManager, live: LiveAccount, target: Path) -> None:
    journal = manager.dependencies.journal
    journal.put(MOVES, live.id, {str(target), *(journal.get(MOVES, live.id, set[str]) or ())})


def _clear_origin(folder: AccountFolder) -> list[str]:
    """Finish the move that brought the copy here. Returns the old folder if that fails."""
    with on_disk(folder.root):
        origin = origin_of(folder)
    with suppress(OSError, SyncError):
        if origin:
            old = AccountFolder(origin, folder.name, folder.owner, folder.disk)
            CopyMover(old, folder, lambda *_: None).clear_old()
        return []
    return [str(origin)]


def _refuse_shared(root: Path) -> None:
    """A move takes everything in the folder along."""
    profile = Profile.current()
    real = os.path.realpath(root)
    for own in Path.home(), profile.config_dir, profile.data_dir:
        if own.resolve().is_relative_to(real):
            raise BadInput(
                msg("The copy's folder holds {own}, which cannot go with it.", own=own),
                remedy=msg(
                    "Move the copy's own folders and .desktopsync by hand, and then tell "
                    "DesktopSync where they are."
                ),
            )
