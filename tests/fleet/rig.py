"""A fleet of real worker processes on one profile, copying a simulated Workspace domain."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from desktopsync.core.errors import EngineGone, Unreachable
from desktopsync.daemon.host import connect
from desktopsync.demo.google.quota import Window
from tests.google.copies import in_cloud, on_disk
from tests.support import eventually

PROGRAM = [sys.executable, "-m", "desktopsync"]


class Fleet(AbstractContextManager):
    def __init__(self, google, profile, database, **settings):
        self.google, self.profile, self.database = google, profile, database
        self.copies = profile.data_dir / "copies"
        self.workers = []
        self.spent = []
        """(time, units) of each Gmail call, at the simulator's prices."""
        google.observer = self._note
        profile.create()
        key = google.write_key_file(profile.data_dir / "key.json")
        domain = {
            "client_id": google.workspace.client_id,
            "project": "sample-project",
            "key_command": f"cat {key}",
            "api_url": google.url,
            "admin": "user0@example.com",
            "folder": str(self.copies),
        }
        self.settings = {"domains": {"corp": domain}, **settings}
        self.configure()

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            worker.wait()

    def configure(self, **sections):
        self.settings |= sections
        self.profile.config_file.write_text(json.dumps(self.settings, indent=1))  # is YAML

    def start(self, count=1, *options):
        """Returns once they have started."""
        for _ in range(count):
            with self._log_file(len(self.workers)).open("w") as log:
                command = [*PROGRAM, "worker", "--database", self.database, *map(str, options)]
                self.workers.append(subprocess.Popen(command, env=self._environment, stderr=log))
        for worker in self.workers[-count:]:
            eventually(lambda worker=worker: self.log(worker, "start") or worker.poll() is not None)
            assert worker.poll() is None, self.log(worker)
        return self.workers[-count:]

    def log(self, worker, event=None):
        lines = self._log_file(self.workers.index(worker)).read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if event in (None, entry.get("event"))]

    def bugs(self):
        return [entry for worker in self.workers for entry in self.log(worker) if "frames" in entry]

    def run(self, *arguments, status=0):
        done = subprocess.run(
            [*PROGRAM, *arguments], env=self._environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def wait_until_synced(self, since, timeout_s=60, but=()):
        """Until every account has finished a pass after that time."""

        def synced():
            time.sleep(0.2)
            try:
                accounts = [a for a in client.accounts() if a.name not in but]
            except (Unreachable, EngineGone):
                return False
            listed = len(accounts) + len(but) == len(self.google.workspace.users)
            return listed and all((a.synced_at or 0) > since for a in accounts)

        with connect(self.profile) as client:
            eventually(synced, timeout_s)

    def inexact(self):
        """The users whose copy differs from their mailbox in any way."""
        boxes, users = self.google.mailboxes, self.google.workspace.users
        return [user for user in users if on_disk(self.copies / user) != in_cloud(boxes[user])]

    def locked_by(self, worker):
        """The users whose folder's lock it holds."""
        # Not from /proc/locks, which may skip lines if other locks change while it is read.
        users = set()
        for descriptor in Path(f"/proc/{worker.pid}/fd").iterdir():
            with suppress(FileNotFoundError):  # closed meanwhile
                file = descriptor.readlink()
                info = Path(f"/proc/{worker.pid}/fdinfo/{descriptor.name}")
                if file.match(".desktopsync/lock") and "\nlock:" in info.read_text():
                    users.add(file.parents[1].name)
        return users

    def freeze(self, worker):
        """At a moment when it is at work. Returns on whose copies."""

        def caught():
            worker.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, worker.pid, os.WSTOPPED)
            return self.locked_by(worker) or worker.send_signal(signal.SIGCONT)

        return eventually(caught)

    def most_spent_in(self, length_s):
        window, most = Window(length_s), 0
        for when, units in sorted(self.spent):
            window.add(when, units)
            most = max(most, window.total(when))
        return most

    def _note(self, name, request, reply):
        if request.path.startswith("/gmail/"):
            self.spent.append((time.time(), self.google.limits.prices.get(name, 1)))

    def _log_file(self, number):
        return self.profile.log_dir / f"worker{number}.jsonl"

    @property
    def _environment(self):
        home = str(self.profile.data_dir)
        return os.environ | {"DESKTOPSYNC_HOME": home, "HOME": home}


def fill(boxes, count):
    for box in boxes:
        for _ in range(count):
            number = len(box.ids)
            labels = [("INBOX", "UNREAD"), ("SENT",), ("STARRED",)][number % 3]
            raw = f"Subject: {number} for {box.address}\r\n\r\n{'text ' * 200}\r\n"
            box.deliver(raw.encode(), labels, time.time() - 10**6 + number)
