"""What the probes of Google's services share."""

from collections.abc import Callable

from desktopsync.connectors.google.api import Denied
from desktopsync.core.probing import expect


def expect_refusal(status: int, write: Callable[[], object]) -> None:
    try:
        write()
    except Denied as error:
        if error.status != status:
            raise
    else:
        expect(False)
