"""One soak: storms with kills, a stretch without them, and then the comparison."""

import contextlib
import errno
import random
import re
import statistics
import subprocess
import time
from collections import Counter

import msgspec

from desktopsync.config.file import put
from desktopsync.config.profile import Profile
from desktopsync.core.errors import BadInput, EngineGone
from desktopsync.demo.google import GoogleSimulator, Limits
from desktopsync.demo.yuque import YuqueSimulator
from tests.dav.parts import add_dav
from tests.rig import running, running_dovecot
from tests.rig.davuser import DavUser
from tests.rig.httprelay import Relay
from tests.rig.mailrig import HOST, PASSWORD, Proxy
from tests.rig.otherservers import Cyrus
from tests.soak import dav, mail, services
from tests.soak.daemon import Daemon
from tests.soak.faults import Faults
from tests.soak.model import Model
from tests.support import eventually

_ADDRESS = "owner@example.com"
_GOOGLE = "gmail", "calendar", "contacts", "drive"
_TWO_WAY = {"two_way": True, "send_deletions": True}
_HARSH_SHARE = 0.6
_REST_S = 6
_RECOVER_S = 60


def _config(secrets):
    unpaced = {"user_units_per_minute": None, "project_units_per_minute": None, "page_size": 20}
    file = f'{secrets}/"$DESKTOPSYNC_SECRET_ID"'
    return {
        "sync": {"interval_s": 3, "full_interval_s": 40, "poll_s": 1, "settle_s": 0.2}
        | {"batch_size": 5, "history_size": 50, "brake_s": 5},
        "retry": {"first_delay_s": 0.1, "max_delay_s": 1, "task_delay_s": 0.5},
        "services": dict.fromkeys(_GOOGLE, unpaced) | {"yuque": {"user_calls_per_hour": None}},
        "secrets": {
            "store": "command",
            "get_command": f"sh -c 'cat {file} 2>/dev/null || true'",
            "set_command": f"sh -c 'cat > {file}.new && mv {file}.new {file}'",
        },
    }


class Soak:
    """The profile and the copies are on `disk`, which gets filled. `scratch` is elsewhere."""

    def __init__(self, stack, disk, scratch, seed):
        self._rng, self._disk, self._output = random.Random(seed), disk, scratch / "daemon.log"
        profile = Profile.at(disk / "profile")
        profile.create()
        profile.config_file.write_bytes(msgspec.json.format(msgspec.json.encode(_config(scratch))))
        self.daemon = Daemon(profile, stack.enter_context(self._output.open("ab")))
        server = stack.enter_context(running_dovecot(connections=100))
        links = [stack.enter_context(Proxy(port)) for port in (server.imaps, server.pop3s)]
        self.faults = Faults(seed, self.daemon, disk, links)
        google = GoogleSimulator(limits=Limits(units_per_minute=10**9))
        yuque = YuqueSimulator(per_hour=10**9)
        for simulator in google, yuque:
            self.faults.spoil(simulator)
            stack.enter_context(simulator)
        for api in google.calendar, google.people, google.drive:
            api.limits.units_per_minute = 10**9
        user = stack.enter_context(DavUser(stack.enter_context(running(Cyrus))))
        feed = dav.Feed()
        publisher = stack.enter_context(Relay(feed.reply, tls=False))
        for relay in user.relay, publisher:
            relay.switches.append(self.faults.switch)
        kinds = [
            mail.imap(disk / "imap", server),
            mail.pop3(disk / "pop3", server),
            mail.gmail(disk / "google", google.add_user(_ADDRESS)),
            services.calendar(disk / "google", google.calendar.calendars(_ADDRESS)[_ADDRESS]),
            services.contacts(disk / "google", google.people.books[_ADDRESS]),
            services.drive(disk / "google", google.drive.stores[_ADDRESS]),
            services.yuque(disk / "yuque", yuque.add_book("writer", "Handbook")),
            dav.caldav(disk / "dav", user),
            dav.carddav(disk / "dav", user),
            dav.ical(disk / "feed", feed),
        ]
        self.models = [Model(kind, seed) for kind in kinds]

        self.daemon.keep_running()
        stack.callback(self.daemon.kill)
        eventually(lambda: self.daemon.accounts() is not None, 60)
        client = self.daemon.client
        for name, link, more in ("imap", links[0], _TWO_WAY), ("pop3", links[1], {}):
            place = {"host": HOST, "port": link.port, "ca_file": server.ca_file}
            add = getattr(client, f"add_{name}")
            add(name, user=name, password=PASSWORD, folder=disk / name, **place, **more)
        sign_in = client.begin_add_google(
            "google",
            client_secrets=google.write_client_file(scratch / "client.json"),
            services=_GOOGLE,
            api_url=google.url,
            folder=disk / "google",
            **_TWO_WAY,
        )
        google.approve(sign_in.url, _ADDRESS)
        client.finish_sign_in(sign_in)
        token = yuque.add_user("writer")
        client.add_yuque("yuque", token, host=yuque.url, folder=disk / "yuque", **_TWO_WAY)
        put(profile.config_file, ("accounts", "yuque", "books", "send_saves_after_s"), 0)
        add_dav(client, "dav", user, folder=disk / "dav", **_TWO_WAY)
        client.add_ical("feed", f"{publisher.url}team.ics", folder=disk / "feed")

    def run(self, seconds):
        self.faults.network = self.faults.harsh = True
        self._work(seconds * _HARSH_SHARE)
        self.faults.harsh = False
        quarter_s = seconds * (1 - _HARSH_SHARE) / 4
        self._work(quarter_s)  # the process is still loading its code
        self.faults.network = False
        usage = {"rest before": self._rest()}
        self.faults.network = True
        usage["work"] = self._work(3 * quarter_s)
        self.faults.network = False
        usage["rest after"] = self._rest()
        faults = self._recover()
        if not faults:  # what only the state has wrong shows when it is compared afresh
            self.daemon.client.sync(full=True)
            faults = self._recover()
        faults += log_faults(self._output.read_text(), self.daemon.deaths)
        edits = sum((model.edits for model in self.models), Counter())
        return {"faults": faults, "edits": edits, "injected": self.faults.counts, "usage": usage}

    def _work(self, seconds):
        end, samples = time.monotonic() + seconds, []
        while time.monotonic() < end:
            self.faults.tick()
            synced_at = self._look_after()
            if synced_at and not self.faults.harsh:
                samples.append(self.daemon.usage())
            for model in self._rng.sample(self.models, 4):
                with self.daemon.frozen(), _unless_the_disk_objects():
                    model.edit(synced_at.get(model.kind.name) or 0)
            time.sleep(0.2)
        return samples

    def _rest(self):
        """Samples with no edits, from when every source has synced and so has its watches."""
        began = time.time()
        while time.time() < began + _RECOVER_S:
            self.faults.tick()
            synced_at = self._look_after()
            if all((synced_at.get(model.kind.name) or 0) > began + 1 for model in self.models):
                break
            time.sleep(0.2)
        end, samples = time.monotonic() + _REST_S, []
        while time.monotonic() < end:
            samples.append(self.daemon.usage())
            time.sleep(0.2)
        return samples

    def _look_after(self):
        """Restart it, and say yes to mass changes. Gives when each service last synced."""
        self.daemon.keep_running()
        accounts = self.daemon.accounts() or []
        if any(account.conflicts_waiting for account in accounts):
            with contextlib.suppress(EngineGone, BadInput):
                for asked in self.daemon.client.conflicts():
                    if asked.kind == "brake":
                        self.daemon.client.resolve(asked.id, "local")
        return {each.name: each.synced_at for account in accounts for each in account.services}

    def _recover(self):
        """Nobody asks for a sync: it has to recover by itself."""
        began = time.time()
        while True:
            time.sleep(1)
            self.faults.tick()
            synced_at = self._look_after()
            with self.daemon.frozen():
                faults = [fault for model in self.models for fault in model.faults()]
                faults += leftovers(self._disk)
            for name in (model.kind.name for model in self.models):
                if (synced_at.get(name) or 0) < began + 1:
                    faults.append(f"{name} has stopped syncing")
            if synced_at:
                client = self.daemon.client
                faults += [f"{p.service} {p.item}: {p.cause}" for p in client.problems()]
                faults += [f"{a.name}: {a.error}" for a in client.accounts() if a.error]
            if not faults or time.time() > began + _RECOVER_S:
                return faults + repository_faults(self._disk / "yuque/Yuque/Handbook")


@contextlib.contextmanager
def _unless_the_disk_objects():
    """It is full, the folder is not downloaded yet, or Dovecot has just renamed the file."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.ENOENT):
            raise


def log_faults(log, deaths):
    """It may refuse to start on a full disk, if it says so. It may not end in any other way."""
    faults = [line for line in log.splitlines() if not line.startswith("{") or "hit a bug" in line]
    if deaths > len(re.findall("The daemon cannot run: .* is full", log)):
        faults.append("The daemon ended by itself.")
    return faults[:10]


def leftovers(disk):
    patterns = "*/.desktopsync/*.tmp/*", "*/Mail/*/tmp/*", "**/*.damaged", "**/.git/**/*.lock"
    return [f"{path} is left over" for pattern in patterns for path in disk.glob(pattern)]


def repository_faults(book):
    faults = []
    for command in ["fsck", "--no-dangling"], ["status", "--porcelain"]:
        done = subprocess.run(["git", "-C", book, *command], capture_output=True, text=True)
        if done.returncode or done.stdout:
            faults.append(f"git {command[0]}: {done.stdout}{done.stderr}")
    return faults


def growth(usage):
    """Early and late medians. Threads and handles are compared at rest.

    A failed request stops its source's watches until the next good sync, and each takes six or
    seven threads with it. Under faults, the count therefore says how many sources are failing.
    """
    third = max(1, len(usage["work"]) // 3)
    at_work = usage["work"][:third], usage["work"][-third:]
    at_rest = usage["rest before"], usage["rest after"]
    return {
        name: [statistics.median(sample[name] for sample in part) for part in parts]
        for name, parts in {"memory": at_work, "threads": at_rest, "handles": at_rest}.items()
    }
