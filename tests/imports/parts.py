"""Saved mail, as the programs that save it write it."""

import io
import json
import plistlib
import tarfile
import time
import zipfile

WHEN = 1_600_000_000


def mail(number, text=b"Text \xff\r\n"):
    return b"Message-ID: <%d@example.com>\r\nSubject: %d\r\n\r\n%b" % (number, number, text)


def takeout(id, content, labels="Inbox,Opened", when=WHEN):
    date = time.strftime("%a %b %d %H:%M:%S +0000 %Y", time.gmtime(when))
    head = f"From {id}@xxx {date}\r\nX-GM-THRID: {id}\r\nX-Gmail-Labels: {labels}\r\n"
    quoted = content.replace(b"\n>From ", b"\n>>From ").replace(b"\nFrom ", b"\n>From ")
    return head.encode() + quoted + b"\r\n"


def labels_in(root):
    lines = map(json.loads, (root / "Mail" / "labels.jsonl").read_text().splitlines())
    return sorted((line["folder"], line["labels"]) for line in lines)


def pack(kind, members):
    packing = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(packing, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
    else:
        with tarfile.open(fileobj=packing, mode="w:gz") as archive:
            for name, content in members.items():
                info = tarfile.TarInfo(name)
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return packing.getvalue()


def emlx(content, flags=1):
    content = content.replace(b"\r\n", b"\n")
    facts = plistlib.dumps({"date-received": WHEN, "flags": flags})
    return b"%-10d\n%b%b" % (len(content), content, facts)
