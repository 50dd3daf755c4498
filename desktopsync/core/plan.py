"""The planner: what to do about one item, from its three views. Nothing else decides."""

from collections.abc import Collection
from enum import Enum, auto
from functools import lru_cache

from msgspec import Struct

from desktopsync.core.accounts import ConflictRule
from desktopsync.core.merge import merge_set
from desktopsync.core.model import DELETED, Tags
from desktopsync.core.status import Keep


class View(Struct, frozen=True, gc=False):
    """An item as the service has it (remote), as the disk has it (local) or as last agreed (base).

    Where an item is absent, its view is None.
    """

    version: str
    tags: Tags = frozenset()
    place: str = ""


class Policy(Struct, frozen=True, gc=False):
    """By default the copy follows the service, and nothing is sent back."""

    keeps_absent: bool = False
    """What leaves the service stays in place."""
    sends: bool = False
    keeps_edits: bool = False
    """An edit that is not sent is never replaced, nor moved to Removed/."""
    moves: bool = False
    """The place that the file was moved to can be sent. If not, it goes back."""
    moves_first: bool = False
    """A move is sent before an edit."""
    deletes: bool = False
    private: Tags = frozenset()
    """Tags that are never sent."""
    conflicts: ConflictRule = "prefer-remote"
    base_unsaved: bool = False
    """The base has a change of ours that the service made but never confirmed. ARRANGE saves it."""


class Action(Enum):
    """On the disk."""

    NOTHING = auto()
    DOWNLOAD = auto()
    ARRANGE = auto()
    """Give the file the step's tags and place. The remote view becomes the base."""
    REPLACE = auto()
    """Download, and then move the old file to Removed/."""
    RECONCILE = auto()
    """The file was edited, and the service's changed or deleted: merge, or ask for a `verdict`."""
    RETIRE = auto()
    """Move the file to Removed/."""
    KEEP = auto()
    """Leave the file where it is, and drop its base."""
    FORGET = auto()
    REFUSE = auto()
    """Leave the edited file as it is, and report that the new version is not put in its place."""
    RELEASE = auto()
    """Leave the edited file as the person's own, and forget the item."""


class Send(Enum):
    """On the service."""

    CREATE = auto()
    UPDATE = auto()
    RETAG = auto()
    RELOCATE = auto()
    DISCARD = auto()


class Step(Struct, frozen=True, gc=False):
    action: Action
    tags: Tags = frozenset()
    place: str = ""
    sends: tuple[Send, ...] = ()
    """In this order, once the action is NOTHING."""
    add: Tags = frozenset()
    remove: Tags = frozenset()
    """With `add`, what a RETAG does."""


@lru_cache(1024)  # thousands of messages have the same views
def plan(base: View | None, local: View | None, remote: View | None, policy: Policy) -> Step:
    if local is None:
        if remote is None:
            return Step(Action.FORGET)
        # An edit or a move that the person has not seen wins over a deletion.
        if policy.deletes and base and (base.version, base.place) == (remote.version, remote.place):
            return Step(Action.NOTHING, sends=(Send.DISCARD,))
        return Step(Action.DOWNLOAD, remote.tags, remote.place)
    edited = base is not None and local.version != base.version
    if remote is None:
        if base is None:  # the service was never seen to have it, so it cannot have deleted it
            return Step(Action.NOTHING, sends=(Send.CREATE,) if policy.sends else ())
        if policy.keeps_absent:
            return Step(Action.KEEP)
        if edited and (policy.sends or policy.keeps_edits):
            return Step(Action.RECONCILE if policy.sends else Action.RELEASE)
        return Step(Action.RETIRE)
    place = merge_place(base.place, local.place, remote.place, policy) if base else remote.place
    if remote.version != (base or local).version:
        if edited and (policy.sends or policy.keeps_edits):
            return Step(Action.RECONCILE if policy.sends else Action.REFUSE, remote.tags, place)
        return Step(Action.REPLACE, remote.tags, place)
    if base is None:
        # Such a service (POP3) has no flags, so those on the file are all there are.
        tags = remote.tags | local.tags if policy.keeps_absent else remote.tags
        return Step(Action.ARRANGE, tags, place)
    tags = merge_set(base.tags, local.tags, remote.tags)
    if policy.sends and remote.place != base.place:  # or it would be trashed again once restored
        tags -= {DELETED} - remote.tags
    agreed = remote == base and place == local.place and not policy.base_unsaved
    action = Action.NOTHING if agreed else Action.ARRANGE
    if not policy.sends:
        return Step(action, tags, place)
    due = {
        Send.UPDATE: edited,
        Send.RETAG: bool((tags ^ remote.tags) - policy.private - {DELETED}),
        Send.RELOCATE: place != remote.place,
        # Another program would expunge a message with this flag for good.
        Send.DISCARD: policy.deletes and DELETED in tags - remote.tags,
    }
    sends = [send for send, is_due in due.items() if is_due]
    if policy.moves_first:
        sends.sort(key=lambda send: send is not Send.RELOCATE)
    if not due[Send.RETAG]:
        return Step(action, tags, place, tuple(sends))
    add = tags - remote.tags - policy.private - {DELETED}
    return Step(action, tags, place, tuple(sends), add, remote.tags - tags - policy.private)


def merge_place(base: str, local: str, remote: str, policy: Policy) -> str:
    if not policy.moves or local == base:
        return remote
    return local if remote == base or policy.conflicts == "prefer-local" else remote


def inherited_tags(base: View | None, local: View | None, remote: View, policy: Policy) -> Tags:
    """For a message that gets the file of a vanished one, whose base and local views these are."""
    tags = plan(base, local, remote, Policy(policy.keeps_absent)).tags
    # The mark was meant for the old message, and would now send the new one to the trash.
    return tags - ({DELETED} - remote.tags) if policy.sends else tags


def is_upload_due(local: View, copies: Collection[str], *, tried: bool) -> bool:
    """Of a new message. `copies` are the places in which the service has the same one."""
    if tried:  # any copy may be what that made
        return not copies
    return local.place not in copies and DELETED not in local.tags


def undoing(step: Step, remote: View, private: Tags, *, wholly: bool) -> Step:
    """Instead of a step that the person has said no to: no move, and no mark for deletion.

    Undone `wholly`, the tags that would have been sent go back too.
    """
    tags = step.tags - {DELETED}
    return Step(Action.ARRANGE, remote.tags | tags & private if wholly else tags, remote.place)


def verdict(rule: ConflictRule, answer: Keep | None) -> Keep | None:
    """Which version stays, of two that do not merge. None: the person is asked."""
    by_rule: dict[str, Keep] = {"prefer-remote": "remote", "prefer-local": "local"}
    return answer or by_rule.get(rule)
