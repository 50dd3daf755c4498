"""Shows the files in accounts' copies, and saves their attachments. It needs no engine."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from desktopsync.config.profile import Profile
from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.hits import Hit
from desktopsync.core.messages import msg
from desktopsync.core.registry import Content
from desktopsync.core.shown import Part, Shown
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.daemon.searching import searched
from desktopsync.export import names, target
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.locating import locate
from desktopsync.search.database import IndexedAccount
from desktopsync.search.reading import item
from desktopsync.search.reading.item import Place
from desktopsync.search.walk import TOPS, is_removed, kind_of, top_of
from desktopsync.workers import WorkerLost, Workers

T = TypeVar("T")

MOST_SECONDS = 5
_AS_TEXT_S = 20
_WARM_S = 300


class Reading:
    """`desktopsync.ipc.reading` says what each call promises. Any thread may call."""

    def __init__(
        self,
        accounts: Callable[[], Sequence[IndexedAccount]],
        thread: Callable[[str], list[Hit]] = lambda path: [],
        seconds: float = MOST_SECONDS,
    ) -> None:
        self._accounts, self._thread, self._seconds = accounts, thread, seconds
        self._workers = Workers(2, seconds=_AS_TEXT_S, idle_s=_WARM_S, background=False)

    @classmethod
    def offline(cls, profile: Profile) -> "Reading":
        """For a conversation, it first brings the index up to date."""

        def thread(path: str) -> list[Hit]:
            from desktopsync.daemon.searching import Library

            library = Library.of(profile)
            library.catch_up()
            return library.thread(path)

        return cls(lambda: searched(LiveConfig(profile.config_file)()), thread)

    def show(self, path: str, part: Part = (), first_page: int = 0) -> Shown:
        place, listed = self._place(path, part)
        try:
            shown = self._call(item.show, place, first_page, False, seconds=self._seconds)
        except WorkerLost:
            try:
                shown = self._call(item.show, place, first_page, True)
            except WorkerLost as lost:
                shown = Shown(kind=place.kind, notes=[lost.message])
        if place.kind == "mail" and not part:
            for known in dict.fromkeys((listed, os.path.abspath(path))):
                with suppress(SyncError):  # it can be read though it is not in the index
                    if conversation := self._thread(known):
                        return replace(shown, conversation=conversation)
        return shown

    def source(self, path: str, part: Part = ()) -> Shown:
        return self._call(item.source, self._place(path, part)[0])

    def save_attachments(
        self, path: str, folder: str, numbers: list[int] | None = None, part: Part = ()
    ) -> list[str]:
        to = Path(folder)
        target.check(to, (Path(account.root) for account in self._accounts()), one_file=False)
        files = self._call(item.unpack, self._place(path, part)[0], numbers)
        saved = [_save(to, names.own_name(name), data) for name, data in files if data is not None]
        if damaged := [name for name, data in files if data is None]:
            raise BadInput(
                msg("Damaged, and so not saved: {names}", names=", ".join(damaged)),
                remedy=msg("The other attachments were saved.") if saved else "",
            )
        return saved

    def prepare_to_show(self) -> None:
        self._workers.warm(item.show)

    def close(self) -> None:
        self._workers.close()

    def _call(
        self, function: Callable[..., T], place: Place, *args: object, seconds: float | None = None
    ) -> T:
        try:
            return self._workers.call(function, place, *args, seconds=seconds)
        except OSError as error:
            raise disk_error(error, os.fsdecode(place.path)) from error

    def _place(self, path: str, part: Part) -> tuple[Place, str]:
        """With its path as a search gives it. Links are followed first, so none leads outside."""
        real = Path(os.path.realpath(path.replace("\0", "?")))
        for account in self._accounts():
            root = Path(os.path.realpath(account.root))
            if real.is_relative_to(root) and top_of(real.relative_to(root).as_posix()) in TOPS:
                inside = locate(real).relative_to(root)
                kind = kind_of(inside.parent.as_posix(), inside.name)
                depth = 2 + is_removed(inside.as_posix())
                in_book = (
                    inside.parts[depth - 2] == Content.PAGES.value and len(inside.parts) > depth
                )
                book = os.fsencode(root.joinpath(*inside.parts[:depth])) if in_book else b""
                place = Place(os.fsencode(root / inside), kind, book, part)
                return place, os.path.normpath(Path(account.root) / inside)
        raise BadInput(
            msg("{path} is not an item in an account's copy.", path=path),
            remedy=msg("Give a path that a search has found."),
        )


def _save(folder: Path, name: str, data: bytes) -> str:
    choices = (folder / names.numbered(name, number) for number in count(1))
    path = next(choice for choice in choices if not os.path.lexists(choice))
    try:
        folder.mkdir(exist_ok=True)
        with closing(target.NewFile(path)) as file:
            file.write(data)
            file.flush()
            file.publish()
    except OSError as error:
        raise target.write_error(error, path) from error
    return str(path)
