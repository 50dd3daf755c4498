"""Items and steps that the tests of CalDAV and CardDAV share."""

import uuid

from desktopsync.core.tasks import State
from tests.rig import PASSWORD
from tests.support import finished


def event(summary, uid=None, *lines, kind="VEVENT"):
    """An hour on 1 March 2026, unless `lines` has a DTSTART or it is a task."""
    if kind != "VTODO" and not any(line.startswith("DTSTART") for line in lines):
        end = ["DTEND:20260301T100000Z"] if kind == "VEVENT" else []
        lines = "DTSTART:20260301T090000Z", *end, *lines
    return _text(
        *("BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//Tests//EN", f"BEGIN:{kind}"),
        *(f"UID:{uid or uuid.uuid4()}", "DTSTAMP:20260101T000000Z", f"SUMMARY:{summary}", *lines),
        *(f"END:{kind}", "END:VCALENDAR"),
    )


def card(name, uid=None, *lines):
    head = "BEGIN:VCARD", "VERSION:3.0", f"UID:{uid or uuid.uuid4()}"
    return _text(*head, f"FN:{name}", f"N:{name};;;;", *lines, "END:VCARD")


def _text(*lines):
    return "".join(f"{line}\r\n" for line in lines).encode()


def add_dav(client, name, dav, **options):
    settings = {"user": dav.name, "url": dav.url, "ca_file": dav.ca_file} | options
    return client.add_dav(name, PASSWORD, **settings)


def sync(client, *names, **options):
    tasks = [finished(client, [task]) for task in client.sync(*names, **options)]
    assert [(task.state, task.error) for task in tasks] == [(State.COMPLETED, None)] * len(tasks)
    return tasks
