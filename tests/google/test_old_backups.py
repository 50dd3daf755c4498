"""An older backup of each Google service's folder is put back, through the real engine."""

import pytest

from tests.calendar_.parts import HOUR
from tests.engine.backups import back_up, put_back
from tests.google.parts import ADDRESS, mail
from tests.google.test_two_way import start  # noqa: F401
from tests.support import finished


def contents(top):
    found = (path for path in top.rglob("*") if path.is_file())
    return sorted((p.parent.parent.name, p.name.partition(":")[2:], p.read_bytes()) for p in found)


def assert_no_restores_the_present(copy, top, backup, way, on_the_service):
    present, before = contents(top), on_the_service()
    put_back(way, backup, top)
    copy.sync()
    (asked,) = copy.engine.conflicts()
    assert "older backup" in asked.message
    finished(copy.engine, [copy.engine.resolve(asked.id, "remote")])
    copy.sync()
    assert on_the_service() == before
    assert (copy.engine.conflicts(), copy.engine.problems()) == ([], [])
    assert contents(top) == present


@pytest.mark.parametrize("way", ["cp -r", "rsync over"])
def test_gmail_keeps_its_folders_flags_and_labels(box, start, tmp_path, way):  # noqa: F811
    ids = [box.deliver(mail(n), arrived_at=1_500_000_000 + n) for n in range(6)]
    box.relabel(ids[2], remove=["UNREAD"])
    copy = start(services=["gmail"], send_deletions=True)
    backup = back_up(copy.mail, tmp_path / "backup")
    box.relabel(ids[0], remove=["INBOX"])
    box.relabel(ids[1], add=[box.create_label("Later")])
    box.relabel(ids[2], add=["STARRED"])
    box.delete(ids[3])
    box.deliver(mail(9), arrived_at=1_500_000_009)
    copy.sync()
    assert_no_restores_the_present(copy, copy.mail, backup, way, lambda: box.history_id)


def test_an_event_stays_as_it_is_now(google, start, tmp_path):  # noqa: F811
    calendar = google.calendar.calendars(ADDRESS)[ADDRESS]
    for title in "Team", "Lunch":
        calendar.add(title, *HOUR, id=title.lower(), location="Hall")
    copy = start(services=["calendar"])
    backup = back_up(top := copy.top / "Calendar", tmp_path / "backup")
    (team,) = top.rglob("*Team.ics")
    team.write_bytes(team.read_bytes().replace(b"Hall", b"Roof"))
    calendar.change("lunch", summary="Dinner")
    copy.sync()
    assert calendar.events["team"]["location"] == "Roof"
    assert_no_restores_the_present(copy, top, backup, "cp -r over", lambda: repr(calendar.events))


def test_a_contact_stays_as_it_is_now(google, start, tmp_path):  # noqa: F811
    google.people.limits.units_per_minute = 10_000
    book = google.people.books[ADDRESS]
    id, gone = book.add("Sample Billing"), book.add("Sample Sales")
    copy = start(services=["contacts"])
    backup = back_up(top := copy.top / "Contacts", tmp_path / "backup")
    book.update(id, phoneNumbers=[{"value": "555 0100"}])
    book.delete(gone)
    copy.sync()
    assert_no_restores_the_present(copy, top, backup, "cp -r", lambda: repr(book.people))
