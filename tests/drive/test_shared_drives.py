"""Shared drives that have one name, or are left out of the list."""
# ruff: noqa: F811

import pytest

from desktopsync.demo.google import Reply
from tests.drive.test_end_to_end import choose, client, folder, sync  # noqa: F401


@pytest.mark.parametrize("answer", [403, 404, Reply.json({"drives": []})])
def test_a_refused_or_short_list_of_drives_stops_nothing(
    google, store, client, sync, choose, answer
):
    store.add_file("plan.txt", b"plan", store.add_shared_drive("Team"))
    choose(shared_drives=True)
    sync()
    store.add_file("new.txt", b"new")
    google.inject(answer, "drives.list", times=None)
    assert sorted(sync()) == ["My Drive/new.txt", "Shared drives/Team/plan.txt"]
    assert len(client.problems()) == isinstance(answer, int)


def test_a_folder_in_one_of_two_namesakes_can_be_chosen(store, client, sync):
    first, second = (store.add_shared_drive("Team") for _ in range(2))
    for drive in first, second:
        store.add_file(f"{drive}.txt", b"text", store.add_folder("Plans", drive))
    only = [f"Shared drives/Team (id {first})/Plans"]
    found = client.choose_folders("work", "drive", only=only, shared_drives=True)
    assert [each.name for each in found if each.selected] == only
    assert list(sync()) == [f"Shared drives/Team/Plans/{first}.txt"]
