"""Mail as people change it: in Maildirs, both Dovecot's and the copy's, and in Gmail."""

import hashlib
import os
import random

from tests.rig import mailrig
from tests.soak.files import key_in, save
from tests.soak.model import HERE, THERE, Found, Kind

_LETTERS = {"seen": "S", "flagged": "F"}
_GMAIL_FOLDERS = {"TRASH": "Trash", "INBOX": "Inbox"}


def message(key):
    rng = random.Random(key)
    lines = [rng.randbytes(36).hex() for _ in range(rng.choice([1, 10, 100, 1000]))]
    head = f"From: billing@example.com\nSubject: {key}\nMessage-ID: <{key}@example.com>\n\n"
    return (head + "\n".join([*lines, ".", "示例", ""])).replace("\n", "\r\n").encode()


def _digest(raw):
    return {"digest": hashlib.sha256(raw).hexdigest()}


class Maildirs:
    def __init__(self, top, place, *, bare=False):
        """`place` gives a folder's directory. A `bare` one has no flags and a single folder."""
        self._top, self._place, self._bare = top, place, bare

    def read(self):
        for path in sorted(mailrig.messages(self._top)):
            raw, folder = path.read_bytes(), path.parent.parent
            if self._top.name == "Maildir":  # Dovecot stores what is uploaded with bare line feeds
                raw = raw.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
            letters = path.name.partition(":2,")[2]
            name = "INBOX" if folder == self._top else folder.name.lstrip(".")
            fields = {flag: letter in letters for flag, letter in _LETTERS.items()}
            fields = {} if self._bare else fields | {"folder": name}
            yield Found(key_in(raw, path), _digest(raw) | fields, path)

    def add(self, key, fields):
        path = self._path(f"1700000000.{key}.soak", fields)
        save(path, message(key), path.parent.parent / "tmp" / key, mode=0o644)

    def change(self, found, name, value):
        stem = found.handle.name.partition(":")[0]
        os.rename(found.handle, self._path(stem, found.fields | {name: value}))

    def delete(self, found):
        found.handle.unlink()

    def _path(self, stem, fields):
        letters = "".join(sorted(letter for flag, letter in _LETTERS.items() if fields.get(flag)))
        return self._place(fields.get("folder", "INBOX")) / "cur" / f"{stem}:2,{letters}"


class Gmail:
    def __init__(self, box):
        self._box = box

    def read(self):
        for mail in list(self._box.messages.values()):
            raw, labels = bytes(mail.raw), mail.labels
            folder = next((f for label, f in _GMAIL_FOLDERS.items() if label in labels), "Archive")
            flags = {"seen": "UNREAD" not in labels, "flagged": "STARRED" in labels}
            yield Found(key_in(raw, mail.id), _digest(raw) | flags | {"folder": folder}, mail.id)

    def add(self, key, fields):
        labels = [self._label(name, fields[name]) for name in (*_LETTERS, "folder")]
        self._box.deliver(message(key), [label for label, given in labels if given])

    def change(self, found, name, value):
        label, given = self._label(name, value)
        self._box.relabel(found.handle, **{"add" if given else "remove": [label]})

    def delete(self, found):
        self._box.delete(found.handle)

    def _label(self, name, value):
        return {
            "seen": ("UNREAD", not value),
            "flagged": ("STARRED", value),
            "folder": ("INBOX", value == "Inbox"),
        }[name]


def _kind(name, copy, service, folders, trash):
    mail, values = copy / "Mail", {}
    if folders:
        values = dict.fromkeys(_LETTERS, lambda rng, *_: rng.random() < 0.5)
        values["folder"] = lambda rng, *_: rng.choice(folders)
    sides = {HERE: Maildirs(mail, mail.joinpath, bare=not folders), THERE: service}
    options = {"trash": trash, "two_way": bool(folders), "fixed": lambda key: _digest(message(key))}
    options["keeps_deleted"] = not folders
    return Kind(name, sides, values, copy / "Removed/Mail", **options)


def _dovecot(server, user, folders):
    with server.connect(user) as client:
        for name in folders:
            client.create(name)
        client.select()
    top = mailrig.maildir(server.root, user)
    return Maildirs(top, lambda f: top if f == "INBOX" else top / f".{f}", bare=not folders)


def imap(copy, server):
    folders, trash = ["INBOX", "Archive", "Projects"], "Wastebasket"
    return _kind("imap", copy, _dovecot(server, "imap", [*folders[1:], trash]), folders, trash)


def pop3(copy, server):
    return _kind("pop3", copy, _dovecot(server, "pop3", []), [], None)


def gmail(copy, box):
    return _kind("gmail", copy, Gmail(box), ["Inbox", "Archive"], "Trash")
