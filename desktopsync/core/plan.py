"""The planner: what to do about one item, from its three views. Nothing else decides."""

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
    moves: bool = False
    """The place that the file was moved to can be sent. If not, it goes back."""
    deletes: bool = False
    private: Tags = frozenset()
    """Tags that are never sent."""
    conflicts: ConflictRule = "prefer-remote"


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


@lru_cache(1024)  # thousands of messages have the same views
def plan(base: View | None, local: View | None, remote: View | None, policy: Policy) -> Step:
    if local is None:
        if remote is None:
            return Step(Action.FORGET)
        # A deletion gives way to an edit or a move that the person has not seen.
        if policy.deletes and base and (base.version, base.place) == (remote.version, remote.place):
            return Step(Action.NOTHING, sends=(Send.DISCARD,))
        return Step(Action.DOWNLOAD, remote.tags, remote.place)
    edited = policy.sends and base is not None and local.version != base.version
    if remote is None:
        if base is None:  # the service was never seen to have it, so it cannot have deleted it
            return Step(Action.NOTHING, sends=(Send.CREATE,) if policy.sends else ())
        if policy.keeps_absent:
            return Step(Action.KEEP)
        return Step(Action.RECONCILE if edited else Action.RETIRE)
    place = _place(base, local, remote, policy)
    if remote.version != (base or local).version:
        return Step(Action.RECONCILE if edited else Action.REPLACE, remote.tags, place)
    if base is None:
        # POP3 has no flags, so those on the file are all there are.
        tags = remote.tags | local.tags if policy.keeps_absent else remote.tags
        return Step(Action.ARRANGE, tags, place)
    tags = merge_set(base.tags, local.tags, remote.tags)
    if policy.sends and remote.place != base.place:  # or it would be trashed again once restored
        tags -= {DELETED} - remote.tags
    action = Action.NOTHING if remote == base and place == local.place else Action.ARRANGE
    if not policy.sends:
        return Step(action, tags, place)
    due = {
        Send.UPDATE: edited,
        Send.RETAG: bool((tags ^ remote.tags) - policy.private - {DELETED}),
        Send.RELOCATE: place != remote.place,
        # Another program would expunge a message with this flag for good.
        Send.DISCARD: policy.deletes and DELETED in tags - remote.tags,
    }
    return Step(action, tags, place, tuple(send for send, is_due in due.items() if is_due))


def verdict(rule: ConflictRule, answer: Keep | None) -> Keep | None:
    """Which version stays, of two that do not merge. None: the person is asked."""
    by_rule: dict[str, Keep] = {"prefer-remote": "remote", "prefer-local": "local"}
    return answer or by_rule.get(rule)


def _place(base: View | None, local: View, remote: View, policy: Policy) -> str:
    if not (policy.moves and base and local.place != base.place):
        return remote.place
    wins = remote.place == base.place or policy.conflicts == "prefer-local"
    return local.place if wins else remote.place
