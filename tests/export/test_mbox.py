"""An exported mbox, read by the import and by another program."""

import hashlib
import json
import mailbox
import random
import re

import pytest

from desktopsync.core.status import Errand
from desktopsync.export import items
from desktopsync.mirror import maildir
from tests.engine.fake import Service, held
from tests.engine.solo import Solo
from tests.imports.parts import WHEN, labels_in, mail

HEADERS = (
    *(b"Status: RO", b"X-Status: AF", b"X-Gmail-Labels: Trash,Starred", b"X-GM-THRID: 7"),
    *(b"Content-Length: 3", b"X-Keywords: a,b", b"X-DesktopSync: folder=Other", b" ;size=1"),
)
LINES = (
    *(b"", b"From ", b">From here", b">>>>From there", b">>>", b"Fro", b"From", b"\0\xff", b"\r"),
    *(b"From a@example.com Mon Jan  1 00:00:00 2001", b"To: a", b" From x", b"\rFrom y", b"x" * 99),
)
FOLDERS = "INBOX", "Sent", "Tax/2020", "发票", "R&-D", "a%2Fb, c"
LABELS = "Unread", "Starred", 'a, "b"', "发票", "=?utf-8?q?x?=", "x\nFrom y", " z ", "长" * 200


def odd_message(rng, number):
    ends = rng.choice([[b"\r\n"], [b"\n"], [b"\n", b"\r\n"]])
    first = rng.choice([[]] * 6 + [[b"From sender"], [b" folded"], [b"\xef\xbb\xbfTo: b"], [b""]])
    lines = [*first, *rng.sample(HEADERS, 2), b"Subject: %d" % number, b""]
    lines += rng.choices(LINES, k=rng.randrange(8))
    content = b"".join(line + rng.choice(ends) for line in lines)
    return content[: rng.choice([None, None, -1, -2])]


def put(copies, folder, content, letters, when, labels=()):
    stem = maildir.stem(when, 1, str(when), hashlib.sha256(content).digest())
    copies.write(f"work/Mail/{folder}/cur/{stem}:2,{letters}", content, when)
    if labels:
        with open(copies.top / "work/Mail/labels.jsonl", "a") as file:
            print(json.dumps({"folder": folder, "file": stem, "labels": sorted(labels)}), file=file)


def imported(path, root):
    solo = Solo(root, Service())
    solo.errand(Errand("import", str(path)))
    return solo


@pytest.mark.parametrize("chunk", [1, 5, 1 << 20])
def test_it_imports_back_byte_for_byte(chunk, copies, export, out, tmp_path, monkeypatch):
    monkeypatch.setattr(items, "_CHUNK", chunk)
    rng, made = random.Random(chunk), []
    for number in range(200):
        letters = "".join(letter for letter in "DFPRST" if rng.random() < 0.4)
        content, labels = odd_message(rng, number), rng.sample(LABELS, rng.randrange(3))
        put(copies, rng.choice(FOLDERS), content, letters, WHEN + number, labels)
        made.append((content, letters, WHEN + number))
    assert export("mbox", "all.mbox").exported == 200

    solo = imported(out / "all.mbox", tmp_path / "again")
    assert solo.mail() == held(copies.top / "work/Mail")
    assert labels_in(solo.root) == labels_in(copies.top / "work")

    box = mailbox.mbox(out / "all.mbox")
    assert len(box) == len(made)
    for key, (content, letters, when) in enumerate(made):
        own = re.split(rb" ;size=\d+\r?\n", box.get_bytes(key), maxsplit=1)[1]
        assert re.sub(rb"(?m)^>(>*From )", rb"\1", own) in (content, content + b"\n")
        converted = mailbox.MaildirMessage(box[key])
        assert set(converted.get_flags()) == set(letters) & set("FRS")
        assert converted.get_date() == when
    box.close()


def test_it_keeps_its_folders_after_another_program_has_changed_it(copies, export, out, tmp_path):
    put(copies, "Tax/2020", mail(1, b"Text\r\n"), "", WHEN, ["发票"])
    export("mbox", "all.mbox")
    box = mailbox.mbox(out / "all.mbox")
    (message := box[0]).add_flag("RF")
    box[0] = message
    box.close()
    solo = imported(out / "all.mbox", tmp_path / "again")
    assert solo.mail() == [("Tax/2020", mail(1, b"Text\r\n"), "FS", WHEN)]
    assert labels_in(solo.root) == [("Tax/2020", ["发票"])]
