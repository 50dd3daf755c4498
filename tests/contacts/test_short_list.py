"""A list of contacts that looks whole, and is not."""
# ruff: noqa: F811

from desktopsync.demo.google import Reply
from desktopsync.ipc.client import Client
from tests.contacts.backend import Backend
from tests.contacts.test_contacts_end_to_end import account  # noqa: F401
from tests.google.parts import ADDRESS
from tests.support import finished


def test_a_list_short_of_its_own_count_removes_nobody(google, profile, account):
    (folder, sync), backend, client = account, Backend(google, ADDRESS), Client(profile)
    first, _ = backend.add(), backend.add()
    sync()
    google.inject(Reply.json({"nextSyncToken": "end", "totalItems": 2}), "people.connections.list")
    for task in client.sync(full=True):
        finished(client, [task])
    backend.assert_exact(folder)
    assert ["listed 0 of 2" in problem.cause for problem in client.problems()] == [True]
    backend.delete(first)
    sync()
    backend.assert_exact(folder)
    assert client.problems() == []
