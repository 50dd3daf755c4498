"""What the jobs of an archive get in place of a service."""

from typing import NoReturn

from desktopsync.core.errors import ServiceOff
from desktopsync.core.messages import msg
from desktopsync.core.source import Source


class NoServer(Source):
    """It refuses to list, since an empty listing would mean that everything was deleted."""

    has_server = False

    def __init__(self, name: str) -> None:
        self._name = name

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise ServiceOff(msg("{name} is an archive, which has no server.", name=self._name))

    collections = changes = fetch = _refuse

    def close(self) -> None:
        pass
