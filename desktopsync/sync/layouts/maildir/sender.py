"""Flags, labels, moves and new messages, as changes for a mail service."""

import time

from msgspec.structs import replace

from desktopsync.core.change import Create, Discard, Pushed, Relocate
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg, term
from desktopsync.core.model import DELETED, Entry, Page, Retag, Tags
from desktopsync.core.plan import Action, Send, Step, View, is_upload_due, undoing
from desktopsync.mirror import maildir
from desktopsync.mirror.arrival import arrival_time
from desktopsync.state.rows import NEW, NO_VERSION, Item, join_tags, split_tags
from desktopsync.sync.layouts.maildir.altered import note_altered
from desktopsync.sync.layouts.maildir.backups import has_other_name, rival, stamp_samples
from desktopsync.sync.layouts.maildir.directories import Directories
from desktopsync.sync.layouts.maildir.labels import unknown_name
from desktopsync.sync.layouts.maildir.renames import Renames
from desktopsync.sync.layouts.maildir.routes import Destination
from desktopsync.sync.layouts.maildir.sent import Sent
from desktopsync.sync.layouts.maildir.views import MailViews
from desktopsync.sync.layouts.sender import NewFolder, NotYet, PendingChange, Sender
from desktopsync.sync.layouts.workspace import Workspace

_COPY_WAITS_S = 600
"""Some programs move a message by copying it, and delete the original only later."""


class MailSender(Sender):
    def __init__(
        self, workspace: Workspace, directories: Directories, views: MailViews, renames: Renames
    ) -> None:
        super().__init__(workspace)
        self._directories = directories
        self._views = views
        self._renames = renames

    def begin_round(self) -> None:
        """A file that kept its name from a backup would be suspected again at its next change."""
        old = [i for i in self._store.outgoing.suspects.all() if i.version is not None]
        steps = [(item, self._views.step(item)) for item in old if has_other_name(item)]
        self._renames.arrange(
            [(item, step) for item, step in steps if step.action is Action.NOTHING]
        )
        stamp_samples(self._workspace)

    def prepare(self, items: list[Item]) -> None:
        new = [item for item in items if item.collection == NEW]
        digests = {digest for item in new for digest in (item.digest, item.edited) if digest}
        self._copied = digests
        self._originals = self._store.live_directories(digests) if digests else {}

    def pending(self, item: Item, send: Send, step: Step) -> PendingChange | None:
        if send is Send.CREATE:
            return self._create(item)
        key = item.collection
        routes = self._directories.routes
        home = self._directories.home(item)
        if send is Send.RETAG:
            if new := next(filter(None, map(unknown_name, step.add)), None):
                if not self._workspace.collections[key].routes:
                    raise ItemRejected(
                        msg("This folder's messages cannot have the label {new!r}.", new=new)
                    )
                raise NewFolder((new,))
            if step.add & routes.bin_tags(key):
                raise ItemRejected(
                    msg("Trash and Spam cannot be given as labels."),
                    remedy=msg("Take the label away again, and move the file to that folder."),
                )
            return self._retag(item, step.add, step.remove)
        to = self._destination(item) if send is Send.RELOCATE else None
        if to is None and item.name and item.digest in self._copied:
            raise NotYet  # half of a move
        if to is None or (to.key == key and to.bin == "trash"):
            return PendingChange(item, key, Discard(item.entry()), harm="delete", directory=home)
        if to.key == key:
            pending = self._retag(item, *routes.retagging(to, split_tags(item.tags or "")))
        else:
            change = Relocate(item.entry(), self._workspace.collections[to.key])
            pending = PendingChange(item, key, change, str(Sent(directory=item.directory)))
        return (
            PendingChange(item, key, pending.change, pending.sent, "delete", home)
            if routes.bin(item.directory)
            else pending
        )

    def detail(self, item: Item, send: Send, step: Step) -> str:
        if send is Send.RELOCATE:
            return f"from {self._directories.home(item)}"
        if send is not Send.RETAG:
            return ""
        names = self._workspace.collections[item.collection].tag_names
        return " ".join(
            sign + (unknown_name(tag) or names.get(tag, tag.lstrip("\\$")))
            for sign, tags in zip("+-", (step.add, step.remove), strict=True)
            for tag in sorted(tags)
        )

    def confirm(self, done: list[tuple[PendingChange, Pushed]]) -> None:
        store = self._store
        retagged = []
        adopted = []
        altered = []
        spare = []
        with store.transaction():
            for pending, pushed in done:
                item = pending.item
                change = pending.change
                if isinstance(change, Retag) and self._reroutes(item, change):
                    self._take(item, change.add, change.remove)
                    store.outgoing.set([item], relabel=None)
                elif isinstance(change, Retag):
                    more = bool(item.moved) or DELETED in maildir.flags(item.name or "")
                    delta = join_tags(change.add), join_tags(change.remove)
                    retagged.append((pending.key, item.id, *delta, more))
                    if item.moved or maildir.labels(change.add | change.remove):
                        store.set_stale(True)
                elif isinstance(change, Create):
                    if owner := self._adopt(pending, pushed, change.tags):
                        adopted.append(owner)
                        altered += [owner] * pushed.altered
                    else:
                        spare.append(item)
                elif isinstance(change, Discard) and (
                    tag := self._directories.routes.trash_tag(pending.key)
                ):
                    to = Destination(pending.key, tag)
                    tags = split_tags(item.tags or "")
                    self._take(item, *self._directories.routes.retagging(to, tags))
                else:  # it turns up in its new folder, where its file is known again
                    store.remote.remove(pending.key, [item.id])
            note_altered(store, altered)
            store.outgoing.retagged(retagged)
            for key in {row[0] for row in retagged}:  # the last listing no longer says it all
                store.remote.take(key, Page(cursor=""))
        steps = [(item, self._views.step(item)) for item in adopted]
        if self._renames.arrange(steps, spare) < len(steps) + len(spare):
            self._workspace.request_rescan()

    def undo(self, items: list[Item]) -> None:
        found = [item for item in items if item.collection == NEW]
        items = [item for item in items if item.collection != NEW]
        self.mark_clean([item for item in items if not item.name])
        self._renames.retire(found)
        steps = []
        with self._store.transaction():
            for item in (item for item in items if item.name):
                suspect = bool(self._store.outgoing.suspects.reason(item))
                remote = View(NO_VERSION, split_tags(item.tags or ""), self._directories.home(item))
                private = self._views.unsent_tags(item.collection)
                step = undoing(self._views.step(item), remote, private, wholly=suspect)
                if suspect and item.relabel:
                    item = replace(item, relabel=None)
                    self._store.outgoing.set([item], relabel=None)
                    self._store.set_stale(True)
                steps.append((item, step))
        self._renames.arrange(steps)

    def approve(self, items: list[Item]) -> None:
        """A second file of a message takes the place of the first, with its flags and folder."""
        super().approve(items)
        seconds = {first: item for item in items if (first := rival(self._workspace, item))}
        self._renames.retire([replace(first, collection=NEW, id="") for first in seconds])
        with self._store.transaction():
            for first, item in seconds.items():
                self._store.outgoing.hand_over(item, first, moved=1, stamp=None)
            super().approve(list(seconds))

    def _reroutes(self, item: Item, retag: Retag) -> bool:
        """Whether its file has yet to follow."""
        routes = self._workspace.collections[item.collection].routes
        return not item.moved and any(tag in retag.add | retag.remove for tag, _ in routes)

    def _take(self, item: Item, add: Tags, remove: Tags) -> None:
        """As news from the service, which then moves the file."""
        retag = Retag(item.id, add, remove, item.entry().revision)
        self._store.remote.take(item.collection, Page(cursor="", retags=[retag]))

    def _retag(self, item: Item, add: Tags, remove: Tags) -> PendingChange:
        return PendingChange(
            item, item.collection, Retag(item.id, add, remove), str(Sent(add | remove))
        )

    def _destination(self, item: Item) -> Destination:
        if not (to := self._directories.routes.destination(item.directory)):
            raise NewFolder(self._directories.routes.path(item.directory))
        return to

    def _create(self, item: Item) -> PendingChange | None:
        flags = maildir.flags(item.name or "")
        twins = {
            d
            for digest in (item.digest, item.edited)
            for d in self._originals.get(digest or b"", ())
        }
        if not is_upload_due(View(NO_VERSION, flags, item.directory), twins, tried=bool(item.sent)):
            return None
        body = self._body(item, item.digest)
        body.modified_at = arrival_time(item.path, body.modified_at)
        if not item.edited:
            raise ItemRejected(
                msg("The file is not a mail message."), remedy=msg("Move it elsewhere.")
            )
        if twins and any(collection.routes for collection in self._workspace.collections.values()):
            raise ItemRejected(
                msg(
                    "It is a copy of a message that the account has, and {service} keeps each "
                    "one once.",
                    service=term(self._workspace.spec.title),
                ),
                remedy=msg("To give it a label, move the original there."),
            )
        if twins and not item.approved and time.time() < body.placed_at + _COPY_WAITS_S:
            raise NotYet
        to = self._destination(item)
        if to.key not in self._workspace.selected:
            raise ItemRejected(
                msg("Its folder is not chosen for syncing."), remedy=msg("Choose the folder.")
            )
        flags -= self._views.unsent_tags(to.key)
        sent = Sent(flags | set(filter(None, [to.tag])), item.directory)
        if item.sent:  # every try has the same tags, and with labels those decide the folder
            first = Sent.of(item)
            sent = (
                first
                if self._workspace.collections[to.key].routes
                else Sent(first.tags, item.directory)
            )
        change = Create(item.id, body, tags=sent.tags, again=bool(item.sent))
        # Even a second try waits: the first may have arrived, and been moved since.
        return PendingChange(item, to.key, change, str(sent), after_downloads=True)

    def _adopt(self, pending: PendingChange, pushed: Pushed, tags: Tags) -> Item | None:
        store = self._store
        if pushed.made and not store.item(pending.key, pushed.made):
            store.remote.take(pending.key, Page(cursor="", entries=[Entry(pushed.made, tags)]))
        if not (owner := self._owner(pending, pushed)):
            return None
        agreed = {"base_version": owner.version, "base_tags": join_tags(tags)}
        moved = (
            bool(pending.item.sent) and Sent.of(pending.item).directory != pending.item.directory
        )
        store.outgoing.hand_over(
            pending.item, owner, digest=pending.item.digest, moved=moved, **agreed
        )
        return store.item(pending.key, owner.id)
