"""Files and folders of a drive."""

from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from desktopsync.core.change import Body, Create, Update
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import File
from desktopsync.jobs.restoring.restorer import RENAMED, Correction, Skipped
from desktopsync.jobs.restoring.tree import Titles, Tree, beside
from desktopsync.jobs.restoring.versions import is_downloaded, overwrite, with_other_ways_back
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import NAMES_FILE
from desktopsync.state.restore_past import Wanted
from desktopsync.state.restore_plan import Fingerprint, RestoreItem, key_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.body import unreadable
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.roots import SUFFIX

_START_BYTES = 256


class _Name(Struct):
    path: str
    name: str


def _md5(path: str) -> str:
    if not (digest := digest_of(path, "md5")):
        raise unreadable()
    return f"md5:{digest.hex()}"


class Files(Tree):
    """They are compared with the listing, which also covers the folders that are not synced."""

    def hints(self) -> Iterator[tuple[str, list[str]]]:
        top = self._copy.workspace.top
        for name in self._lines(f"{top}/{NAMES_FILE}", _Name):
            yield f"{top}/{name.path}", [name.name]

    def held(self, item: Item) -> Fingerprint | None:
        if not (titles := self._held_titles(item)):
            return None
        content = item.version or ""
        if item.name and not content.startswith("md5:"):  # an export
            content = _md5(f"{self._copy.workspace.root}/{item.path}")
        print_ = key_of(titles, content)
        return Fingerprint(print_, key_of(titles), print_, print_)

    def fingerprint(self, wanted: Wanted) -> Fingerprint:
        path = wanted.path
        if self._copy.workspace.spec.home and path.count("/") < 2 and not self._origin.narrowed:
            raise Skipped("")  # it lies beside the service's top folders, so it never was in one
        start = self.body(wanted).read(0, _START_BYTES)
        if self._codec.is_pointer(path, start) and not self._former_id(wanted):
            raise Skipped(
                "skipped as pointers", msg("The service lets no program export what it points to.")
            )
        content = _md5(self.file(wanted))
        was = self._titles(path)
        titles = self._destination(was)
        other = *titles[:-1], beside(titles[-1])
        return Fingerprint(
            key_of(titles, content), key_of(titles), key_of(was, content), key_of(other, content)
        )

    def may_be_empty(self, wanted: Wanted) -> bool:
        """Only the log can tell such a file from one that a power cut has emptied."""
        return bool(wanted.before and wanted.before.sha256 and not wanted.before.size)

    def address(self, item: RestoreItem) -> tuple[int, Create]:
        *above, title = titles = self._destination(was := self._titles(item.path))
        own = self._own_folder(item.path.rpartition("/")[0]) if titles == was else None
        key, parent = own or self._folder(tuple(above))
        if len(above) >= len(was):
            self._note(
                RENAMED,
                levels(item.path)[1],
                msg("It goes into {folder}.", folder="/".join(self._default_folder)),
            )
        if self._plan.is_taken(item.place):
            title = beside(title)
            self._note(
                RENAMED,
                item.path,
                msg("Another file has its name, so it becomes {title}.", title=title),
            )
        # What an earlier restore has made may have been moved or edited since.
        again = not self._origin.narrowed
        id = self._former_id(item.wanted)
        body = self.body(item.wanted, item.id)
        return key, Create(item.id, body, File(title, parent), again=again, was=id)

    def corrections(self, wanted: Wanted, held: Item) -> list[Correction]:
        """The move is first, so that one whose content is refused still gets its name back."""
        corrections = self._move_back(wanted, held)
        if wanted.overwrites and not wanted.path.endswith("/") and self._differs(wanted, held):
            body = self.body(wanted, key_of(held.id, held.version, wanted.file))
            if not corrections:
                self._check_overwrite(held, body)
            corrections.append(overwrite(self._copy, held, body))
        return corrections

    def make_directory(self, path: str) -> None:
        was = self._titles(path)
        if path in self._passing:
            return
        if was not in self._folders and (len(was) > 1 or not self._copy.workspace.spec.home):
            self._folder(self._destination((*was, ""))[:-1])

    def _title(self, path: str) -> str:
        title = super()._title(path)
        return title.removesuffix(SUFFIX) if path.count("/") == 1 else title

    def _check_overwrite(self, held: Item, body: Body) -> None:
        entry = held.entry(self._copy.store.files.file(held.collection, held.id))
        try:
            self.writable.check(
                self._copy.workspace.collections[held.collection], Update(entry, body)
            )
        except ItemRejected as error:
            raise ItemRejected(with_other_ways_back(error.message)) from error

    def _former_id(self, wanted: Wanted) -> str:
        return wanted.before.id if wanted.before and self._origin.own else ""

    def _differs(self, wanted: Wanted, held: Item) -> bool:
        if is_downloaded(held) and wanted.before and wanted.before.sha256:
            return wanted.before.sha256 != held.digest.hex()
        if is_downloaded(held):
            return digest_of(self.file(wanted)) != held.digest
        return _md5(self.file(wanted)) != held.version

    def _destination(self, titles: Titles) -> Titles:
        """A restore puts nothing where other people see it."""
        if home := self._copy.workspace.spec.home:
            stays = titles[0] == home or (self._origin.own and titles[:2] in self._folders)
        else:
            stays = any(titles[:depth] in self._folders for depth in range(len(titles)))
        return titles if stays else (*self._default_folder, *titles)

    @cached_property
    def _default_folder(self) -> Titles:
        """It takes what has no other place."""
        home = self._copy.workspace.spec.home
        return (home,) if home else min(self._folders, default=())
