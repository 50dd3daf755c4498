"""A copy of a DAV user, and servers' quirks, for the tests of reading."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.dav.parts import add_dav, event
from tests.rig.httprelay import Reply
from tests.support import finished


class Copy:
    def __init__(self, client, dav, folder: Path, **options) -> None:
        self.client, self.dav, self.root = client, dav, folder / "copy"
        add_dav(client, "Mine", dav, folder=str(self.root), **options)

    def sync(self, **options):
        """Returns the requests that it took."""
        self.dav.relay.requests.clear()
        tasks = [finished(self.client, [task]) for task in self.client.sync(**options)]
        if errors := [task.error for task in tasks if task.error]:
            raise AssertionError(errors)
        return list(self.dav.relay.requests)

    def errors(self) -> str:
        """Of a sync that may fail: its own, and its items'."""
        tasks = [finished(self.client, [task]) for task in self.client.sync()]
        said = [task.error for task in tasks if task.error]
        return " ".join(map(str, [*said, *(each.cause for each in self.client.problems())]))

    def files(self, top="Calendar/Personal") -> dict[str, bytes]:
        found = (self.root / top).rglob("*")
        return {path.name: path.read_bytes() for path in found if path.suffix in (".ics", ".vcf")}

    def titles(self, top="Calendar/Personal") -> list[str]:
        return sorted(re.sub(r"^[\d-]{10} |\.(ics|vcf)$", "", name) for name in self.files(top))


def past_event(title, days, *lines):
    start = datetime.now(UTC) - timedelta(days)
    return event(title, None, f"DTSTART:{start:%Y%m%dT%H%M%SZ}", "DURATION:PT1H", *lines)


def is_sync(request):
    return b"sync-collection" in request.body


def is_multiget(request):
    return b"-multiget" in request.body


def only(when, switch):
    return lambda request, forward: switch(request, forward) if when(request) else forward(request)


def rewriting(change):
    def switch(request, forward):
        reply = forward(request)
        return Reply(reply.status, change(reply.body), reply.headers)

    return switch


def without_rows(*words: bytes):
    """Leaves out the rows that have any of these."""

    def kept(row):
        return b"" if any(word in row[0] for word in words) else row[0]

    return rewriting(
        lambda body: re.sub(rb"(?s)<(\w+:)?response>.*?</(\w+:)?response>", kept, body)
    )
