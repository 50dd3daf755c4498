"""The other side of each simulated service: what its owner can do, and what it then holds.

An item is a (folder, title, text). Folders are numbered, and 0 is the first or only one.
"""

from desktopsync.demo.google.calendar_store import at
from desktopsync.demo.google.calendar_writes import move_event
from desktopsync.demo.google.drive_store import ROOT
from tests.drive.test_two_way import in_drive
from tests.restore.parts import NEW
from tests.yuque.backend import LOGIN


class Scene:
    """One of them, and a computer that keeps its copy as the account `own`."""

    def __init__(self, server, computer, clock):
        self.server, self.computer, self.client = server, computer, computer.client
        self.clock = clock
        self.copy = computer.home / "own"

    @classmethod
    def at_google(cls, start, google, server):
        (one := start(clock=google.clock)).add_google("own", google, NEW, [server.service])
        return cls(server, one, google.clock)

    @classmethod
    def at_yuque(cls, start, yuque, server):
        one = start(clock=yuque.clock)
        one.client.add_yuque("own", yuque.add_user(LOGIN), host=yuque.url, folder=one.home / "own")
        return cls(server, one, yuque.clock)

    def sync(self):
        """Gives a moment just after it."""
        self.clock.advance(7200)
        self.computer.sync("own")
        self.clock.advance(2)
        return self.clock.now() - 1

    def restore(self, **options):
        return self.computer.restore("own", "own", **options)

    def undo(self, ids, **options):
        (report,) = self.computer.reports(self.client.undo(ids, **options)).values()
        return report.counts

    def changes(self):
        return [change.id for change in self.client.changes()]


class Drive:
    service = "drive"

    def __init__(self, google):
        self.store = google.drive.stores[NEW]
        work = self.store.add_folder("Work")
        self.folders = [ROOT, work, self.store.add_folder("Plans", work)]

    def add(self, folder, title, text):
        return self.store.add_file(title, text.encode(), self.folders[folder])

    def ids(self):
        live = (i for i in self.store.items.values() if not self.store.is_trashed(i.id))
        return [item.id for item in live if item.id not in self.folders]

    def delete(self, id):
        (self.store.trash if self.ids().index(id) % 2 else self.store.delete)(id)

    def move(self, id, folder):
        self.store.move(id, self.folders[folder])

    def rename(self, id, title):
        self.store.rename(id, title)

    def overwrite(self, id, text):
        self.store.write(id, text.encode())

    def picture(self):
        files = in_drive(self.store).items()
        return sorted((*path.rpartition("/")[::2], text.decode()) for path, text in files)


class Calendar:
    service = "calendar"

    def __init__(self, google):
        self._calendars = google.calendar.calendars(NEW)
        self.folders = [self._calendars[NEW]]
        self.folders += [google.calendar.add_calendar(NEW, name) for name in ("Work", "Plans")]
        self._added = 0

    def add(self, folder, title, text):
        self._added += 1
        times = at("2027-03-01T10:00"), at("2027-03-01T11:00")
        guests = [{"email": "guest@example.com", "responseStatus": "accepted"}]
        id = f"added{self._added}"
        self.folders[folder].add(title, *times, id=id, description=text, attendees=guests)
        return self.folders[folder], id

    def ids(self):
        events = ((each, e) for each in self._calendars.values() for e in each.events.values())
        return [(each, e["id"]) for each, e in events if e["status"] != "cancelled"]

    def delete(self, id):
        id[0].delete(id[1])

    def move(self, id, folder):
        if (to := self.folders[folder]) is not id[0]:
            move_event(*id, to)

    def rename(self, id, title):
        id[0].change(id[1], summary=title)

    def overwrite(self, id, text):
        id[0].change(id[1], description=text)

    def picture(self):
        events = ((each.name, each.events[id]) for each, id in self.ids())
        return sorted((name, e["summary"], e["description"]) for name, e in events)


class Contacts:
    service = "contacts"

    def __init__(self, google):
        self.book = google.people.books[NEW]

    def add(self, folder, title, text):
        return self.book.add(title, biographies=[{"value": text}])

    def ids(self):
        return [id for id, person in self.book.people.items() if not person.deleted]

    def delete(self, id):
        self.book.delete(id)

    def move(self, id, folder):
        """There is one address book."""

    def rename(self, id, title):
        self.book.update(id, names=[{"givenName": title}])

    def overwrite(self, id, text):
        self.book.update(id, biographies=[{"value": text}])

    def picture(self):
        people = [self.book.people[id].fields for id in self.ids()]
        return sorted(
            ("", p["names"][0]["givenName"], p["biographies"][0]["value"]) for p in people
        )


class Yuque:
    service = "yuque"

    def __init__(self, book):
        self.book = book
        work = book.add_group("Work")
        self.folders = [None, work, book.add_group("Plans", work)]

    def add(self, folder, title, text):
        return self.book.add_doc(title, f"{text}\n", parent=self.folders[folder])

    def ids(self):
        return list(self.book.docs)

    def delete(self, id):
        self.book.delete(id)

    def move(self, id, folder):
        self.book.move(id, self.folders[folder])

    def rename(self, id, title):
        self.book.edit(id, title=title)

    def overwrite(self, id, text):
        self.book.edit(id, f"{text}\n")

    def picture(self):
        return sorted((*place, doc["body"].strip()) for place, doc in pages_of(self.book).items())


def pages_of(book):
    """By folder and title. Each is in the table of contents once."""
    nodes = {node["uuid"]: node for node in book.toc}

    def path(uuid):
        return f"{path(nodes[uuid]['parent_uuid'])}/{nodes[uuid]['title']}" if uuid else ""

    assert len(set(map(path, nodes))) == len(nodes), "made twice"
    listed = (node for node in nodes.values() if node["type"] == "DOC")
    pages = {(path(n["parent_uuid"])[1:], n["title"]): book.docs[n["doc_id"]] for n in listed}
    assert len(pages) == len(book.docs)
    return pages
