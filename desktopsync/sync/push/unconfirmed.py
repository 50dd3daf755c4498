"""New items that were sent and have not been seen on the service.

A request may outlive its connection and its process, in a buffer on the way or in a busy server.
So such an item is only looked for at first, and sent again when a look after a wait finds nothing.
"""

from typing import TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.change import Change, Create, Pushed, Receipt, Unconfirmed
from desktopsync.core.errors import ItemRejected, Throttled, Unreachable
from desktopsync.core.messages import msg
from desktopsync.core.model import Failed
from desktopsync.sync.layouts.workspace import Workspace

C = TypeVar("C", bound=Change)

_FACT = "unconfirmed"
_BUFFERED_BYTES = 4_000_000  # about the most that can still be on its way
_FORGOTTEN_AFTER_S = 86_400
_LOOKS = 12


class _Try(Struct, array_like=True):
    sent_at: float
    wait_s: float
    until: float = 0
    """Set by the first look, since a line that is down may hold the request back."""
    lost: bool = False
    """The service has once said that it took the item, and then did not have it."""


class UnconfirmedUploads:
    """For one slice. Two-way sync and restore share the record."""

    def __init__(self, workspace: Workspace) -> None:
        self._facts = workspace.store.facts
        self._context = workspace.context
        oldest = workspace.context.clock.now() - _FORGOTTEN_AFTER_S
        saved: dict[str, _Try] = self._facts.get(_FACT, dict[str, _Try]) or {}
        self._tries = {id: each for id, each in saved.items() if each.sent_at > oldest}

    def begin(self, changes: list[C]) -> list[C]:
        """Before they are pushed. Returns them as the connector is to get them."""
        if not (creates := [change for change in changes if isinstance(change, Create)]):
            return changes
        now = self._context.clock.now()
        size = sum(c.body.size for c in creates if c.body)
        wait_s = self._context.settings.retry.upload_wait_s * (1 + min(1, size / _BUFFERED_BYTES))
        marked = []
        for create in creates:
            earlier = self._tries.get(create.id)
            # An end that is too far off means that the clock was set back.
            waits = earlier and (not earlier.until or 0 < earlier.until - now <= 2 * earlier.wait_s)
            if not waits:
                self._tries[create.id] = _Try(now, wait_s, lost=bool(earlier and earlier.lost))
            again = create.again or bool(earlier)
            marked.append(replace(create, again=again, under_way=bool(waits)))
        self.save()
        return cast("list[C]", marked)

    def judge(self, change: Change, receipt: Receipt) -> Receipt:
        """Take a connector's receipt. A service that loses an item twice has refused it."""
        if not (isinstance(change, Create) and (attempt := self._tries.get(change.id))):
            return receipt
        error = receipt.error if isinstance(receipt, Failed) else None
        if isinstance(error, Unconfirmed):
            attempt.until = attempt.until or self._context.clock.now() + attempt.wait_s
            if not change.under_way:
                if attempt.lost:
                    remedy = msg("The file stays in place, and is tried again later.")
                    return Failed(change.id, ItemRejected(error.message, remedy=remedy))
                attempt.lost = True
        elif isinstance(receipt, Pushed) or (
            isinstance(error, ItemRejected) and not change.under_way
        ):
            del self._tries[change.id]
        return receipt

    def interrupted(self, changes: list[C], error: BaseException) -> None:
        """From a thread whose push has raised. What never left, or was refused, need not wait."""
        if isinstance(error, Unreachable) or (isinstance(error, Throttled) and len(changes) == 1):
            for change in changes:
                if isinstance(change, Create) and not change.under_way:
                    self._tries.pop(change.id, None)

    def next_look(self, id: str) -> float:
        attempt = self._tries[id]
        return min(attempt.until, self._context.clock.now() + attempt.wait_s / _LOOKS)

    def save(self) -> None:
        self._facts.put(_FACT, self._tries.copy() or None)
