"""Radicale and Xandikos, on loopback. They are GPL, so they run only as programs of their own."""

import base64
import http.client
from pathlib import Path

from tests.rig.httprelay import Reply, Request, exchange
from tests.rig.mailrig import HOST, PASSWORD
from tests.rig.otherservers import OtherServer

PROGRAMS = Path(__file__).parents[2] / ".venv/programs/bin"
"""Where `packaging/run tests` installs them, with vdirsyncer and khal."""


class _DavServer(OtherServer):
    protocols = ("http",)

    @classmethod
    def files(cls) -> Path:
        return PROGRAMS / cls.name

    def forward(self, request: Request) -> Reply:
        return exchange(http.client.HTTPConnection(HOST, self.ports["http"], timeout=60), request)


class Radicale(_DavServer):
    """Keeps both kinds of collection in one home, and writes each item anew in its own way."""

    name = "radicale"
    calendar_home = book_home = "/{user}/"

    def _set_up(self) -> list[str | Path]:
        (self.root / "users").touch()
        return [
            *(self.files(), "--config=", f"--server-hosts={HOST}:{self.ports['http']}"),
            *("--server-max-connections=64", "--logging-level=warning"),
            f"--storage-filesystem-folder={self.root}/home",
            "--no-storage-filesystem-fsync",
            *("--auth-type=htpasswd", f"--auth-htpasswd-filename={self.root}/users"),
            *("--auth-htpasswd-encryption=plain", "--auth-delay=0"),
            *("--auth-failed-auth-delay-min=0", "--auth-failed-auth-delay-max=0"),
        ]

    def _add_user(self, name: str) -> None:
        with (self.root / "users").open("a") as users:
            users.write(f"{name}:{PASSWORD}\n")


class Xandikos(_DavServer):
    """Keeps each collection in Git. It leaves passwords to a proxy, which `forward` is."""

    name = "xandikos"
    calendar_home, book_home = "/{user}/calendars/", "/{user}/contacts/"

    def _set_up(self) -> list[str | Path]:
        self._logins: dict[str, str] = {}
        self._environment["HOME"] = str(self.root)
        return [
            *(self.files(), "multi-user", f"--directory={self.root}/home"),
            *(f"--listen-address={HOST}", f"--port={self.ports['http']}"),
            f"--trust-x-remote-user-from={HOST}",
        ]

    def _add_user(self, name: str) -> None:
        self._logins[basic_login(name)] = name

    def forward(self, request: Request) -> Reply:
        if not (user := self._logins.get(request.headers.get("Authorization"))):
            return Reply(401, b"Log in.", {"WWW-Authenticate": 'Basic realm="Xandikos"'})
        request.headers["X-Remote-User"] = user
        return super().forward(request)


def basic_login(user: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{PASSWORD}".encode()).decode()
