"""Which work does each errand. It is loaded only when it is asked for."""

from desktopsync.core.status import Errand
from desktopsync.engine.errands.base import Work
from desktopsync.engine.errands.verify import Verify


def work_for(run: str, service: str, errand: Errand) -> Work:
    return Verify(run, service, errand)
