import json
import re

import pytest

from desktopsync.core.errors import SyncError
from desktopsync.core.model import Collection, Entry, Fetched
from desktopsync.core.tasks import State
from tests.bench.harness import mail_account
from tests.support import MemorySink, finished

INBOX = Collection("INBOX", ("INBOX",))


class Tap:
    def __init__(self):
        self.sent, self._doomed = b"", None
        self._last_tags, self._lost = {}, set()

    def hear(self, wire, data):
        self.sent += data
        before, found, _ = data.partition(self._doomed) if self._doomed else (data, b"", b"")
        for tag in re.findall(rb"(?m)^c\d+ ", before):
            self._last_tags[wire] = tag
        if found:
            self._doomed = None
            self._lost.add((wire, self._last_tags[wire]))
        return data

    def deliver(self, wire, line):
        if (wire, line.partition(b" ")[0] + b" ") in self._lost:
            raise wire.fail("closed the connection")
        return line

    def lose_reply(self, to):
        """Cut the connection, once, when the server has done the command with these bytes."""
        self._doomed = to

    def commands(self, pattern):
        return re.findall(rb"(?m)^c\d+ ((?:%b).*)\r$" % pattern, self.sent)


def held(server, user, folder="INBOX"):
    """The server's messages by id: their bytes and flags."""
    with server.connect(user) as client:
        assert client.select(f'"{folder}"', readonly=True)[0] == "OK"
        validity = int(client.response("UIDVALIDITY")[1][0])
        _, rows = client.uid("FETCH", "1:*", "(UID FLAGS BODY.PEEK[])")
    found = {}
    for head, data in (row for row in rows if isinstance(row, tuple)):
        uid, flags = (re.search(p, head.decode())[1] for p in (r"UID (\d+)", r"FLAGS \((.*?)\)"))
        found[f"{validity}-{uid}"] = data, set(flags.split()) - {"\\Recent"}
    return found


def failure(source):
    with pytest.raises(SyncError) as caught:
        source.collections()
    return caught.value


def pages(source, cursor=None, folder=INBOX):
    found = [source.changes(folder, cursor)]
    while found[-1].more:
        found.append(source.changes(folder, found[-1].cursor))
    return found


def uid_of(id):
    return int(id.partition("-")[2])


def uids(*pages):
    return sorted(uid_of(entry.id) for page in pages for entry in page.entries)


def entries(*uids, rank=0):
    """As the scripted server numbers them."""
    return [Entry(f"7-{uid}", rank=rank) for uid in uids]


def download(source, wanted, folder=INBOX):
    """Maps each UID to its body, or to the error that it failed with."""
    sink = MemorySink()
    outcomes = list(source.fetch(folder, wanted, sink))
    found = {
        uid_of(o.entry.id if isinstance(o, Fetched) else o.id): (
            sink[o.body.path] if isinstance(o, Fetched) else o.error
        )
        for o in outcomes
    }
    assert len(found) == len(outcomes) == len(wanted)
    assert set(sink.values()) <= set(found.values()), "a file was staged for nothing"
    return found


def sync(client):
    done = finished(client, client.sync("mail"))
    assert (done.state, done.error) == (State.COMPLETED, None)
    return done


def files(folder):
    found = (path for path in folder.rglob("*") if path.parent.name in ("cur", "new"))
    return {path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in found}


def configure(profile, server, user, port, *, kind="imap", account=None, **sections):
    """Writes a config.yaml with one account, "mail", and gives its folder."""
    copy = profile.data_dir.parent / "copy"
    account = mail_account(server, user, port, kind) | {"folder": str(copy)} | (account or {})
    profile.create()
    profile.config_file.write_text(json.dumps({"accounts": {"mail": account}} | sections))
    return copy


def store(server, user, uid_set, flags, *, expunge=False):
    with server.connect(user) as client:
        client.select()
        client.uid("STORE", uid_set, "+FLAGS.SILENT", f"({flags})")
        if expunge:
            client.expunge()


def expunge(server, user, uid_set):
    store(server, user, uid_set, r"\Deleted", expunge=True)


def append(server, user, message=b"Subject: New\r\n\r\nText\r\n"):
    with server.connect(user) as client:
        assert client.append("INBOX", None, None, message)[0] == "OK"
