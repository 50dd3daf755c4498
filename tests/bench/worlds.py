"""Services at a 40 ms round trip, filled from `random`, each able to check a copy of itself.

Quotas are lifted on both sides, since a wait for quota would hide the program's own time.
"""

import base64
import dataclasses
import hashlib
import math
import random
from collections import Counter
from datetime import date, timedelta

from desktopsync.demo.google import GoogleSimulator
from desktopsync.demo.google.calendar_store import at
from desktopsync.demo.yuque import YuqueSimulator
from tests.bench.harness import slow_link
from tests.bench.mail import contents, filled
from tests.bench.mail_two_way import drafts, toggle
from tests.bench.yuque import lake
from tests.google.parts import ADDRESS, UNPACED
from tests.rig import mailrig, running_dovecot

_LIFTED = 10**12
CONFIG = {
    "sync": {"auto": False, "brake_items": _LIFTED},
    "services": dict.fromkeys(("gmail", "calendar", "contacts", "drive"), UNPACED)
    | {"yuque": {"user_units_per_second": None, "user_calls_per_hour": None}},
}


class World:
    """`count` items of one `service`. `edit` changes some in a copy, and `edited` counts them."""

    files, text = "", b""

    def check(self, copy):
        assert sum(self.text in path.read_bytes() for path in copy.glob(self.files)) == self.count

    def edit(self, copy, count):
        for path in random.sample(sorted(copy.glob(self.files)), count):
            path.write_bytes(path.read_bytes().replace(self.text, b"Edited"))


class Imap(World):
    service = "imap"

    def __init__(self, stack, count, folders=20, small=False):
        self.direct = stack.enter_context(running_dovecot())
        self.count, self.user = count, filled(self.direct, count, folders, small=small)
        door = f"{self.service}s"
        self.port, _ = stack.enter_context(slow_link(getattr(self.direct, door), rtt_ms=40))
        self.server = dataclasses.replace(self.direct, **{door: self.port})

    def add(self, client, name, user=None):
        getattr(client, f"add_{self.service}")(
            name,
            user=user or self.user,
            host=mailrig.HOST,
            port=self.port,
            ca_file=self.server.ca_file,
            password=mailrig.PASSWORD,
        )

    def held(self, user=None):
        return mailrig.maildir(self.server.root, user or self.user)

    def check(self, copy):
        report = mailrig.verify(self.server.root, copy, user=self.user)
        assert report.exact, report

    def edit(self, copy, count):
        for path in random.sample(sorted(mailrig.messages(copy)), count):
            toggle(path, "D")

    def edited(self):
        return drafts(self.held())


class GiantImap(Imap):
    def __init__(self, stack, kilobytes):
        super().__init__(stack, 1, 1)
        with self.direct.connect(self.user) as sender:
            for number in range(3):
                body = base64.encodebytes(random.randbytes(kilobytes * 730))
                sender.append("INBOX", None, None, b"Subject: %d\r\n\r\n%b" % (number, body))
        self.count += 3
        self.direct.warm(self.user)


class Pop3(Imap):
    service = "pop3"

    def check(self, copy):
        assert contents(copy) == contents(self.held())


class Google(World):
    def __init__(self, stack, count, *, google=None, address=ADDRESS, delay_s=0.04, **shape):
        self.google = google = google or stack.enter_context(GoogleSimulator())
        self.count, self.address, google.delay_s = count, address, delay_s
        for api in google, google.calendar, google.people, google.drive:
            api.limits.units_per_minute = _LIFTED
        self.box = google.add_user(address)
        self.fill(**shape)

    def add(self, client, name, services=None):
        secrets = self.google.write_client_file(client.profile.data_dir / "client.json")
        options = {"services": services or [self.service], "api_url": self.google.url}
        self.allow(client, client.begin_add_google(name, client_secrets=secrets, **options))

    def allow(self, client, sign_in):
        self.google.approve(sign_in.url, self.address)
        client.finish_sign_in(sign_in)

    def check_pages(self, call, size):
        """The fewest that the page size allows, and one for a sync with nothing new."""
        pages = math.ceil(self.count / size) + 1
        assert self.google.calls[call] <= pages * len(self.google.mailboxes), self.google.calls


class Gmail(Google):
    service = "gmail"

    def fill(self):
        writer = mailrig.Writer(random.randrange(10**9))
        self.sent = Counter(writer.message(number, small=False) for number in range(self.count))
        for raw in self.sent:
            self.box.deliver(raw)

    def check(self, copy):
        assert Counter(path.read_bytes() for path in mailrig.messages(copy)) == self.sent

    def edit(self, copy, count):
        for path in random.sample(sorted(mailrig.messages(copy)), count):
            toggle(path, "F")

    def edited(self):
        return sum("STARRED" in message.labels for message in self.box.messages.values())


class Calendar(Google):
    service, files, text = "calendar", "Calendar/*/*.ics", b"Meeting"

    def fill(self):
        """One in eight is a series with a changed and a cancelled date."""
        self.calendar = calendar = self.google.calendar.calendars(self.address)[self.address]
        guests = [{"email": f"team{n}@example.com", "responseStatus": "accepted"} for n in range(3)]
        self.ids = []
        for number in range(self.count):
            day = date(2012, 1, 1) + timedelta(days=random.randrange(5000))
            zone = random.choice(("Europe/Berlin", "America/New_York", "Asia/Tokyo"))
            times = at(f"{day}T10:00", zone), at(f"{day}T11:00", zone)
            id = calendar.add(
                f"Meeting {number}", *times, attendees=guests, description="Agenda " * 30
            )
            self.ids.append(id)
            if number % 8 == 0:
                calendar.change(id, recurrence=["RRULE:FREQ=WEEKLY"])
                calendar.change_date(id, times[0], location="Room 2")
                calendar.cancel_date(id, at(f"{day + timedelta(days=7)}T10:00", zone))

    def check(self, copy):
        super().check(copy)
        self.check_pages("events.list", 2000)  # with their dates, a page of 2,500

    def edited(self):
        return sum("Edited" in self.calendar.events[id]["summary"] for id in self.ids)


class Contacts(Google):
    service, files, text = "contacts", "Contacts/*.vcf", b"Buyer"

    def fill(self):
        """One in twenty has a photo."""
        self.book = book = self.google.people.books[self.address]
        groups = [book.create_group(f"Group {number}") for number in range(40)]
        for number in range(self.count):
            book.add(
                f"Sample {number}",
                groups=[random.choice(groups)],
                photo=None if number % 20 else random.randbytes(40_000),
                emailAddresses=[{"value": f"sample{number}@example.com", "type": "work"}],
                phoneNumbers=[{"value": "+1 202 555 0100", "type": k} for k in ("mobile", "Desk")],
                addresses=[{"streetAddress": f"{number} Example Street", "city": "Sampleton"}],
                organizations=[{"name": "Example Ltd", "title": "Buyer"}],
                birthdays=[{"date": {"month": 6, "day": 20}}],
            )

    def check(self, copy):
        super().check(copy)
        self.check_pages("people.connections.list", 1000)

    def edited(self):
        return sum("Edited" in repr(person) for person in self.book.people.values())


class Drive(Google):
    service, files, text = "drive", "Drive/My Drive/*/*.bin", b"Sample"

    def fill(self, per_folder=50, most_bytes=20_000, giant_bytes=0):
        self.store, self.items = self.google.drive.stores[self.address], {}
        for number in range(self.count):
            if number % per_folder == 0:
                folder = self.store.add_folder(f"Folder {number // per_folder}")
            noise = random.randbytes(random.randrange(most_bytes))
            content = giant_bytes + len(noise) if giant_bytes else self.text + noise
            id = self.store.add_file(f"{number}.bin", content, folder)
            self.items[f"Folder {number // per_folder}", f"{number}.bin"] = id
        self.sums = self.sums_now()

    def sums_now(self):
        return {place: self.store.items[id].content.md5 for place, id in self.items.items()}

    def check(self, copy):
        paths = copy.glob(self.files)
        assert {p.parts[-2:]: hashlib.md5(p.read_bytes()).hexdigest() for p in paths} == self.sums

    def edited(self):
        return len(self.sums_now().items() - self.sums.items())


class Yuque(World):
    service, files, text = "yuque", "Yuque/Book/Part */*.md", b"Opening"

    def __init__(self, stack, count):
        self.yuque = stack.enter_context(YuqueSimulator(None, _LIFTED, _LIFTED, delay_s=0.04))
        self.count, self.token = count, self.yuque.add_user("owner")
        self.book = self.yuque.add_book("owner", "Book", "book")
        groups = [self.book.add_group(f"Part {number}") for number in range(20)]
        for number in range(count):
            when = self.yuque.clock.now() - (count - number) * 3600
            content = lake(f"Opening {random.random()}.")
            self.book.add_doc(f"Page {number}", lake=content, parent=random.choice(groups), at=when)

    def add(self, client, name):
        client.add_yuque(name, self.token, host=self.yuque.url)

    def edited(self):
        return sum("Edited" in repr(doc) for doc in self.book.docs.values())
