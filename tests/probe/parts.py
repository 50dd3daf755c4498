import json

from desktopsync.core import messages
from desktopsync.text.probing import as_markdown

PRIVATE = "planted"
"""It is in every name, address and text that the tests give a server."""
MESSAGE = b"Message-ID: <planted%d@example.com>\r\nSubject: Planted\r\n\r\nPlanted text\r\n"


def probed(client, write=True):
    report = client.probe("Planted", write=write)
    said = json.dumps(messages.plain(report)) + "".join(as_markdown(report))
    for private in PRIVATE, "127.0.0.1", "inbox":
        assert private not in said.lower()
    return report


def with_verdict(report, verdict):
    return {row.id: row.note for row in report.rows if row.verdict == verdict}


def failed(report):
    return with_verdict(report, "failed")


def unchecked(report):
    return with_verdict(report, "not checked")
