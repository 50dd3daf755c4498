"""Providers' quirks, as scripted servers play them."""

import json

import pytest

from tests.imap.helpers import INBOX, download, entries, files, pages, sync, uids
from tests.imap.scripted import DATE, asked, body, literal, whole

ALL, BIN, SPAM = b"[Gmail]/Alle Nachrichten", b"[Gmail]/Papierkorb", b"[Gmail]/Spam"
ONE_CONNECTION = {"imap": {"connections": 1}}


class Folders:
    """Gives a scripted server several folders: name to attributes, and to {UID: labels}."""

    def __init__(self, server, attributes, mail):
        self.server, self.attributes, self.mail = server, attributes, mail
        self.modseq, self.size_error, self._open = 5, 0, {}
        server.on(rb"LIST", self._list, b"OK")
        server.on(rb"STATUS", self._status, b"OK")
        server.on(rb"UNSELECT", b"OK")
        server.on(rb"EXAMINE", self._examine)
        server.on(rb"FETCH|UID FETCH .*CHANGEDSINCE", self._labels, b"OK")
        server.on(rb"UID FETCH .*HEADER", self._heads, b"OK")
        server.on(rb"UID FETCH .*\[\]", lambda c: [whole(u, message(u)) for u in asked(c)], b"OK")

    def downloads(self):
        return sorted(u for c in self.server.sent(b"UID FETCH") if b"[]" in c for u in asked(c))

    def _list(self, _):
        return [b'* LIST (%b) "/" "%b"' % (said, name) for name, said in self.attributes.items()]

    def _status(self, command):
        name = command.split(b'"')[1]
        facts = name, len(self.mail.get(name, {})), self.modseq
        yield b'* STATUS "%b" (MESSAGES %d UIDNEXT 99 UIDVALIDITY 7 HIGHESTMODSEQ %d)' % facts

    def _examine(self, command):
        self._open = self.mail.get(command.split(b'"')[1], {})
        self.server.uids = list(self._open)
        return self.server.opened(modseq=self.modseq)

    def _labels(self, command):
        if b"CHANGEDSINCE %d" % self.modseq not in command:
            for at, (uid, labels) in enumerate(self._open.items(), 1):
                said = b"X-GM-LABELS (%b) " % labels if b"X-GM-LABELS" in command else b""
                yield b"* %d FETCH (%bUID %d FLAGS (\\Seen))" % (at, said, uid)

    def _heads(self, command):
        for uid in asked(command):
            header, size = message(uid).removesuffix(b"Text\r\n"), len(message(uid))
            facts = uid, size + self.size_error, DATE, literal(header)
            yield b"* 1 FETCH (UID %d RFC822.SIZE %d INTERNALDATE %b BODY[HEADER]<0> %b)" % facts


def message(uid):
    return b"Message-ID: <%d@example.com>\r\n" % uid + body(uid)


def places(copy):
    """Each folder's UIDs."""
    found = {}
    for path in files(copy):
        uid = int(path.read_bytes().split(b"<")[1].split(b"@")[0])
        found.setdefault(str(path.parent.parent.relative_to(copy)), []).append(uid)
    return {folder: sorted(found[folder]) for folder in found}


def labels(copy):
    lines = map(json.loads, (copy / "Mail/labels.jsonl").read_text().splitlines())
    return {line["id"]: line["labels"] for line in lines}


@pytest.fixture
def gmail(server):
    server.offers += b" X-GM-EXT-1 CONDSTORE UNSELECT"
    attributes = {
        b"INBOX": b"",
        b"[Gmail]": b"\\Noselect",
        ALL: b"\\HasNoChildren \\All",
        BIN: b"\\Trash",
        SPAM: b"\\Junk",
        b"[Gmail]/Gesendet": b"\\Sent",
        b"Tax (old)/&XeVPXA- 1": b"",
        b"Work": b"",
    }
    everything = {
        1: b'"\\\\Inbox" "\\\\Important" Work "Tax (old)/&XeVPXA- 1"',
        2: b"\\Sent \\Starred",
        3: b'"\\\\Draft"',
        4: literal(b"Work"),
        5: b"",
    }
    mail = {ALL: everything, BIN: {6: b"Work"}, SPAM: {7: b""}}
    return Folders(server, attributes, mail | {b"INBOX": {1: b""}, b"Work": {1: b"", 4: b""}})


def test_gmail_is_stored_once_and_follows_its_labels_without_downloads(server, gmail, start):
    client, copy = start(server, "user", server.port, services=ONE_CONNECTION)
    sync(client)
    expected = {
        "Inbox": [1],
        "Sent": [2],
        "Drafts": [3],
        "Archive": [4, 5],
        "Trash": [6],
        "Spam": [7],
    }
    assert places(copy / "Mail") == expected
    assert labels(copy) == {
        "7-1": ["IMPORTANT", "INBOX", "Tax (old)/工作 1", "Work"],
        "7-2": ["SENT"],
        "7-3": ["DRAFT"],
        "7-4": ["Work"],
        "7-6": ["Work"],
    }

    gmail.modseq += 1
    gmail.mail[ALL][1] = b"Work"
    gmail.mail[BIN][5] = gmail.mail[ALL].pop(5)
    sync(client)
    del expected["Inbox"]
    assert places(copy / "Mail") == expected | {"Archive": [1, 4], "Trash": [5, 6]}

    gmail.attributes[b"Job"] = gmail.attributes.pop(b"Work")  # with no new MODSEQ
    gmail.mail[ALL][1] = gmail.mail[ALL][4] = gmail.mail[BIN][6] = b"Job"
    sync(client)
    assert [id for id, names in sorted(labels(copy).items()) if names == ["Job"]] == [
        "7-1",
        "7-4",
        "7-6",
    ]
    assert gmail.downloads() == [1, 2, 3, 4, 5, 6, 7]
    assert not (copy / "Removed").exists()


def test_with_all_mail_hidden_every_folder_is_copied_and_the_gap_is_a_problem(server, gmail, start):
    del gmail.attributes[ALL]
    client, copy = start(server, "user", server.port, services=ONE_CONNECTION)
    sync(client)
    assert places(copy / "Mail") == {
        "INBOX": [1],
        "Work": [1, 4],
        "Trash": [6],
        "Spam": [7],
    }
    assert ["All Mail" in problem.cause for problem in client.problems()] == [True]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"only_folders": ["Trash"]}, {"Trash": [6]}),
        ({"skip_folders": ["Archive"]}, {"Trash": [6], "Spam": [7]}),
    ],
)
def test_a_choice_of_folders_leaves_gmails_layout_alone(server, gmail, start, choice, expected):
    client, copy = start(server, "user", server.port, services=ONE_CONNECTION, account=choice)
    sync(client)
    assert (places(copy / "Mail"), client.problems()) == (expected, [])
    assert sorted(folder.name for folder in client.folders("mail")) == ["Archive", "Spam", "Trash"]


@pytest.mark.parametrize(("store", "title"), [(ALL, "All Mail"), (BIN, "Trash"), (SPAM, "Spam")])
def test_hiding_one_of_gmails_stores_removes_nothing_and_is_a_problem(
    server, gmail, start, store, title
):
    client, copy = start(server, "user", server.port, services=ONE_CONNECTION)
    sync(client)
    before, role = places(copy), gmail.attributes.pop(store)
    sync(client)
    assert [f"hides {title} from" in problem.cause for problem in client.problems()] == [True]
    assert {uid for uids in places(copy / "Mail").values() for uid in uids} == set(range(1, 8))
    assert not (copy / "Removed").exists()
    gmail.attributes[store] = role
    sync(client)
    assert (places(copy), client.problems()) == (before, [])


def test_a_hidden_store_that_is_skipped_is_no_problem(server, gmail, start):
    del gmail.attributes[SPAM]
    options = {"services": ONE_CONNECTION, "account": {"skip_folders": ["Spam"]}}
    client, _ = start(server, "user", server.port, **options)
    sync(client)
    assert client.problems() == []


@pytest.mark.parametrize(
    ("host", "keeps"),
    [
        ("imap.mail.yahoo.com", True),
        ("imap.163.com", True),
        ("IMAP.126.com", True),
        ("imap.qq.com", True),
        ("127.0.0.1", False),
    ],
)
def test_mail_that_leaves_a_providers_window_stays(
    server, start, any_name_is_loopback, host, keeps
):
    folders = Folders(server, {b"INBOX": b""}, {b"INBOX": {1: b"", 2: b""}})
    client, copy = start(server, "user", server.port, account={"host": host})
    sync(client)
    folders.mail[b"INBOX"] = {2: b"", 3: b""}
    sync(client)
    gone = {"Mail/INBOX": [2, 3], "Removed/Mail/INBOX": [1]}
    assert places(copy) == ({"Mail/INBOX": [1, 2, 3]} if keeps else gone)


def test_a_folder_that_fills_yahoos_window_says_so_and_is_listed_within_its_limit(server, connect):
    server.offers += b" XYMHIGHESTMODSEQ MESSAGELIMIT=1000"
    source = connect(server)
    for count, cut_off in ((9_999, False), (10_000, True)):
        server.on(rb"STATUS", b"* STATUS INBOX (MESSAGES %d)" % count, b"OK")
        assert ("newest 10,000" in source.collections()[0].shortfall) == cut_off
    server.uids = list(range(1, 2501))
    assert [len(page.entries) for page in pages(source)] == [1000, 1000, 500]


def test_netease_gets_its_id_although_only_a_second_look_shows_that_it_wants_one(server, connect):
    """As at QQ, the answer to the login names no capabilities."""
    server.greeting = b"* OK [CAPABILITY IMAP4rev1] ready\r\n"
    server.offers += b" ID"
    server.on(
        rb"EXAMINE", lambda _: server.opened() if server.sent(b"ID") else [b"NO Unsafe Login"]
    )
    assert uids(connect(server).changes(INBOX, None)) == [1, 2, 3]


def test_icloud_is_asked_for_neither_qresync_nor_rfc822(server, connect, any_name_is_loopback):
    server.offers += b" ENABLE QRESYNC"
    server.on(rb"UID FETCH .*RFC822", b"OK")
    assert download(connect(server, host="imap.mail.me.com"), entries(1)) == {1: body(1)}
    assert server.sent(b"ENABLE") == []
    connect(server).collections()
    assert server.sent(b"ENABLE") == [b"ENABLE QRESYNC"]


@pytest.mark.parametrize(("size_error", "downloads"), [(0, [1, 2]), (700, [1, 2, 2])])
def test_microsofts_estimated_sizes_cost_a_moved_message_only_its_download(
    server, start, size_error, downloads
):
    folders = Folders(server, {b"INBOX": b"", b"Old": b""}, {b"INBOX": {1: b"", 2: b""}})
    folders.size_error = size_error
    client, copy = start(server, "user", server.port, services=ONE_CONNECTION)
    sync(client)
    folders.mail = {b"INBOX": {1: b""}, b"Old": {2: b""}}
    sync(client)
    assert (places(copy), folders.downloads()) == ({"Mail/INBOX": [1], "Mail/Old": [2]}, downloads)


@pytest.mark.parametrize("answer", [[b"OK"], [b"BAD unknown option"], [b"NO"]])
def test_a_server_that_fails_an_extended_list_gets_a_plain_one(server, connect, answer):
    """As Strato does."""
    server.offers += b" CONDSTORE LIST-EXTENDED LIST-STATUS SPECIAL-USE"
    Folders(server, {b"INBOX": b"", b"Weg": b"\\Trash"}, {})
    server.on(rb"LIST .*RETURN", *answer)
    source = connect(server)
    for _ in range(2):
        found = source.collections()
        assert [(f.id, f.bin) for f in found] == [("INBOX", ""), ("Weg", "trash")]
        assert found[1].token
    assert sum(b"RETURN" in command for command in server.transcript) == 1
