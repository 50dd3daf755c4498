"""What only Drive, Calendar or Contacts has to get back."""

import pytest

from desktopsync.demo.google.calendar_store import at
from desktopsync.demo.google.drive_store import GOOGLE, ROOT
from desktopsync.demo.server import Wire
from tests.contacts.parts import JPEG
from tests.drive.test_two_way import in_drive
from tests.restore.accounts import Calendar, Contacts, Drive, Scene
from tests.restore.parts import NEW, named


@pytest.mark.parametrize("loss", ["trash", "delete"])
def test_a_drive_folder_comes_back_and_from_the_trash_as_it_was(computer, google, loss):
    scene = Scene.at_google(computer, google, Drive(google))
    store, (_, work, plans) = scene.server.store, scene.server.folders
    ids = [
        store.add_file("a/b.txt", b"text", plans),
        store.add_document("Report", b"report", parent=work),
        store.add_document("Survey", kind="form", parent=work),
    ]
    store.add_folder("Empty", work)
    scene.sync()
    before = in_drive(store)
    getattr(store, loss)(work)
    scene.sync()
    changes = scene.changes()
    google.inject(Wire.LOST, "files.update")
    counts = scene.undo(changes)

    (work,) = (item for item in store.children[ROOT].values() if not item.trashed)
    kinds = {item.name: item.mime_type for item in store.descendants(work.id)}
    assert "Empty" in kinds
    if loss == "trash":
        assert (counts["new"], in_drive(store)) == (3, before)
        assert not any(map(store.is_trashed, ids))
        assert kinds["Report"] == f"{GOOGLE}document"
    else:
        assert (counts["new"], counts["refused"]) == (2, 1)
        assert in_drive(store).keys() == {"Work/Plans/a/b.txt", "Work/Report.docx"}
    after = in_drive(store)
    assert "new" not in scene.undo(changes)
    assert in_drive(store) == after


def test_a_google_document_gets_its_name_back_and_is_never_written_over(computer, google):
    scene = Scene.at_google(computer, google, Drive(google))
    store = scene.server.store
    document, file = store.add_document("Report", b"first"), store.add_file("Notes", b"first")
    then = scene.sync()
    for id in document, file:
        store.write(id, b"locked")
    store.rename(document, "Locked")
    scene.sync()
    report = scene.restore(as_of=then)
    assert "version history" in named(report, "refused")["Drive/My Drive/Report.docx"]
    assert in_drive(store) == {"Report": b"locked", "Notes": b"first"}


def test_drive_folders_and_files_that_swapped_names_or_moved_go_back(computer, google):
    scene = Scene.at_google(computer, google, Drive(google))
    store, (_, work, plans) = scene.server.store, scene.server.folders
    one, other = store.add_file("One", b"1", plans), store.add_file("Other", b"2", plans)
    store.add_file("Stays", b"3", plans)
    then, before = scene.sync(), in_drive(store)
    store.rename(one, "Other")
    store.rename(other, "One")
    store.move(plans, ROOT)
    store.move(work, plans)
    store.rename(work, "Locked")
    scene.sync()
    items = set(store.items)
    for _ in range(2):
        assert "refused" not in scene.restore(as_of=then).counts
        assert (in_drive(store), set(store.items)) == (before, items)


def series_in(calendar):
    """Its title and rules, and what is special about its dates."""
    (main,) = (e for e in calendar.events.values() if "recurrence" in e)
    dates = {
        e["originalStartTime"]["dateTime"][:10]: e["status"] != "cancelled" and e["summary"]
        for e in calendar.exceptions(main["id"])
        if e.get("summary") != main["summary"] or e["status"] == "cancelled"
    }
    off = [line[-16:].partition("T")[0][-8:] for line in main["recurrence"][1:]]
    dates |= {f"{day[:4]}-{day[4:6]}-{day[6:]}": False for day in off}
    return main["summary"], main["recurrence"][0], dates, [a["email"] for a in main["attendees"]]


def add_series(calendar):
    id = calendar.add(
        "Weekly",
        at("2027-03-01T10:00"),
        at("2027-03-01T11:00"),
        recurrence=["RRULE:FREQ=WEEKLY"],
        attendees=[{"email": "guest@example.com", "responseStatus": "accepted"}],
    )
    times = {"start": at("2027-03-08T12:00"), "end": at("2027-03-08T13:00")}
    calendar.change_date(id, at("2027-03-08T10:00"), summary="Later", **times)
    calendar.cancel_date(id, at("2027-03-15T10:00"))
    return id


def test_a_deleted_calendar_is_made_once_with_its_series_and_invites_nobody(computer, google):
    scene = Scene.at_google(computer, google, Calendar(google))
    calendars, (_, work, plans) = google.calendar.calendars(NEW), scene.server.folders
    add_series(work)
    scene.sync()
    del calendars[work.id], calendars[plans.id]
    scene.sync()
    changes = scene.changes()
    preview = scene.undo(changes, dry_run=True)
    assert len(calendars) == 1
    google.inject(Wire.LOST, "calendars.insert")
    google.inject(Wire.LOST, "events.import")
    assert scene.undo(changes)["new"] == preview["new"] == 1
    assert scene.undo(changes) == {"already there": 1}
    made = {calendar.name: calendar for calendar in calendars.values()}
    assert (len(calendars), made.keys()) == (3, {NEW, "Work", "Plans"})
    assert series_in(made["Work"]) == series_in(work)
    assert google.calendar.mails == []


def test_a_renamed_calendar_gets_its_events_back_and_is_not_made_again(computer, google):
    scene = Scene.at_google(computer, google, Calendar(google))
    id = scene.server.add(1, "Meeting", "text")
    then = scene.sync()
    scene.server.delete(id)
    scene.server.folders[1].name = "Other"
    scene.sync()
    assert "Other" in named(scene.restore(as_of=then), "left out")["Calendar/Work"]
    assert scene.server.picture() == [("Other", "Meeting", "text")]
    assert len(google.calendar.calendars(NEW)) == 3


def test_a_series_gets_its_dates_back_in_place(computer, google):
    scene = Scene.at_google(computer, google, Calendar(google))
    id = add_series(calendar := scene.server.folders[0])
    then, before = scene.sync(), series_in(calendar)
    calendar.cancel_date(id, at("2027-03-08T10:00"))
    times = {"start": at("2027-03-22T10:00"), "end": at("2027-03-22T11:00")}
    calendar.change_date(id, times["start"], summary="Spoilt", **times)
    calendar.change(id, attendees=[{"email": "other@example.com"}])
    scene.sync()
    assert scene.restore(as_of=then).counts["older versions put back"] == 1
    assert series_in(calendar) == before
    assert "older versions put back" not in scene.restore(as_of=then).counts
    assert google.calendar.mails == []


def test_contacts_get_their_labels_and_photos_back(computer, google):
    def picture():
        return sorted(
            (
                person.fields["names"][0]["givenName"],
                "Family" in map(book.groups.get, person.groups),
                book.photos.get(person.photo),
                "phoneNumbers" in person.fields,
            )
            for person in map(book.people.get, scene.server.ids())
        )

    scene = Scene.at_google(computer, google, Contacts(google))
    book = scene.server.book
    family = book.create_group("Family")
    deleted, stripped, _ = (book.add(name, groups=[family], photo=JPEG) for name in "ABC")
    spoilt = book.add("D")
    then, before = scene.sync(), picture()
    book.delete(deleted)
    book.update(stripped, photo=b"")
    book.update(
        spoilt, groups=[book.create_group("Other")], photo=JPEG, phoneNumbers=[{"value": "1"}]
    )
    book.delete_group(family)
    scene.sync()
    scene.restore(as_of=then)
    assert picture() == before
    scene.sync()
    assert scene.restore(as_of=then).counts.keys() <= {"already there", "left out"}
    assert picture() == before
