"""The moves, labels and flags that make a message on the server as it was."""

from collections import defaultdict
from functools import lru_cache

from desktopsync.core import tracing
from desktopsync.core.change import Relocate
from desktopsync.core.errors import ItemRejected
from desktopsync.core.model import DELETED, Collection, Retag, Tags
from desktopsync.core.status import MOVED, REFLAGGED, RELABELLED
from desktopsync.jobs.restoring.mailboxes import Mailboxes, Place
from desktopsync.jobs.restoring.restorer import LEFT_OUT, Correction, Restorer
from desktopsync.mirror.maildir import FLAG_TAGS
from desktopsync.state.rows import Item, split_tags
from desktopsync.sync.layouts.maildir.reused_ids import find_reused

_SAMPLE = 20


class MailCorrector:
    """For one slice."""

    def __init__(self, restorer: Restorer, boxes: Mailboxes) -> None:
        self._restorer = restorer
        self._workspace = restorer.restore.copy.workspace
        self._boxes = boxes
        self._may_change = lru_cache(None)(self._check)

    def corrections(
        self,
        held: Item,
        home: Place | None,
        tags: Tags,
        scope: Tags | None,
        *,
        strips: bool,
        unmade: bool,
    ) -> list[Correction]:
        """Only the tags named in `scope` change, and its place only if it has a `home`.

        Without `strips` it loses no label. With `unmade`, a dry run has not made one of them.
        """
        collections = self._workspace.collections
        collection = collections[held.collection]
        key, home_tag = home or (held.collection, None)
        leaves = key != held.collection or bool(home and self._boxes.is_unmade(home))
        move = Correction(MOVED, Relocate(held.entry(), collections[key])) if leaves else None
        if move and key != held.collection and self._boxes.labelled:
            return [move]  # its labels follow once it is there
        present = split_tags(held.tags or "")
        routes = frozenset(tag for tag, _ in collection.routes)
        tags |= frozenset(filter(None, [home_tag]))
        differing = frozenset(
            tag
            for tag in present ^ tags
            if (_is_named(collection, tag, scope) or (home and tag in routes) or tag == home_tag)
            and (tag in present or tag != DELETED)
            and (strips or tag in tags or tag in FLAG_TAGS or tag in routes)
            and self._may_change(held.collection, tag)
        )
        found = [
            Correction(label, Retag(held.id, part - present, part & present))
            for label, part in (
                (REFLAGGED, differing & FLAG_TAGS),
                (RELABELLED, differing - FLAG_TAGS - routes),
                (MOVED, differing & routes),
            )
            if part or (unmade and label == RELABELLED)
        ]
        return [*found, move] if move else found

    def unconfirmed(self, items: list[Item]) -> list[Item]:
        """A server that reuses ids counts on from an earlier one, so the newest tell."""
        source = self._restorer.restore.source
        doubts = self._workspace.store.doubts
        by_folder = defaultdict(list)
        for item in items if source.reuses_ids else ():
            by_folder[item.collection].append(item)
        doubted = doubts.among(list(by_folder))
        with tracing.thread_pool(source.concurrency, "list") as pool:
            asked = {
                key: pool.submit(find_reused, self._workspace, source, _newest(each))
                for key, each in by_folder.items()
                if key not in doubted
            }
        for key, answer in asked.items():
            try:
                if answer.result():
                    doubts.doubt(key)
                    doubted.add(key)
            except ItemRejected:
                doubted.add(key)
        return [item for key in doubted for item in by_folder[key]]

    def _check(self, key: int, tag: str) -> bool:
        collection = self._workspace.collections[key]
        try:
            self._restorer.writable.check(collection, Retag("", frozenset([tag])))
        except ItemRejected as error:  # the message's other tags still count
            name = collection.tag_names.get(tag, tag)
            self._restorer.restore.progress.note(LEFT_OUT, name, error.message)
            return False
        return True


def _is_named(collection: Collection, tag: str, scope: Tags | None) -> bool:
    """A message may still have the id of a label that has been deleted."""
    name = collection.tag_names.get(tag) if collection.routes and tag not in FLAG_TAGS else tag
    return name is not None and (scope is None or name in scope)


def _newest(items: list[Item]) -> list[Item]:
    return sorted(items, key=lambda item: (len(item.id), item.id))[-_SAMPLE:]
