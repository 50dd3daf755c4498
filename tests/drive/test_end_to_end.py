"""The whole engine against the simulator."""

import pytest

from desktopsync.config.file import put
from desktopsync.core.tasks import State
from desktopsync.demo.google import Wire, api_error, drive_samples
from tests.drive.backend import files_in
from tests.drive.parts import content_of, engine
from tests.google.parts import ADDRESS
from tests.support import finished


@pytest.fixture
def client(google, profile):
    google.clock.speed = 10
    with engine(google, profile) as client:
        yield client


@pytest.fixture
def folder(profile):
    return profile.data_dir / "copy"


@pytest.fixture
def sync(client, folder):
    """Gives what Drive/ then holds."""

    def sync(state=State.COMPLETED):
        tasks = [finished(client, [task]) for task in client.sync()]
        assert [task.state for task in tasks if task.service == "drive"] == [state], tasks
        return files_in(folder / "Drive")

    return sync


@pytest.fixture
def choose(profile):
    def choose(**options):
        put(profile.config_file, ("accounts", "work", "drive"), options)

    return choose


def test_moves_and_renames_download_nothing(store, sync):
    one, two = store.add_folder("One"), store.add_folder("Two")
    file = store.add_file("a", b"a", one)
    store.add_document("Notes", b"n", "drawing", parent=one)
    sync()
    store.downloads.clear()
    store.move(one, two), store.rename(two, "Three"), store.rename(file, "b")
    assert sync() == {"My Drive/Three/One/b": b"a", "My Drive/Three/One/Notes.svg": b"n"}
    assert not store.downloads


@pytest.mark.parametrize("descendants", [False, True])
def test_a_folder_leaves_and_returns_with_all_that_it_holds(store, sync, descendants):
    store.reports_descendants = descendants
    top = store.add_folder("Top")
    store.add_file("a", b"a", store.add_folder("Inner", top))
    before = sync()
    store.trash(top)
    assert sync() == {}
    store.restore(top)
    assert sync() == before == {"My Drive/Top/Inner/a": b"a"}


def test_a_listing_that_is_limited_or_incomplete_removes_nothing(google, store, sync, folder):
    for number in range(6):
        store.add_file(f"{number}", b"%d" % number)
    before = sync()
    google.clock.speed = 100
    google.drive.expire_tokens()
    google.drive.incomplete_search = True
    google.inject(api_error(403, "userRateLimitExceeded", "User rate limit"), "files.list")
    assert sync(State.FAILED) == before
    assert (len(before), files_in(folder / "Removed")) == (6, {})


def test_awkward_names_are_all_kept_and_stay_as_they_are(google, store, sync):
    names = "Video", "Video", "video", "..", ".", "a/b", "", "বাংলা" * 40 + ".pdf"
    for number, name in enumerate(names):
        store.add_file(name, b"%d" % number)
    first = sync()
    assert sorted(first.values()) == [b"%d" % number for number in range(8)]
    assert first["My Drive/Video"] == b"0"
    assert len({path.casefold() for path in first if path.count("/") == 1}) == 8
    assert [data for path, data in first.items() if path.endswith(".pdf")] == [b"7"]
    google.drive.expire_tokens()
    assert sync() == first


def test_a_deck_past_10_mb_is_copied_or_listed_as_a_problem(google, store, client, sync):
    deck = store.add_document("Deck", 11_000_000, "presentation")
    assert sync()["My Drive/Deck.pptx"][4:] == content_of(store, deck)
    google.drive.links_ask_to_sign_in = True
    store.add_document("Second", 11_000_000, "presentation"), store.add_file("a")
    assert sync().keys() == {"My Drive/Deck.pptx", "My Drive/a"}
    (problem,) = client.problems()
    assert "10 MB" in str(problem)


def test_a_shortcut_to_its_own_folder_is_one_small_file(store, sync):
    folder = store.add_folder("Loop")
    store.add_shortcut("Loop", folder, folder)
    assert list(sync()) == ["My Drive/Loop/Loop.url"]


def test_a_broken_download_is_resumed(google, store, sync):
    id, statuses = store.add_file("Film", 6_000_000), []
    google.inject(Wire.CUT, "files.get_media")
    google.observer = lambda _, request, reply: statuses.append(reply.status)
    assert sync() == {"My Drive/Film": content_of(store, id)}
    assert statuses.count(206) == 1


def test_a_file_that_changes_after_it_was_listed_ends_up_current(google, store, sync):
    def change_it(name, *_):
        if name == "changes.list":
            google.observer = None
            store.write(id, b"second")

    id, google.observer = store.add_file("a", b"first"), change_it
    google.clock.speed = 100
    sync()
    assert sync() == {"My Drive/a": b"second"}
    store.write(id, b"first")
    assert sync() == {"My Drive/a": b"first"}


def test_what_others_own_is_copied_where_it_is_wanted(store, sync, choose):
    store.add_file("Theirs in mine", b"1", owned=False)
    store.add_file("Orphan", b"2", "unseen")
    theirs = store.add_folder("Project", None, owned=False, shared_with_me=True)
    store.add_file("Plan", b"3", theirs, owned=False)
    store.add_file("Agenda", b"4", store.add_shared_drive("Team"))
    store.add_file("Offer", b"5", store.add_shared_drive("Far", member=False), shared_with_me=True)
    mine = {"My Drive/Theirs in mine": b"1", "My Drive/Orphan": b"2"}
    assert sync() == mine
    choose(shared_with_me=True, shared_drives=True)
    assert sync() == mine | {
        "Shared with me/Project/Plan": b"3",
        "Shared drives/Team/Agenda": b"4",
        "Shared with me/Offer": b"5",
    }


def test_a_shared_folder_that_joins_my_drive_comes_with_its_files(store, sync):
    theirs = store.add_folder("Project", None, owned=False, shared_with_me=True)
    store.add_file("Plan", b"3", store.add_folder("Inner", theirs, owned=False), owned=False)
    assert sync() == {}
    store.move(theirs, store.add_folder("Work"))
    assert sync() == {"My Drive/Work/Project/Inner/Plan": b"3"}


def test_a_skipped_folder_is_not_downloaded(google, store, sync, choose):
    drive_samples.fill(google, ADDRESS)
    choose(skip=["My Drive/Sample office"])
    assert (len(sync()), store.downloads.total()) == (13, 13)
