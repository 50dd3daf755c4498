"""What the planner sees of a message, and what it may do with it."""

from msgspec.structs import replace

from desktopsync.core.model import FLAGGED, SEEN, Tags
from desktopsync.core.plan import Policy, Step, View, plan
from desktopsync.mirror import maildir
from desktopsync.state.rows import IMPORTED, NEW, NO_VERSION, Item, split_tags
from desktopsync.sync.layouts.maildir.directories import Directories
from desktopsync.sync.layouts.maildir.labels import relabelled
from desktopsync.sync.layouts.maildir.sent import Sent
from desktopsync.sync.layouts.workspace import Workspace

_NO_LABEL = maildir.FLAG_TAGS - {SEEN, FLAGGED}
"""The flags that a service with labels has no place for."""


class MailViews:
    def __init__(self, workspace: Workspace, directories: Directories) -> None:
        self._workspace = workspace
        self._directories = directories

    def step(self, item: Item) -> Step:
        policy = self.policy(item)
        if item.sent and item.tags != item.base_tags:
            policy = replace(policy, base_unsaved=True)
        return plan(*self.of(item), policy)

    def of(self, item: Item) -> tuple[View | None, View | None, View | None]:
        """Base, local and remote."""
        base = remote = local = None
        tags = split_tags(item.tags or "")
        agreed = split_tags(item.base_tags or "")
        place = was = ""
        if item.version is not None:
            if item.sent:  # what the service has of our unconfirmed change is no news
                sent = Sent.of(item).tags
                agreed = (agreed - sent) | (tags & sent)
            place = self._directories.home(item)
            was = self._directories.of(item.collection, agreed)
            remote = View(item.version, tags, place)
        if item.base_version is not None:
            base = View(item.base_version, agreed, was)
        if item.name:
            labels = relabelled(
                agreed, item.relabel, self._workspace.collections.get(item.collection)
            )
            here = item.directory if item.moved and place else was
            local = View(item.base_version or NO_VERSION, labels | maildir.flags(item.name), here)
        return base, local, remote

    def policy(self, item: Item) -> Policy:
        if item.collection == NEW:
            return Policy(sends=self._workspace.sending is not None)
        if item.collection == IMPORTED:
            return Policy(keeps_absent=True)
        if not (collection := self._workspace.collections.get(item.collection)):
            # A folder that is gone may have been renamed to one that is not, or not wholly, read.
            return Policy(keeps_absent=item.directory not in self._directories.surely_deleted)
        if not self._workspace.sending or item.version is None:
            return Policy(keeps_absent=collection.keeps_absent)
        deletes = self._workspace.sending.deletions
        if deletes:  # what is in the trash could only be deleted for good
            trashed = self._directories.routes.trash_tag(item.collection) in split_tags(
                item.tags or ""
            )
            deletes = not trashed and collection.bin != "trash"
        return Policy(
            keeps_absent=collection.keeps_absent,
            sends=True,
            moves=bool(item.moved) and self._can_move(item),
            deletes=deletes and bool(item.name or item.lost_at),
            private=self.unsent_tags(item.collection),
            conflicts=self._workspace.sending.conflicts,
        )

    def unsent_tags(self, key: int) -> Tags:
        return _NO_LABEL if self._workspace.collections[key].routes else frozenset()

    def _can_move(self, item: Item) -> bool:
        assert self._workspace.sending
        if self._directories.routes.bin(item.directory) and not self._workspace.sending.deletions:
            return False
        if not (to := self._directories.routes.destination(item.directory)):
            return True
        tags = split_tags(item.tags or "")
        return to.key != item.collection or any(self._directories.routes.retagging(to, tags))
