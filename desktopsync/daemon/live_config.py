"""config.yaml, as the running engine sees it."""

import threading
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from desktopsync.config import file
from desktopsync.core.errors import BadInput
from desktopsync.core.settings import Settings
from desktopsync.core.status import Fault
from desktopsync.engine.account import folder_path


class LiveConfig:
    """While the file is broken, the last good settings stay in force."""

    def __init__(self, path: Path) -> None:
        self.lock = threading.RLock()
        self.on_change: Callable[[Fault | None], object] = lambda _: None
        self._path = path
        self._stamp = self._read_stamp()
        self.error: Fault | None = None
        self._settings = self._load()

    def __call__(self) -> Settings:
        return self._settings

    def refresh(self) -> None:
        if self._read_stamp() == self._stamp:
            return
        with self.lock:
            if (stamp := self._read_stamp()) != self._stamp:
                self._reload()
                self._stamp = stamp

    def require_sound(self) -> None:
        if self.error:
            raise self.error.as_error()

    def put(self, keys: tuple[str, ...], value: object | None) -> None:
        with self.lock:
            self.require_sound()
            file.put(self._path, keys, value)
            self._stamp = self._read_stamp()
            self._reload()

    def _reload(self) -> None:
        try:
            # Editors empty or remove the file for a moment when they save it.
            if self._settings.accounts and not any(self._read_stamp()[:1]):
                raise BadInput(f"{self._path} is missing or empty.", remedy="Put it back.")
            self._settings, self.error = self._load(), None
        except BadInput as error:
            self.error = Fault.of(error)
        self.on_change(self.error)

    def _load(self) -> Settings:
        settings = file.load(self._path)
        try:
            check_apart(settings)
        except BadInput as error:
            raise BadInput(f"{self._path}: {error.message}", remedy=error.remedy) from None
        return settings

    def _read_stamp(self) -> tuple[int, ...]:
        try:
            stat = self._path.stat()
        except OSError:
            return ()
        return stat.st_size, stat.st_ino, stat.st_mtime_ns


def check_apart(settings: Settings) -> None:
    """No two accounts may share an id or a folder, nor may one's folder lie in another's."""
    ids: dict[str, str] = {}
    folders: list[tuple[tuple[str, ...], str]] = []
    for name, account in settings.accounts.items():
        if (other := ids.setdefault(account.id or name, name)) != name:
            raise BadInput(
                f"The accounts {other} and {name} have the same id.",
                remedy="Delete the id line of the one that is a copy.",
            )
        try:
            folders.append((folder_path(name, account).parts, name))
        except RuntimeError:
            raise BadInput(
                f"The folder of {name} starts with the home of an unknown user.",
                remedy="Write ~/ for your own, or give the whole path.",
            ) from None
    folders.sort()
    for (outer, first), (inner, second) in pairwise(folders):
        if inner[: len(outer)] == outer:
            raise BadInput(
                f"The accounts {first} and {second} would share the folder {Path(*outer)}.",
                remedy="Give each account a folder of its own.",
            )
