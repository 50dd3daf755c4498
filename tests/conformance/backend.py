"""What the conformance suite needs from a service's test server.

It runs for every registered service, and finds `Backend` in `backends/<service>.py`.
"""

from abc import ABC, abstractmethod
from importlib import import_module
from pathlib import Path

import pytest

from desktopsync.core import registry
from tests.rig import DAV_SERVERS
from tests.support import FastClock

FIRST, SECOND, TRASH = "first", "second", "trash"
"""Places on the server: where `store` puts items, another folder or calendar, and the trash."""

GENERATED = {"SUMMARY.md", "yuque-pages.json"}
"""Files in a book that are no items, and change with them."""

_SERVERS = dict.fromkeys(("imap", "pop3"), ("dovecot", "cyrus", "courier"))
_SERVERS |= dict.fromkeys(("caldav", "carddav"), DAV_SERVERS)
"""The fixtures of the servers, for the services that are tried on several."""


class Backend(ABC):
    """One user on a running server. Items are known by any key that the backend likes."""

    def __init__(self, request, stack):
        """`request` gives pytest's fixtures, and `stack` stops what is started."""
        self.clock = FastClock()
        """The engine's."""

    @abstractmethod
    def add_account(self, client, name, **options):
        """Returns its status. The options are `two_way` and `send_deletions`.

        Settings go to `client.begin_add`, and a secret to `client.finish_sign_in`.
        """

    @abstractmethod
    def add(self):
        """Makes an item unlike any other, and returns its key."""

    @abstractmethod
    def change(self, key): ...

    @abstractmethod
    def delete(self, key): ...

    @abstractmethod
    def expire(self):
        """Makes every cursor useless."""

    @abstractmethod
    def cut(self, after):
        """Drops a connection once, at the start of the next sync or, with 2, somewhat later."""

    @abstractmethod
    def assert_exact(self, account_folder):
        """The copy has what `add`, `change` and `delete` have left, and nothing else."""


class TwoWayBackend(Backend):
    """An item has a text of one line: a message's or a file's body, a summary or a note."""

    second_directory: str
    """That of SECOND, from the account's folder."""
    moves = True
    """False if the service has no second place. A file that is moved must then be put back."""

    @abstractmethod
    def store(self, text):
        """Makes an item in FIRST, and returns its key. SECOND exists by then."""

    @abstractmethod
    def rewrite(self, key, text):
        """Edits it as another program would. A message is marked as read instead."""

    @abstractmethod
    def texts(self, place):
        """Those of the items that are there now, in any order."""

    def flags(self, key):
        """For mail: a message's flags, as the letters of a Maildir in order."""
        raise NotImplementedError


def for_services(wanted=lambda spec: True):
    """Marks a test to run for each of those services, on each of its servers."""
    cases = [
        pytest.param(name, server, id="-".join(filter(None, [name, server])))
        for name, spec in registry.services().items()
        if wanted(spec)
        for server in _SERVERS.get(name, [None])
    ]
    return pytest.mark.parametrize(("service", "server_name"), cases)


def backend_of(service):
    base = TwoWayBackend if registry.service(service).two_way else Backend
    path = Path(__file__).with_name("backends") / f"{service}.py"
    module = import_module(f"tests.conformance.backends.{service}") if path.exists() else None
    found = getattr(module, "Backend", object)
    if not issubclass(found, base):
        pytest.fail(
            f"The service {service} has no test backend. Add tests/conformance/backends/"
            f"{service}.py, with a class Backend that extends {base.__name__} of "
            "tests/conformance/backend.py.",
            pytrace=False,
        )
    return found
