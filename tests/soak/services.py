"""Calendar, Contacts, Drive and Yuque, as people change them on the web."""

from desktopsync.demo.google.calendar_store import at
from desktopsync.demo.google.drive_store import FOLDER, ROOT
from tests.soak.files import Documents, Records, key_in
from tests.soak.model import HERE, THERE, Found, Kind

EVENT = (
    "BEGIN:VCALENDAR|VERSION:2.0|BEGIN:VEVENT|UID:{key}|DTSTART:20260301T090000Z|DURATION:PT1H|"
    "SUMMARY:{SUMMARY}|LOCATION:{LOCATION}|END:VEVENT|END:VCALENDAR|"
)
CARD = "BEGIN:VCARD|VERSION:3.0|FN:{key}|N:;{key};;;|NOTE:{NOTE}|NICKNAME:{NICKNAME}|END:VCARD|"
_PERSON = {"NOTE": "biographies", "NICKNAME": "nicknames"}
_DRIVE_FOLDERS = "Invoices", "Plans"


def words(rng, key, serial):
    return f"{key} v{serial}"


class Events:
    def __init__(self, calendar):
        self._calendar = calendar

    def read(self):
        for id, event in list(self._calendar.events.items()):
            if event["status"] != "cancelled":
                fields = {name: event.get(name.lower(), "") for name in ("SUMMARY", "LOCATION")}
                yield Found(key_in(str(fields).encode(), id), fields, id)

    def add(self, key, fields):
        hour = at("2026-03-01T10:00"), at("2026-03-01T11:00")
        self._calendar.add(fields["SUMMARY"], *hour, location=fields["LOCATION"])

    def change(self, found, name, value):
        self._calendar.change(found.handle, **{name.lower(): value})

    def delete(self, found):
        self._calendar.delete(found.handle)


class People:
    def __init__(self, book):
        self._book = book

    def read(self):
        for id, person in list(self._book.people.items()):
            if not person.deleted:
                fields = {
                    name: "+".join(each["value"] for each in person.fields.get(theirs, ()))
                    for name, theirs in _PERSON.items()
                }
                yield Found(key_in(str(fields).encode(), id), fields, id)

    def add(self, key, fields):
        self._book.add(key, **{_PERSON[name]: [{"value": text}] for name, text in fields.items()})

    def change(self, found, name, value):
        self._book.update(found.handle, **{_PERSON[name]: [{"value": value}]})

    def delete(self, found):
        self._book.delete(found.handle)


class DriveFiles:
    def __init__(self, store):
        self._store = store
        self._folders = {name: store.add_folder(name) for name in _DRIVE_FOLDERS}

    def read(self):
        with self._store.lock:
            return list(self._below(ROOT, ""))

    def _below(self, folder, prefix):
        for item in self._store.children[folder].values():
            if item.trashed:
                continue
            if item.mime_type == FOLDER:
                yield from self._below(item.id, f"{prefix}{item.name}/")
            else:
                content = b"".join(item.content.chunks())
                fields = {"text": content.decode(errors="replace"), "path": prefix + item.name}
                yield Found(key_in(content, item.id), fields, item.id)

    def add(self, key, fields):
        folder, name = fields["path"].split("/")
        self._store.add_file(name, fields["text"].encode(), self._folders[folder])

    def change(self, found, name, value):
        if name == "text":
            self._store.write(found.handle, value.encode())
            return
        folder, title = value.split("/")
        with self._store.lock:
            self._store.rename(found.handle, title)
            self._store.move(found.handle, self._folders[folder])

    def delete(self, found):
        self._store.trash(found.handle)


class Pages:
    def __init__(self, book):
        self._book = book

    def read(self):
        for id, doc in list(self._book.docs.items()):
            fields = {"text": doc["body"], "path": f"{doc['title']}.md"}
            yield Found(key_in(doc["body"].encode(), id), fields, id)

    def add(self, key, fields):
        self._book.add_doc(fields["path"].removesuffix(".md"), fields["text"])

    def change(self, found, name, value):
        if name == "text":
            self._book.edit(found.handle, value)
        else:
            self._book.edit(found.handle, title=value.removesuffix(".md"))

    def delete(self, found):
        self._book.delete(found.handle)


def calendar(copy, held):
    sides = {HERE: Records(copy / "Calendar" / held.id, ".ics", EVENT), THERE: Events(held)}
    values = {"SUMMARY": words, "LOCATION": lambda *given: f"Room {words(*given)}"}
    return Kind("calendar", sides, values, copy / "Removed/Calendar", clashes="LOCATION")


def contacts(copy, book):
    sides = {HERE: Records(copy / "Contacts", ".vcf", CARD), THERE: People(book)}
    values = dict.fromkeys(_PERSON, words)
    return Kind("contacts", sides, values, copy / "Removed/Contacts", clashes="NOTE")


def drive(copy, store):
    def text(rng, key, serial):
        return f"{key} v{serial}\n{rng.randbytes(rng.choice([10, 1000, 30_000])).hex()}\n"

    def path(rng, key, serial):
        return f"{rng.choice(_DRIVE_FOLDERS)}/{key} v{serial}.dat"

    sides = {HERE: Documents(copy / "Drive/My Drive"), THERE: DriveFiles(store)}
    values = {"text": text, "path": path}
    return Kind("drive", sides, values, copy / "Removed/Drive", merges=False, clashes="text")


def yuque(copy, book):
    sides = {HERE: Documents(copy / "Yuque" / book.name), THERE: Pages(book)}
    values = {
        "text": lambda *given: f"{words(*given)} 示例\n",
        "path": lambda *given: f"{words(*given)}.md",
    }
    return Kind("yuque", sides, values, copy / "Removed/Yuque", merges=False, clashes="text")
