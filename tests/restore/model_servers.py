"""Each kind of server as the model sees it: what it holds, and what can happen to that.

Folders go by their paths and are made when needed, since a restore may have made them anew.
"""

import imaplib
import re
import time
from typing import Any, NamedTuple

from desktopsync.demo.google.calendar_store import at
from desktopsync.demo.google.drive_store import FOLDER, ROOT
from tests.drive.parts import content_of
from tests.restore.parts import ARRIVED, NEW


class Item(NamedTuple):
    key: str
    """The first word of its text, which nothing changes. Twins share it."""
    folder: str
    title: str
    text: str
    tags: tuple[str, ...] = ()


class Held(NamedTuple):
    item: Item
    id: Any
    parent: Any
    """Its folder's id, where folders have one."""


def held(id, folder, title, text, tags=(), parent=None):
    return Held(Item(text.split()[0], folder, title, text, tuple(sorted(tags))), id, parent)


def message(title, text):
    return (
        f"From: ann@example.com\r\nSubject: {title}\r\nDate: Fri, 14 Jul 2017 02:40:00 +0000\r\n"
        f"Message-ID: <{title}@example.com>\r\n\r\n{text}\r\n"
    ).encode()


def held_message(id, folder, data, tags, arrived):
    title, text = re.search(r"(?s)Subject: (\w+).*\r\n\r\n(.*)\r\n", data.decode()).groups()
    assert (data, arrived) == (message(title, text), ARRIVED)
    return held(id, folder, title, text, tags)


class FirstNames(dict):
    """A restore leaves a calendar or a book its new name, so pictures show its first one."""

    def __init__(self):
        self.known = True
        """Whether the log has every renaming."""
        self.deleted = set()

    def identity(self, name):
        """What no two may share. A deleted one may come back beside a later one of its name."""
        return self[name] if self.known and self[name] not in self.deleted else name

    def __missing__(self, name):
        return name


class Imap:
    service = "imap"
    folders = ("INBOX", "Work", "Plans", "Sent")
    tags = ("\\Seen", "\\Flagged", "\\Answered", "Tax", "$Later")
    events = ("delete", "trash", "empty_trash", "move", "tag", "tag", "twins")
    events += ("delete_folder", "rename_folder")

    def __init__(self, client):
        self._client = client

    def _do(self, command, *words):
        status, rows = getattr(self._client, command)(*words)
        assert status == "OK", (command, words, rows)
        return rows

    def _names(self):
        return [row.decode().split()[-1].strip('"') for row in self._do("list")]

    def _made(self, folder):
        if folder not in self._names():
            self._do("create", folder)
        return folder

    def _uid(self, command, id, *words):
        self._do("select", id[0])
        self._do("uid", command, id[1], *words)

    def held(self):
        for folder in self._names():
            if self._do("select", folder, True) == [b"0"]:
                continue
            rows = self._do("uid", "FETCH", "1:*", "(UID FLAGS INTERNALDATE BODY.PEEK[])")
            for head, data in (row for row in rows if isinstance(row, tuple)):
                uid = re.search(rb"UID (\d+)", head)[1].decode()
                flags = {flag.decode() for flag in imaplib.ParseFlags(head)} - {"\\Recent"}
                arrived = time.mktime(imaplib.Internaldate2tuple(head))
                yield held_message((folder, uid), folder, data, flags, arrived)
        self._do("select", "INBOX", True)

    def add(self, folder, title, text):
        self._do("append", self._made(folder), None, ARRIVED, message(title, text))

    def delete(self, id):
        self._uid("STORE", id, "+FLAGS.SILENT", "(\\Deleted)")
        self._do("expunge")

    def trash(self, id):
        self.move(id, "Trash")

    def move(self, id, folder):
        if folder != id[0]:
            self._uid("MOVE", id, self._made(folder))

    def tag(self, id, tag, on):
        self._uid("STORE", id, "+FLAGS.SILENT" if on else "-FLAGS.SILENT", f"({tag})")

    def delete_folder(self, folder):
        self._do("delete", folder)

    def rename_folder(self, folder, name):
        self._do("rename", folder, name)

    def clear(self):
        self._do("select", "INBOX")
        for folder in set(self._names()) - {"INBOX"}:
            self.delete_folder(folder)
        for each in list(self.held()):
            self.delete(each.id)


class Gmail:
    service = "gmail"
    folders = ("INBOX", "Archive")
    tags = ("UNREAD", "STARRED", "IMPORTANT", "Tax", "Work/Plans")
    events = ("delete", "trash", "empty_trash", "move", "tag", "tag", "tag")
    events += ("delete_label", "rename_label")

    def __init__(self, google):
        self._box = google.mailboxes[NEW]

    def _label(self, name):
        ids = {name: id for id, name in self._box.labels.items()}
        return ids.get(name) or self._box.create_label(name)

    def held(self):
        for id, stored in self._box.messages.items():
            labels = {self._box.labels[label] for label in stored.labels}
            folder = "Trash" if "TRASH" in labels else "INBOX" if "INBOX" in labels else "Archive"
            tags = labels - {"TRASH", "INBOX"}
            yield held_message(id, folder, bytes(stored.raw), tags, stored.arrived_ms / 1000)

    def add(self, folder, title, text):
        self._box.deliver(message(title, text), {folder, "UNREAD"} - {"Archive"}, ARRIVED)

    def delete(self, id):
        self._box.delete(id)

    def trash(self, id):
        self._box.relabel(id, ["TRASH"], ["INBOX"])

    def move(self, id, folder):
        self._box.relabel(id, {folder} - {"Archive"}, {"TRASH", "INBOX"} - {folder})

    def tag(self, id, tag, on):
        self._box.relabel(id, **{"add" if on else "remove": [self._label(tag)]})

    def delete_label(self, label):
        self._box.delete_label(self._label(label))

    def rename_label(self, label, name):
        self._box.rename_label(self._label(label), name)


class Drive:
    service = "drive"
    folders = ("", "Work", "Work/Plans", "Home")
    events = ("delete", "trash", "move", "rename", "overwrite", "overwrite")
    events += ("delete_folder", "trash_folder", "rename_folder")

    def __init__(self, google):
        self._store = store = google.drive.stores[NEW]
        self.delete, self.trash, self.rename = store.delete, store.trash, store.rename

    def _children(self, id):
        items = [item for item in self._store.children[id].values() if not item.trashed]
        assert len({item.name for item in items}) == len(items), "made twice"
        return {item.name: item for item in items}

    def _made(self, folder):
        id = ROOT
        for name in filter(None, folder.split("/")):
            found = self._children(id).get(name)
            id = found.id if found else self._store.add_folder(name, id)
        return id

    def held(self, parent=ROOT, path=()):
        for name, item in self._children(parent).items():
            if item.mime_type == FOLDER:
                yield from self.held(item.id, (*path, name))
            else:
                text = content_of(self._store, item.id).decode()
                yield held(item.id, "/".join(path), name, text, parent=parent)

    def add(self, folder, title, text):
        self._store.add_file(title, text.encode(), self._made(folder))

    def move(self, id, folder):
        self._store.move(id, self._made(folder))

    def overwrite(self, id, text):
        self._store.write(id, text.encode())

    def delete_folder(self, folder):
        self.delete(self._made(folder))

    def trash_folder(self, folder):
        self.trash(self._made(folder))

    def rename_folder(self, folder, name):
        self.rename(self._made(folder), name)


class Calendar:
    service = "calendar"
    folders = (NEW, "Work", "Plans")
    events = ("delete", "move", "rename", "overwrite", "delete_folder", "rename_folder")

    def __init__(self, google):
        self._api, self._calendars = google.calendar, google.calendar.calendars(NEW)
        self.first = FirstNames()

    def _made(self, folder):
        found = (each for each in self._calendars.values() if self.first[each.name] == folder)
        return next(found, None) or self._api.add_calendar(NEW, folder)

    def held(self):
        assert not self._api.mails, "a guest was invited"
        names = [self.first.identity(each.name) for each in self._calendars.values()]
        assert len(set(names)) == len(names), "made twice"
        for each in self._calendars.values():
            for id, event in each.events.items():
                if event["status"] != "cancelled":
                    title, text = event["summary"], event["description"]
                    yield held((each, id), self.first[each.name], title, text, parent=each)

    def add(self, folder, title, text):
        times = at("2027-03-01T10:00"), at("2027-03-01T11:00")
        guests = [{"email": "guest@example.com", "responseStatus": "accepted"}]
        id = f"added{text.split()[0]}"
        self._made(folder).add(title, *times, id=id, description=text, attendees=guests)

    def delete(self, id):
        id[0].delete(id[1])

    def move(self, id, folder):
        if (to := self._made(folder)) is not id[0]:
            to.put(id[0].events[id[1]] | {"organizer": {"email": to.id, "self": True}})
            self.delete(id)

    def rename(self, id, title):
        id[0].change(id[1], summary=title)

    def overwrite(self, id, text):
        id[0].change(id[1], description=text)

    def delete_folder(self, folder):
        del self._calendars[self._made(folder).id]
        self.first.deleted.add(folder)

    def rename_folder(self, folder, name):
        self._made(folder).name, self.first[name] = name, folder


class Contacts:
    service = "contacts"
    folders = ("",)
    tags = ("Family", "Club")
    events = ("delete", "rename", "overwrite", "tag", "tag", "delete_label", "rename_label")

    def __init__(self, google):
        self._book = google.people.books[NEW]
        self._own_groups = set(self._book.groups)
        self.delete = self._book.delete

    def _label(self, name):
        ids = {name: id for id, name in self._book.groups.items()}
        return ids.get(name) or self._book.create_group(name)

    def held(self):
        names = {id: name for id, name in self._book.groups.items() if id not in self._own_groups}
        for id, person in self._book.people.items():
            if not person.deleted:
                title = person.fields["names"][0]["givenName"]
                tags = [names[group] for group in person.groups if group in names]
                yield held(id, "", title, person.fields["biographies"][0]["value"], tags)

    def add(self, folder, title, text):
        self._book.add(title, biographies=[{"value": text}])

    def rename(self, id, title):
        self._book.update(id, names=[{"displayName": title, "givenName": title}])

    def overwrite(self, id, text):
        self._book.update(id, biographies=[{"value": text}])

    def tag(self, id, tag, on):
        label = self._label(tag)
        others = [group for group in self._book.people[id].groups if group != label]
        self._book.update(id, groups=others + [label] * on)

    def delete_label(self, label):
        self._book.delete_group(self._label(label))

    def rename_label(self, label, name):
        self._book.rename_group(self._label(label), name)


class Yuque:
    """The first name of a path is a book's."""

    service = "yuque"
    folders = ("Handbook", "Handbook/Work", "Handbook/Work/Plans", "Notes", "Notes/Home")
    events = ("delete", "move", "rename", "overwrite", "delete_folder", "rename_folder")

    def __init__(self, simulator, login):
        self.simulator, self._login = simulator, login
        self.first = FirstNames()

    def _made(self, folder):
        name, *groups = folder.split("/")
        found = (book for book in self.simulator.books if self.first[book.name] == name)
        book, parent = next(found, None) or self.simulator.add_book(self._login, name), ""
        for title in groups:
            found = (
                n["uuid"] for n in book.toc if (n["parent_uuid"], n["title"]) == (parent, title)
            )
            parent = next(found, None) or book.add_group(title, parent)
        return book, parent

    def held(self):
        paths = []
        for book in self.simulator.books:
            places = {"": self.first[book.name]}
            for node in book.toc:
                folder = places[node["parent_uuid"]]
                places[node["uuid"]] = f"{folder}/{node['title']}"
                if node["type"] == "DOC":
                    doc = book.docs[node["doc_id"]]
                    text, parent = doc["body"].strip(), (book, node["parent_uuid"])
                    yield held((book, doc["id"]), folder, doc["title"], text, parent=parent)
            assert sum(node["type"] == "DOC" for node in book.toc) == len(book.docs)
            start, name = len(places[""]), self.first.identity(book.name)
            paths += (name + path[start:] for path in places.values())
        assert len(set(paths)) == len(paths), "made twice"

    def add(self, folder, title, text):
        book, parent = self._made(folder)
        book.add_doc(title, f"{text}\n", parent=parent)

    def delete(self, id):
        id[0].delete(id[1])

    def move(self, id, folder):
        """Within its book."""
        path = self.first[id[0].name], *folder.split("/")[1:]
        id[0].move(id[1], self._made("/".join(path))[1])

    def rename(self, id, title):
        id[0].edit(id[1], title=title)

    def overwrite(self, id, text):
        id[0].edit(id[1], f"{text}\n")

    def delete_folder(self, folder):
        book, group = self._made(folder)
        if not group:
            self.simulator.books.remove(book)
            self.first.deleted.add(folder)
            return
        for each in list(self.held()):
            if f"{each.item.folder}/".startswith(f"{folder}/"):
                self.delete(each.id)
        book.tree.remove(book.tree.find(group), subtree=True)
        book.toc_changed()

    def rename_folder(self, folder, name):
        book, group = self._made(folder)
        if group:
            book.tree.find(group).title = name
        else:
            book.name, self.first[name] = name, folder
        book.toc_changed()
