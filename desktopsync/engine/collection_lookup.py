"""Finds the services of an account that have a named collection, so that no other gets a task."""

from contextlib import closing

from desktopsync.core.choosing import with_unique_names
from desktopsync.core.errors import ServiceOff, SyncError
from desktopsync.core.model import Collection
from desktopsync.engine.account import AccountSetup
from desktopsync.sync import pins
from desktopsync.sync.remote_scan import called, no_such_collection


def services_having(setup: AccountSetup, name: str) -> list[str]:
    """Asks each service. Raises NoSuchCollection if they all answer, and none has it."""
    having, unasked, names = [], [], list[str]()
    for service in setup.config.services:
        try:
            chosen = _chosen(setup, service)
        except ServiceOff:
            continue
        except SyncError:  # its task will wait, or say what is wrong
            unasked.append(service)
            continue
        names += (collection.name for collection in chosen)
        if called(name, dict(enumerate(chosen))):
            having.append(service)
    if not (having or unasked):
        raise no_such_collection(name, names)
    return having or unasked


def _chosen(setup: AccountSetup, service: str) -> list[Collection]:
    with closing(setup.connect(service)) as source:
        found = with_unique_names(source.collections())
        if not found and (gaps := source.gaps):
            raise gaps[0].error
    choice = pins.resolved(setup.config.choice(service), found, setup.folder, service)
    return [each for each in found if each.name and choice.reaches(each.name)]
