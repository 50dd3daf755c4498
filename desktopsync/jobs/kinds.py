"""The class of each kind of job. It is loaded only when it is asked for."""

from desktopsync.core.registry import Content, content_of
from desktopsync.core.status import Errand
from desktopsync.jobs.base import Job
from desktopsync.jobs.verify import Verify


def job_for(run: str, service: str, errand: Errand) -> Job:
    if errand.kind == "restore":
        from desktopsync.jobs.restoring.job import Restore

        return Restore(run, service, errand)
    if errand.kind == "import" and content_of(service) is Content.PAGES:
        from desktopsync.jobs.import_pages import ImportPages

        return ImportPages(run, service, errand)
    if errand.kind == "import" and content_of(service) is not Content.MAIL:
        from desktopsync.jobs.import_files import ImportFiles

        return ImportFiles(run, service, errand)
    if errand.kind == "import":
        from desktopsync.jobs.import_mail import ImportMail

        return ImportMail(run, service, errand)
    if errand.kind == "purge":
        from desktopsync.jobs.purge import Purge

        return Purge(run, service, errand)
    return Verify(run, service, errand)
