"""What the restore tests share."""

import hashlib
import json
import os
import uuid

from desktopsync.core.tasks import State
from tests.support import add_imap, eventually, finished

OLD, NEW = "old@example.com", "new@example.com"
ARRIVED = 1_500_000_000


class Computer:
    def __init__(self, client, home):
        self.client, self.home = client, home

    def add_imap(self, name, server, user, **changes):
        add_imap(self.client, name, server, user, folder=self.home / name, **changes)
        return self.home / name

    def add_google(self, name, google, address, services, allow=True):
        flow = self.client.begin_add_google(
            name,
            client_secrets=google.write_client_file(self.home / "client.json"),
            api_url=google.url,
            folder=self.home / name,
            services=services,
        )
        google.approve(flow.url, address)
        self.client.finish_sign_in(flow)
        if allow:
            google.approve((flow := self.client.begin_allow_restore(name)).url, address)
            self.client.finish_sign_in(flow)
        return self.home / name

    def reports(self, tasks):
        """By service, once the syncs that follow have ended too."""
        done = [finished(self.client, [task]) for task in tasks]
        assert [(task.state, task.error) for task in done] == [(State.COMPLETED, None)] * len(done)
        eventually(lambda: not self.client.queue())
        return {task.service: task.report for task in done}

    def sync(self, name):
        self.reports(self.client.sync(name))

    def restore(self, origin, to="new", **options):
        (report,) = self.reports(self.client.restore(origin, to, **options)).values()
        return report

    def put_back(self, path):
        (report,) = self.reports([self.client.put_back(path)]).values()
        return report.counts


def nobody():
    """A user of Dovecot whose mailbox is empty."""
    return f"user{uuid.uuid4().hex}"


def message(subject):
    return (
        f"From: Billing <billing@example.com>\r\nSubject: {subject}\r\n"
        f"Date: Fri, 14 Jul 2017 02:40:00 +0000\r\n"
        f"Message-ID: <{subject}@example.com>\r\n\r\nText\r\n"
    ).encode()


def write_mail(root, folder, subject, flags="", labels=(), data=None):
    """Into a copy whose account is gone."""
    (directory := root / "Mail" / folder / "cur").mkdir(parents=True, exist_ok=True)
    data = message(subject) if data is None else data
    stem = f"{ARRIVED}.{'0' * 12}-{subject}.{hashlib.sha256(data).hexdigest()[:16]}.desktopsync"
    (path := directory / f"{stem}:2,{flags}").write_bytes(data)
    os.utime(path, (ARRIVED, ARRIVED))
    if labels:
        with open(root / "Mail/labels.jsonl", "a") as file:
            print(json.dumps({"file": stem, "labels": labels}), file=file)


def mark_as_gmail(root):
    (root / ".desktopsync").mkdir(parents=True)
    marker = {"format": 1, "account": f"{OLD} at Google", "separator": ":"}
    (root / ".desktopsync/account.json").write_text(json.dumps(marker))


def contents(root):
    return {
        str(path.relative_to(root)): (path.read_bytes(), path.stat().st_mtime_ns)
        for path in root.rglob("*")
        if path.is_file()
    }


def named(report, label):
    return {f.path: f.detail for f in report.findings if f.label == label}
