"""The client's methods for accounts with no server, and for imports."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from desktopsync.core.status import AccountStatus, TaskStatus
from desktopsync.ipc.calling import Caller, StrPath, absolute


class FoundCopy(Struct, frozen=True):
    folder: str
    """Its root, also if a folder inside it was named."""
    address: str
    """Whose it is. Empty if that is not known, or if it always was an archive."""
    services: tuple[str, ...]
    read_only: bool
    used_by: str = ""
    """The account of this profile that has it already."""


def fewest_paths(paths: Sequence[StrPath]) -> list[str]:
    """Saved messages that are all that their folder holds become that folder: one import."""
    whole = [absolute(path) or "" for path in paths]
    messages: dict[str, set[str]] = defaultdict(set)
    for path in whole:
        if path.lower().endswith((".eml", ".msg")) and os.path.isfile(path):
            messages[os.path.dirname(path)].add(path)
    folded: dict[str, str] = {}
    for folder, files in messages.items():
        with suppress(OSError):
            if len(files) > 1 and {os.path.join(folder, n) for n in os.listdir(folder)} == files:
                folded |= dict.fromkeys(files, folder)
    return list(dict.fromkeys(folded.get(path, path) for path in whole))


class ArchiveCalls(Caller):
    def add_archive(self, name: str, folder: StrPath | None = None) -> AccountStatus:
        """Add an account that never syncs. A copy that is in `folder` is opened as it is."""
        return self._ask(AccountStatus, "add_archive", name=name, folder=absolute(folder))

    def look_at_copy(self, folder: StrPath) -> FoundCopy | None:
        """The copy that `add_archive` would find there. Nothing is changed."""
        found: FoundCopy | None = self._ask(
            FoundCopy | None, "look_at_copy", folder=absolute(folder) or ""
        )
        return found

    def close_account(self, name: str) -> AccountStatus:
        """Make it an archive, and forget its login. A new sign-in makes it live again."""
        return self._ask(AccountStatus, "close_account", name=name)

    def import_all(
        self, name: str, paths: Sequence[StrPath], along_with: Sequence[StrPath] = ()
    ) -> list[TaskStatus]:
        """Queue a task for each path and each service that it has something for.

        The parts of a Takeout in `along_with` are left to other calls, and not reported missing.
        """
        chosen, others = fewest_paths(paths), [absolute(path) or "" for path in along_with]
        return self._ask(list[TaskStatus], "import_all", name=name, paths=chosen, along_with=others)

    def import_from(self, name: str, path: StrPath) -> TaskStatus:
        """As `import_all`, but it returns only the first task, which is the mail's if any is."""
        return self._ask(TaskStatus, "import_from", name=name, path=absolute(path) or "")
