"""What follows the sending: the copy takes its uploads back, and corrections are checked."""

from contextlib import suppress

from desktopsync.core.change import Relocate
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.jobs.restoring.restorer import REFUSED, Restorer
from desktopsync.state.restore_plan import RestoreItem, Stage, partner_of
from desktopsync.state.rows import Item

STALE = b"stale"
"""In place of a digest: the service had another version, as it does after a reply that was lost.
The item is compared anew once a sync has fetched that."""
_BATCH = 1000


def take_back_uploads(restorer: Restorer) -> bool:
    """False if it has yielded."""
    plan = restorer.restore.plan
    context = restorer.restore.copy.context
    while batch := plan.uploaded(_BATCH):
        context.check_halt()
        restorer.take_back([uploaded for _, uploaded in batch])
        plan.forget_uploads(key for key, _ in batch)
        if context.should_yield():
            return False
    return True


def check_corrections(restorer: Restorer) -> bool:
    """After a sync. False if it has yielded."""
    plan = restorer.restore.plan
    copy = restorer.restore.copy
    while restorer.checked_by_sync and (
        items := copy.store.items_after(plan.position()[1], _BATCH)
    ):
        copy.context.check_halt()
        with plan.transaction():
            for held in items:
                if held.name and held.version is not None:
                    for item in plan.unchecked(held.digest):
                        _check(restorer, item, held)
            plan.advance(Stage.CHECKING, (items[-1].collection, items[-1].id))
        if copy.context.should_yield():
            return False
    with plan.transaction():
        for item in plan.unchecked(STALE):
            assert item.partner
            plan.correct_again(item, partner_of(*item.partner))
        plan.end_check(REFUSED, msg("The server accepted the change, but does not show it."))
        plan.advance(Stage.SENDING)
    return True


def _check(restorer: Restorer, item: RestoreItem, held: Item) -> None:
    """It gets a second round, as a move may cost a message its labels."""
    plan = restorer.restore.plan
    with suppress(ItemRejected):
        if not (needed := restorer.corrections(item.wanted, held)):
            plan.set_verdict(item, "")
        elif not item.retried and (
            item.partner == (held.collection, held.id)
            or not any(isinstance(each.change, Relocate) for each in needed)
        ):
            plan.correct_again(item, partner_of(held.collection, held.id))
