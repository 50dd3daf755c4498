"""Two-way sync through the engine, against three real servers."""

import base64
import re
from pathlib import Path

import pytest

from desktopsync.connectors.dav.codec import EventCodec
from desktopsync.core.errors import BadInput
from desktopsync.formats.ical.components import unfolded
from desktopsync.ipc import plans
from desktopsync.ipc.two_way import TwoWay
from tests.dav.parts import add_dav, card, event, sync
from tests.dav.reading import is_multiget, past_event, without_rows
from tests.rig import PASSWORD, on_every_dav_server
from tests.rig.httprelay import Reply, lose_reply
from tests.support import finished

WRITES = "PUT", "DELETE", "MOVE"


class Copy:
    def __init__(self, client, clock, dav, service="caldav", **options):
        self.client, self.clock, self.dav = client, clock, dav
        options = {"services": [service], "two_way": [service]} | options
        status = add_dav(client, "mine", dav, **options)
        self.root = Path(status.folder)
        self.top = self.root / ("Calendar" if service == "caldav" else "Contacts")
        self.sync()

    def sync(self):
        self.clock.advance(900)
        sync(self.client)

    def send(self):
        """Until nothing more is written. Returns the methods of the writes."""
        self.dav.relay.requests.clear()
        self.sync()
        self.sync()
        writes = self._writes()
        self.sync()
        assert self._writes() == writes
        return writes

    def files(self, text, top=None):
        found = (top or self.top).rglob("*.[iv]c[sf]")
        return [path for path in found if text.encode() in unfolded(path.read_bytes())]

    def removed(self, text):
        return self.files(text, self.root / "Removed")

    def edit(self, text, old, new):
        (path,) = self.files(text)
        content = unfolded(path.read_bytes())
        assert old.encode() in content
        path.write_bytes(content.replace(old.encode(), new.encode()))

    def move(self, text, directory):
        (path,) = self.files(text)
        (self.top / directory).mkdir(exist_ok=True)
        path.rename(self.top / directory / path.name)

    def problems(self):
        return [str(problem.cause) for problem in self.client.problems()]

    def _writes(self):
        return [each.method for each in self.dav.relay.requests if each.method in WRITES]


@pytest.fixture
def start(client, clock, dav):
    return lambda *service, **options: Copy(client, clock, dav, *service, **options)


def only(dav, collection, text):
    (found,) = (each for each in dav.items(collection).values() if text.encode() in unfolded(each))
    return unfolded(found).decode()


def method(name):
    return lambda request: request.method == name


@on_every_dav_server
def test_edits_on_both_sides_merge_and_keep_what_is_unknown(dav, start):
    alarm = "BEGIN:VALARM", "ACTION:DISPLAY", "DESCRIPTION:Soon", "TRIGGER:-PT5M", "END:VALARM"
    item = event("Choir", "1", "LOCATION:Hall", "X-OWN;X-P=1:kept", *alarm)
    path = dav.put(dav.calendar, item)
    copy = start(conflicts="ask")
    copy.edit("Choir", "Choir", "Band")
    dav.put(path, item.replace(b"Hall", b"Yard"))
    assert copy.send() == ["PUT"]
    stored = only(dav, dav.calendar, "Band")
    assert all(said in stored for said in ("Yard", "X-OWN;X-P=1:kept", "TRIGGER:-PT5M"))
    assert copy.files("Yard") == copy.files("Band") != []
    assert copy.client.conflicts() == copy.problems() == []


@pytest.mark.parametrize("rule", ["prefer-remote", "prefer-local", "merge", "ask"])
def test_each_rule_keeps_the_loser(dav, start, rule):
    path = dav.put(dav.book, card("Sample", "1", "NOTE:Base"))
    copy = start("carddav", conflicts=rule)
    copy.edit("Base", "Base", "Ours")
    dav.put(path, card("Sample", "1", "NOTE:Theirs"))
    copy.send()
    winner, loser = ("Theirs", "Ours") if rule == "prefer-remote" else ("Ours", "Theirs")
    if rule in ("merge", "ask"):
        assert b"Theirs" in dav.get(path)
        assert copy.files("Ours")
        (conflict,) = copy.client.conflicts()
        copy.client.resolve(conflict.id, "local")
        copy.send()
    assert winner.encode() in dav.get(path)
    assert copy.files(winner)
    assert copy.removed(loser)


@on_every_dav_server
def test_keeping_both_makes_a_second_event(dav, start):
    path = dav.put(dav.calendar, event("Base", "1"))
    copy = start(conflicts="ask")
    copy.edit("Base", "Base", "Ours")
    dav.put(path, event("Theirs", "1"))
    copy.sync()
    copy.client.resolve(copy.client.conflicts()[0].id, "both")
    copy.send()
    assert "UID:1\r" in only(dav, dav.calendar, "Theirs")
    assert "UID:1\r" not in only(dav, dav.calendar, "Ours")


def test_an_edit_of_what_was_deleted_there_can_be_sent_again(dav, start):
    dav.put(dav.calendar, event("Other"))
    path = dav.put(dav.calendar, event("Base", "1"))
    copy = start(conflicts="prefer-local")
    copy.edit("Base", "Base", "Ours")
    dav.delete(path)
    assert copy.send() == ["PUT"]
    assert "UID:1\r" in only(dav, dav.calendar, "Ours")


def test_a_deleted_item_is_kept_here_and_can_be_undone(dav, start):
    for name in "Alpha", "Bravo", "Charlie":
        dav.put(dav.calendar, event(name))
    copy = start(send_deletions=True)
    (path,) = copy.files("Alpha")
    content = path.read_bytes()
    path.unlink()
    assert copy.send() == ["DELETE"]
    assert [each.read_bytes() for each in copy.removed("Alpha")] == [content]
    (change,) = copy.client.changes()
    finished(copy.client, copy.client.undo([change.id]))
    assert only(dav, dav.calendar, "Alpha")


def test_emptying_a_calendar_asks_and_says_that_there_is_no_trash(dav, start):
    dav.put(dav.calendar, event("Alpha"))
    copy = start(send_deletions=True)
    copy.files("Alpha")[0].unlink()
    (step,) = plans.steps(copy.client.preview("mine"))
    assert "no trash" in step.heading
    assert copy.send() == []
    (question,) = copy.client.conflicts()
    assert "no trash" in question.message
    copy.client.resolve(question.id, "local")
    copy.send()
    assert not dav.paths(dav.calendar)
    assert copy.removed("Alpha")


def test_without_the_second_opt_in_a_deleted_or_renamed_file_comes_back(dav, start):
    for name in "Alpha", "Bravo":
        dav.put(dav.calendar, event(name))
    copy = start()
    before = copy.files("VEVENT")
    before[0].unlink()
    before[1].rename(before[1].with_name("Other.ics"))
    assert copy.send() == []
    assert sorted(copy.files("VEVENT")) == sorted(before)


@on_every_dav_server
def test_a_file_of_several_items_becomes_one_for_each(dav, start):
    dav.put(dav.calendar, event("There", "0"))
    copy = start()
    items = event("There", "0"), event("Fresh", "1"), event("Chore", "2", kind="VTODO")
    (copy.top / "Personal" / "all.ics").write_bytes(b"".join(items))
    assert copy.send() == ["PUT", "PUT"]
    assert all(only(dav, dav.calendar, name) for name in ("There", "Fresh", "Chore"))
    assert len(copy.files("BEGIN:VCALENDAR")) == 3
    (copy.top / "Personal" / "again.ics").write_bytes(b"".join(items))
    assert copy.send() == copy.problems() == []


def test_a_file_from_before_two_way_sync_is_known_when_renamed_and_edited(client, dav, start):
    path = dav.put(dav.calendar, event("Choir", "1", "LOCATION:Hall"))
    copy = start(two_way=[])
    client.set_two_way("mine", TwoWay(("caldav",)))
    assert copy.send() == []
    copy.edit("Choir", "Hall", "Yard")
    (file,) = copy.files("Yard")
    file.rename(file.with_name("Other.ics"))
    assert copy.send() == ["PUT"]
    assert (dav.paths(dav.calendar), copy.problems()) == ([path], [])
    assert b"Yard" in dav.get(path)


def test_a_move_is_one_request_and_no_deletion(dav, start):
    work = dav.make_calendar("Work")
    dav.put(dav.calendar, event("Alpha"))
    copy = start()
    copy.move("Alpha", "Work")
    assert copy.send() == ["MOVE"]
    assert only(dav, work, "Alpha")
    assert [path.parent.name for path in copy.files("Alpha")] == ["Work"]
    assert [change.kind for change in copy.client.changes()] == ["moved"]
    assert copy.removed("Alpha") == copy.client.conflicts() == []
    copy.edit("Alpha", "Alpha", "Fixed")
    assert copy.send() == ["PUT"]


def test_replies_that_are_lost_double_nothing(dav, start):
    work = dav.make_calendar("Work")
    for name in "Alpha", "Bravo", "Charlie", "Delta":
        dav.put(dav.calendar, event(name))
    copy = start(send_deletions=True, conflicts="ask")
    for name, change in [
        ("PUT", lambda: (copy.top / "Personal" / "new.ics").write_bytes(event("Fresh"))),
        ("PUT", lambda: copy.edit("Alpha", "Alpha", "Fixed")),
        ("MOVE", lambda: copy.move("Bravo", "Work")),
        ("DELETE", lambda: copy.files("Charlie")[0].unlink()),
    ]:
        change()
        dav.relay.once(lose_reply, when=method(name))
        assert name in copy.send()
    assert len(dav.paths(dav.calendar)) == 3
    assert len(copy.files("VEVENT")) == 4
    assert only(dav, dav.calendar, "Fixed")
    assert only(dav, work, "Bravo")
    assert copy.client.conflicts() == copy.problems() == []


def test_a_read_only_calendar_is_not_written_to(dav, start):
    def only_reading(request, forward):
        request.headers["Accept-Encoding"] = "identity"
        reply = forward(request)
        if request.method == "PROPFIND":
            reply.body = re.sub(rb"<\w+:(all|write[\w-]*|bind) ?/>", b"", reply.body)
        return reply

    dav.put(dav.calendar, event("Alpha"))
    dav.relay.switches.append(only_reading)
    copy = start()
    copy.edit("Alpha", "Alpha", "Fixed")
    assert copy.send() == []
    assert "may only read Personal" in copy.problems()[0]
    assert copy.files("Fixed")


def test_an_edit_leaves_a_linked_photo_a_link(dav, start):
    def photos(request, forward):
        return Reply(200, b"\xff\xd8\xffabc") if request.path == "/photo" else forward(request)

    dav.relay.switches.append(photos)
    dav.put(dav.book, card("Alpha", None, f"PHOTO;VALUE=uri:{dav.url}photo", "TEL:111111"))
    copy = start("carddav")
    copy.edit("/9j/YWJj", "TEL:111111", "TEL:222222")
    assert copy.send() == ["PUT"]
    assert f"{dav.url}photo" in only(dav, dav.book, "TEL:222222")
    copy.edit("/9j/YWJj", "/9j/YWJj", "/9j/eHl6")
    assert copy.send() == ["PUT"]
    assert f"{dav.url}photo" not in only(dav, dav.book, "/9j/eHl6")
    assert copy.problems() == []


@on_every_dav_server
def test_an_edit_leaves_a_card_in_its_version(dav, start):
    lines = "GENDER:F", "BDAY:--0301", "EMAIL;PREF=1:a@example.com", "NOTE:Before"
    path = dav.put(dav.book, card("Alpha", None, *lines).replace(b":3.0", b":4.0"))
    copy = start("carddav")
    copy.edit("Alpha", "Before", "After")
    copy.send()
    (sent,) = (each for each in dav.relay.requests if each.method == "PUT")
    assert sent.path == path
    assert all(line.encode() in sent.body for line in ("VERSION:4.0", *lines[:3], "NOTE:After"))


def test_a_file_in_a_new_folder_is_kept_and_listed(dav, start):
    dav.put(dav.calendar, event("Alpha"))
    copy = start(send_deletions=True)
    copy.move("Alpha", "Mine")
    (copy.top / "Mine" / "new.ics").write_bytes(event("Fresh"))
    assert copy.send() == []
    assert [path.parent.name for path in copy.files("Fresh")] == ["Mine"]
    assert [path.parent.name for path in copy.files("Alpha")] == ["Personal"]
    assert "not in a folder that the service has" in copy.problems()[0]


def test_a_new_address_must_lead_to_the_same_account(client, dav, new_dav, start):
    dav.put(dav.calendar, event("Alpha"))
    copy, other = start(), new_dav("cyrus")
    other.put(other.calendar, event("Stranger"))
    login = base64.b64encode(f"{other.name}:{PASSWORD}".encode()).decode()

    def as_other(request, forward):
        request.headers["Authorization"] = f"Basic {login}"
        return forward(request)

    other.relay.switches.append(as_other)
    with pytest.raises(BadInput, match="does not have what this copy holds"):
        client.finish_sign_in(client.begin_login("mine", url=other.url), PASSWORD)
    assert client.account_settings("mine").url == dav.url
    with dav.new_relay() as moved:
        client.finish_sign_in(client.begin_login("mine", url=moved.url), PASSWORD)
        assert copy.send() == []
        assert not dav.relay.requests
        assert not any(each.method in WRITES for each in moved.requests)
    assert (len(copy.files("VEVENT")), copy.removed("Alpha")) == (1, [])


@pytest.mark.parametrize("server_name", ["xandikos"])
def test_a_merge_sends_the_servers_other_lines_as_they_were(dav, start):
    own = "X-TAGS:one,two", "ADR:;;Flat 1,High Street;;;;", r"URL:http\://example.com"
    path = dav.put(dav.book, card("Alpha", "a", *own, "NOTE:Before"))
    copy = start("carddav")
    dav.put(path, card("Alpha", "a", *own, "NOTE:Before", "TITLE:Cook"))
    copy.edit("Alpha", "Before", "One, two")
    assert copy.send() == ["PUT"]
    assert {*own, "TITLE:Cook", r"NOTE:One\, two"} <= set(only(dav, dav.book, "Alpha").splitlines())


def test_an_edit_sends_an_events_other_lines_as_they_were():
    held = event("Alpha", "a", "X-TAGS:one,two")
    sent = EventCodec().to_send(held.replace(b"Alpha", b"A, b"), "a", held)
    assert sent == held.replace(b"Alpha", rb"A\, b")


def test_an_event_that_the_server_has_and_hides_is_not_doubled(client, dav, start):
    dav.put(dav.calendar, past_event("Aged", 40), "aged.ics")
    dav.put(dav.calendar, past_event("Shown", 5))
    copy = start()
    (copy.top / "Personal" / "twin.ics").write_bytes(copy.files("Shown")[0].read_bytes())
    assert copy.send() == []
    dav.relay.switches.append(hiding_from_lists)
    sync(client, full=True)
    assert not finished(client, client.restore("mine", "mine")).failed
    assert [each.status for each in dav.relay.requests if each.method == "PUT"] == [403]
    assert only(dav, dav.calendar, "Aged")
    assert len(copy.files("Aged")) == 1


def hiding_from_lists(request, forward):
    return forward(request) if is_multiget(request) else without_rows(b"aged.ics")(request, forward)
