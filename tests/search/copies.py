"""Accounts whose folders are written by hand, with no server behind them."""

import hashlib
import os
from email.utils import formatdate

import msgspec

from desktopsync.config import file
from desktopsync.daemon.searching import Library, search_offline, searched
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.folder import AccountFolder

MARCH_2024 = 1_710_504_000  # noon on the 15th
DAY = 86_400


class Copies:
    def __init__(self, profile, *names):
        self.profile, self.top = profile, profile.data_dir / "copies"
        self.parsed = 0
        """By the last search."""
        profile.create()
        self.configure(*names)
        for account in self.accounts:
            AccountFolder(account.root, account.name, account.identity, Disk()).claim()

    def configure(self, *names, **changes):
        login = {"kind": "imap", "host": "127.0.0.1", "password_command": "false"}
        accounts = {n: login | {"user": n, "folder": str(self.top / n)} | changes for n in names}
        config = {"sync": {"auto": False}, "accounts": accounts}
        self.profile.config_file.write_bytes(msgspec.json.format(msgspec.json.encode(config)))
        self.accounts = searched(file.load(self.profile.config_file))

    def write(self, place, text, at=MARCH_2024):
        """`place` starts with the account's name."""
        path = self.top / place
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        os.utime(path, (at, at))
        return path

    def mail(self, folder, subject, body="", at=MARCH_2024, **headers):
        headers = {
            "From": "Office <office@example.com>",
            "Subject": subject,
            "Date": formatdate(at),
            "Content-Type": "text/plain; charset=utf-8",
        } | headers
        text = "".join(f"{name}: {value}\r\n" for name, value in headers.items()) + f"\r\n{body}"
        return self.message(folder, text.encode(), at)

    def message(self, folder, data, at):
        stem = maildir.stem(at, 1, "1", hashlib.sha256(data).digest())
        return self.write(f"{folder}/new/{stem}", data, at)

    def hits(self, query, limit=50):
        def progress(done, _total):
            self.parsed = done

        self.parsed = 0
        return search_offline(self.profile, query, limit, progress).hits

    def library(self):
        (library := Library.of(self.profile)).catch_up()
        return library

    def titles(self, query):
        return [hit.title for hit in self.hits(query)]
