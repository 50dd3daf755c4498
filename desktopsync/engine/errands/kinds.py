"""Which work does each errand. It is loaded only when it is asked for."""

from desktopsync.core.status import Errand
from desktopsync.engine.errands.base import Work
from desktopsync.engine.errands.verify import Verify


def work_for(run: str, service: str, errand: Errand) -> Work:
    if errand.kind == "restore":
        from desktopsync.engine.errands.restoring.work import Restore

        return Restore(run, service, errand)
    if (errand.kind, service) == ("import", "yuque"):
        from desktopsync.engine.errands.lakebook import ImportBook

        return ImportBook(run, service, errand)
    if errand.kind == "import":
        from desktopsync.engine.errands.importing import Import

        return Import(run, service, errand)
    return Verify(run, service, errand)
