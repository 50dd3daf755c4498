"""How commands reach the engine."""

from collections.abc import Callable
from typing import NoReturn, TypeVar

from desktopsync.core.errors import BadInput, EngineGone
from desktopsync.core.messages import msg
from desktopsync.ipc.client import Client

T = TypeVar("T")

_RECONNECTIONS = 10


def ask(action: Callable[[Client], T]) -> T:
    """Run `action` on the running engine, or on one that lasts as long as it does.

    It starts over if the engine goes away, as the inline engine of another command soon does.
    """
    from desktopsync.daemon.host import connect

    reconnections = 0
    while True:
        try:
            with connect(templates=True) as client:
                return action(client)
        except EngineGone:
            if (reconnections := reconnections + 1) > _RECONNECTIONS:
                raise


def nothing_to_do(client: Client) -> NoReturn:
    """Says why a request for every account gave no task."""
    for fault in client.overview().domain_faults.values():
        raise fault.as_error()
    if client.accounts():
        raise BadInput(
            msg("Every account is disabled."), remedy=msg("Run: desktopsync enable NAME")
        )
    raise BadInput(msg("There are no accounts yet."), remedy=msg("Run: desktopsync add --help"))
