"""Drive beside rclone and curl: whole processes, TLS, 40 ms, Google's quotas, checked copies."""

import contextlib
import hashlib
import json
import os
import random
import socket

from desktopsync.auth.vault import MemoryVault
from desktopsync.config.file import Several, load, put
from desktopsync.demo.google import GoogleSimulator
from desktopsync.demo.google.drive_store import ROOT
from desktopsync.demo.google.oauth import TOKEN_PATH
from desktopsync.demo.server import Server
from desktopsync.demo.tls import loopback_context
from desktopsync.mirror.folder import NAMES_FILE
from tests.bench.harness import (
    PROGRAM,
    SCALE,
    SEED,
    benchmark,
    environment,
    new_profile,
    show,
    slow_link,
)
from tests.bench.mail import timed
from tests.drive.parts import engine
from tests.google.parts import ADDRESS

API_HOST = "www.googleapis.com"


class Front(Server):
    """The simulator behind TLS. To rclone it is a proxy that answers for Google by itself."""

    def __init__(self, google, folder):
        self.context, self.ca_file = loopback_context(folder, API_HOST)
        super().__init__(google.answer, google.clock)

    def finish_request(self, request, client_address):
        if request.recv(1, socket.MSG_PEEK) == b"C":
            with request.makefile("rb") as head:
                assert head.readline().split()[:2] == [b"CONNECT", f"{API_HOST}:443".encode()]
                while head.readline().strip():
                    pass
            request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with self.context.wrap_socket(request, server_side=True) as secure:
            super().finish_request(secure, client_address)


class Race:
    """One Drive, and the programs that copy it."""

    def __init__(self, stack, **link):
        # rclone has Google's address built in, so nothing but loopback may exist.
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "use tests/bench/run"
        self.google = google = stack.enter_context(GoogleSimulator())
        google.add_user(ADDRESS)
        self.store, self._files = google.drive.stores[ADDRESS], {}
        profile, vault = stack.enter_context(new_profile()), MemoryVault()
        with engine(google, profile, vault):
            pass
        self._home = profile.data_dir
        self.our_copy, self.their_copy = self._home / "copy/Drive/My Drive", self._home / "theirs"
        self._front = front = Front(google, self._home)
        stack.callback(front.stop)
        self._port, _ = stack.enter_context(slow_link(front.port, rtt_ms=40, **link))
        self._url = f"https://127.0.0.1:{self._port}"
        changes = Several(services=["drive"], api_url=self._url)
        put(profile.config_file, ("accounts", "work"), changes)
        self._env = environment(profile) | {
            "PYTHON_KEYRING_BACKEND": "tests.bench.keyring.Keyring",
            "SIMULATOR_LOGIN": vault.get(load(profile.config_file).accounts["work"].id),
            "REQUESTS_CA_BUNDLE": str(front.ca_file),
        }

    def fill(self, count, per_folder, size):
        for number in range(count):
            if number % per_folder == 0:
                name = f"Folder {number // per_folder}"
                folder = self.store.add_folder(name)
            id = self.store.add_file(f"{number}.bin", size(number), folder)
            self._files[f"{name}/{number}.bin"] = self.store.items[id]
        self._sums = {path: item.content.md5 for path, item in self._files.items()}

    def seed(self, top):
        """Spares a first download that would take an hour's quota."""
        for name, item in self._files.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_bytes(b"".join(item.content.chunks()))
            os.utime(top / name, (item.modified_at, item.modified_at))

    def ours(self):
        return self._run([PROGRAM, "sync"], self.our_copy, self._env)

    def rclone(self, *options):
        token = {"access_token": self._token(), "expiry": "2100-01-01T00:00:00Z"}
        remote = {
            "TYPE": "drive",
            "CLIENT_ID": self.google.oauth.client_id,
            "CLIENT_SECRET": self.google.oauth.client_secret,
            "TOKEN": json.dumps(token),
            "TOKEN_URL": self.google.url + TOKEN_PATH,
            "ROOT_FOLDER_ID": ROOT,
        }
        env = {f"RCLONE_CONFIG_SAMPLE_{key}": value for key, value in remote.items()}
        env |= {"PATH": os.environ["PATH"], "HOME": str(self._home)}
        env["https_proxy"] = f"http://127.0.0.1:{self._port}"
        command = ["rclone", "sync", "sample:", self.their_copy, "--ca-cert", self._front.ca_file]
        return self._run([*command, *options], self.their_copy, env)

    def curl(self):
        ((name, item),) = self._files.items()
        command = ["curl", "-qsSf", "--noproxy", "*", "--cacert", self._front.ca_file]
        command += ["--oauth2-bearer", self._token(), "--create-dirs", "-o", self.their_copy / name]
        url = f"{self._url}/drive/v3/files/{item.id}?alt=media"
        return self._run([*command, url], self.their_copy, None)

    def _token(self):
        return list(self.google.oauth.access_tokens)[-1]

    def _run(self, command, top, env):
        """Seconds and MB. Each program starts with a whole minute's quota."""
        self.google._api_quotas.clear()
        self.google.calls.clear(), self.google.refusals.clear(), self.store.downloads.clear()
        result, found = timed(command, env=env), {}
        for path in top.rglob("*"):
            if path.is_file() and path.name != NAMES_FILE:
                with path.open("rb") as file:
                    found[str(path.relative_to(top))] = hashlib.file_digest(file, "md5").hexdigest()
        assert found == self._sums
        return result


@benchmark
def drive_small():
    """A first download of 2,000 files of 1 to 20 KB, in 40 folders."""
    with contextlib.ExitStack() as stack:
        race, count, dice = Race(stack), int(2000 * SCALE), random.Random(SEED)
        race.fill(count, 50, lambda _: dice.randbytes(dice.randrange(1000, 20_000)))
        ours, _ = race.ours()
        limits = race.google.drive.limits
        allowed_s = 60 * count * limits.prices["files.get_media"] / limits.units_per_minute
        show("DesktopSync", ours, "s")
        show("of the quota's steady rate", 100 * allowed_s / ours, "%")
        show("calls refused", race.google.refusals.total(), at_most=0)
        theirs, _ = race.rclone()
        show("rclone", theirs, "s")
        show("speed against rclone", theirs / ours, "x", at_least=2)


@benchmark
def drive_idle():
    """Nothing changed among 100,000 files, in 1,000 folders."""
    with contextlib.ExitStack() as stack:
        race = Race(stack)
        race.fill(int(100_000 * SCALE), 100, lambda number: b"%d" % number)
        race.seed(race.our_copy), race.seed(race.their_copy)
        first, peak_mb = race.ours()
        show("first listing, with the files already there", first, "s")
        show("its memory", peak_mb, "MB")
        ours, _ = race.ours()
        show("DesktopSync", ours, "s")
        show("calls, with the one for a token", race.google.calls.total(), at_most=2)
        for options, target in ((), 10), (("--fast-list",), None):
            name, (theirs, _) = " ".join(["rclone", *options]), race.rclone(*options)
            assert not race.store.downloads
            show(name, theirs, "s")
            show(f"speed against {name}", theirs / ours, "x", at_least=target)


@benchmark
def drive_large():
    """One file of 2 GB, at 400 Mbit/s."""
    with contextlib.ExitStack() as stack:
        race = Race(stack, mbit=400)
        race.fill(1, 1, lambda _: int(2e9 * SCALE))
        (ours, peak_mb), (theirs, _) = race.ours(), race.curl()
        show("DesktopSync", ours, "s")
        show("curl", theirs, "s")
        show("time against curl", ours / theirs, "x", at_most=1.1)
        show("memory", peak_mb, "MB", at_most=120)
