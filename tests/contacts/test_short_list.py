"""A list of contacts that looks whole, and is not."""
# ruff: noqa: F811

from desktopsync.demo.google import Reply
from desktopsync.ipc.client import Client
from tests.contacts.test_contacts_end_to_end import account, cards  # noqa: F401
from tests.support import finished


def test_a_list_short_of_its_own_count_removes_nobody(google, book, profile, account):
    folder, sync = account
    client = Client(profile)
    first, _ = map(book.add, ("Sample 1", "Sample 2"))
    sync()
    google.inject(Reply.json({"nextSyncToken": "end", "totalItems": 2}), "people.connections.list")
    for task in client.sync(full=True):
        finished(client, [task])
    assert sorted(cards(folder / "Contacts")) == ["Sample 1.vcf", "Sample 2.vcf"]
    assert ["listed 0 of 2" in problem.cause for problem in client.problems()] == [True]
    book.delete(first)
    sync()
    assert list(cards(folder / "Contacts")) == ["Sample 2.vcf"]
    assert client.problems() == []
