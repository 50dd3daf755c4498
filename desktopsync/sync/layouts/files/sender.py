"""New, edited, moved and deleted files and folders, as changes for a service."""

from typing import TYPE_CHECKING

from desktopsync.core.change import Body, Create, Discard, Pushed, Relocate, Update
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import File
from desktopsync.core.plan import Send, Step
from desktopsync.core.source import Source
from desktopsync.mirror.names import title_of
from desktopsync.state.rows import NEW, NO_VERSION, Item
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.conflicts import OURS, Conflicts
from desktopsync.sync.layouts.files.contents import RECORDS
from desktopsync.sync.layouts.files.folders import FolderMap
from desktopsync.sync.layouts.files.keeping import keep_versions
from desktopsync.sync.layouts.files.places import Home
from desktopsync.sync.layouts.sender import NotYet, PendingChange, Sender
from desktopsync.sync.layouts.workspace import Workspace

if TYPE_CHECKING:
    from desktopsync.sync.layouts.files.screening import Screening


class FileSender(Sender):
    def __init__(
        self, workspace: Workspace, folders: FolderMap, clearer: PathClearer, conflicts: Conflicts
    ) -> None:
        super().__init__(workspace)
        self._folders = folders
        self._clearer = clearer
        self._conflicts = conflicts
        self._screening: Screening | None = None

    def begin_round(self) -> None:
        if self._workspace.content in RECORDS and any(self._store.outgoing.newcomers()):
            from desktopsync.sync.layouts.files.screening import Screening

            self._screening = Screening(self._workspace, self._folders, self._clearer)
            self._screening.run()

    def pending(self, item: Item, send: Send, step: Step) -> PendingChange | None:
        if send is Send.CREATE:
            return self._create(item)
        key = item.collection
        file = self._store.files.file(item.collection, item.id)
        entry = item.entry(file)
        if send is Send.UPDATE:
            update = Update(entry, self._content(item, item.edited))
            self._conflicts.keep_base(item, item.path, item.edited or b"")
            return PendingChange(item, key, update, _with(item.sent, item.edited), "overwrite")
        if send is Send.DISCARD:
            if file.is_folder and self._store.files.holds_any(key, item.id):
                raise NotYet
            directory = None if file.is_folder else item.directory
            return PendingChange(item, key, Discard(entry), harm="delete", directory=directory)
        directory, _, name = (item.directory if file.is_folder else item.path).rpartition("/")
        home = self._home(directory)
        to = self._workspace.collections[home.key]
        old_folder, _, old_name = (item.base_spot or "").rpartition("/")
        # The name that we gave it may be escaped, shortened or marked.
        renamed = (to.nested or not to.extension) and name != old_name
        # One that lies in its fallback has another parent, which a rename must leave alone.
        stays = home.key == key and home.folder == old_folder
        parent = file.parent if stays else home.folder
        moved = File(title_of(name) if renamed else file.title, parent, None, file.is_folder)
        sent = None if file.is_folder else _with(item.sent, f"{home.folder or ''}/{name}".encode())
        return PendingChange(item, key, Relocate(entry, to, moved), sent)

    def detail(self, item: Item, send: Send, step: Step) -> str:
        return f"from {item.place}" if send is Send.RELOCATE and item.name else ""

    def keep_versions(
        self, source: Source, pending_changes: list[PendingChange]
    ) -> list[PendingChange]:
        return keep_versions(self._workspace, self._clearer, source, pending_changes)

    def confirm(self, done: list[tuple[PendingChange, Pushed]]) -> None:
        store = self._store
        collections = self._workspace.collections
        spare = []
        self._clearer.retire(list(filter(None, (self._outdated(*each) for each in done))))
        with store.transaction():
            for pending, pushed in done:
                item = pending.item
                change = pending.change
                if isinstance(change, Update):
                    self._agree(store.item(pending.key, item.id) or item, item.edited or b"")
                elif isinstance(change, Create) and not change.body:
                    store.outgoing.drop([item])
                elif isinstance(change, Create):
                    spare += [] if self._adopt(pending, pushed) else [item]
                else:
                    if not (isinstance(change, Relocate) and change.to is collections[pending.key]):
                        store.remote.remove(pending.key, [item.id])
                    store.outgoing.set([item], moved=0, approved=0)
                    store.files.unplace([item])
                    store.outgoing.reset_attempts([item])
        self._clearer.retire(spare)
        self._folders.process_listing()
        with store.transaction():
            for pending, pushed in done:
                if made := store.item(pending.key, pushed.made or pending.item.id):
                    store.outgoing.set([made], base_spot=made.spot)
                    if isinstance(pending.change, Create) and not pending.change.body:
                        self._folders.seat(made, pending.item.path[:-1])

    def undo(self, items: list[Item]) -> None:
        self.mark_clean([item for item in items if not item.name])
        renamed = {i for i in items if i.name and i.collection != NEW and i.edited is None}
        self.mark_clean(list(renamed))  # they go back to their places
        items = [item for item in items if item not in renamed]
        directories = [item for item in items if item.path.endswith("/")]
        self._store.local.save_tokens({item.path[:-1]: None for item in directories})  # for `tidy`
        self._store.outgoing.drop(directories)
        self._clearer.withdraw([i for i in items if i.name and not i.path.endswith("/")])

    def mark_clean(self, items: list[Item]) -> None:
        super().mark_clean(items)
        self._store.files.unplace([item for item in items if item.moved and not item.name])
        self._store.outgoing.set([i for i in items if i.lost_at and i.parked], directory=None)

    def _content(self, item: Item, digest: bytes | None) -> Body:
        """A new file may be empty on purpose. One that has become empty is more likely damaged."""
        any_kind = not any(each.extension for each in self._workspace.collections.values())
        return self._body(item, digest, may_be_empty=any_kind and item.collection == NEW)

    def _home(self, directory: str) -> Home:
        if home := self._folders.homes().get(directory):
            return home
        if self._folders.takes(directory, None):
            raise NotYet  # its folder is on its way
        raise ItemRejected(
            msg("It is not in a folder that the service has."),
            remedy=msg("Move it into one that is there."),
        )

    def _create(self, item: Item) -> PendingChange:
        name = item.name or ""
        body = None if name.endswith("/") else self._content(item, item.digest)
        home = self._home(item.directory)
        if not home.selected:
            raise ItemRejected(
                msg("Its folder is not chosen for syncing."), remedy=msg("Choose the folder.")
            )
        if body and self._screening and not self._screening.has_passed(item):
            self._workspace.request_rescan()
            raise NotYet
        file = File(title_of(name.removesuffix("/")), home.folder, is_folder=body is None)
        self._conflicts.keep_base(item, item.path, item.digest)
        change = Create(item.id, body, file, again=bool(item.sent))
        return PendingChange(
            item,
            home.key,
            change,
            _with(item.sent, item.digest or b"/"),
            after_downloads=not item.sent,
        )

    def _outdated(self, pending: PendingChange, pushed: Pushed) -> Item | None:
        """The download of what an earlier try made, if the person's file has been edited since."""
        if not (pushed.found and pushed.made and pending.item.digest):
            return None
        made = self._store.item(pending.key, pushed.made)
        is_plain = made and made.name and made.edited is None and not made.moved
        return made if is_plain and pending.sent != pending.item.digest.hex() else None

    def _adopt(self, pending: PendingChange, pushed: Pushed) -> bool:
        item = pending.item
        outgoing = self._store.outgoing
        if not (owner := self._owner(pending, pushed)):
            return False
        outgoing.hand_over(item, owner, base_tags="")
        if not pushed.found:
            self._agree(owner, item.digest, item.path)
        elif pending.sent == item.digest.hex():  # the service's may have been edited since
            outgoing.set([owner], base_version=NO_VERSION, digest=item.digest)
        else:
            sent = f"{pending.sent} {OURS}"
            outgoing.set(
                [owner], base_version=NO_VERSION, digest=b"", edited=item.digest, sent=sent
            )
        return True

    def _agree(self, item: Item, digest: bytes, path: str | None = None) -> None:
        """Where the service has its own way of writing the file, that one is fetched next."""
        rewritten = bool(self._workspace.collections[item.collection].extension)
        version, sent = (NO_VERSION, item.version) if rewritten else (item.version, None)
        self._conflicts.remember(item, path or item.path, digest)
        self._store.outgoing.change(
            item, base_version=version, digest=digest, edited=None, sent=sent
        )


def _with(sent: str | None, digest: bytes | None) -> str:
    """Every content, and every spot, that may have arrived."""
    return " ".join(sorted({*(sent or "").split(), (digest or b"").hex()}))
