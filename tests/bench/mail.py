"""IMAP and POP3 beside mbsync and mpop: whole processes in turn, durable writes, checked copies."""

import hashlib
import os
import random
import signal
import statistics
import subprocess
import time
from collections import Counter
from pathlib import Path

from tests.bench.harness import (
    PROGRAM,
    SCALE,
    benchmark,
    daemon,
    mail_account,
    need,
    new_profile,
    percentile,
    show,
    slow_link,
)
from tests.rig import mailrig, running_dovecot
from tests.rig.mailrig import HOST, PASSWORD
from tests.support import eventually

ROUNDS = int(os.environ.get("ROUNDS", 3))


def timed(*commands, env=None, timeout_s=None):
    """Runs them side by side. Gives the seconds and the largest peak memory in MB."""
    need("time"), need(commands[0][0])
    os.sync()
    started = time.perf_counter()
    # GNU time, as a child of this large process would start with its peak.
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    processes = [
        subprocess.Popen(["time", "-f%M", *c], env=env, process_group=0, **pipes) for c in commands
    ]
    try:
        said = [process.communicate(timeout=timeout_s)[1] for process in processes]
    finally:
        for process in processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    seconds = time.perf_counter() - started
    assert not any(process.returncode for process in processes), said
    return seconds, max(int(text.split()[-1]) for text in said) * 1024 / 1e6


def contents(top):
    """mbsync and mpop change line ends and add header fields, so only the rest is compared."""
    found = Counter()
    for path in top.rglob("*"):
        if path.parent.name in ("cur", "new"):
            head, _, body = path.read_bytes().replace(b"\r\n", b"\n").partition(b"\n\n")
            found[hashlib.sha256(head.partition(b"Message-ID:")[2][:30] + body).digest()] += 1
    return found


class Client:
    """One program, with a folder of its own under `root`."""

    def __init__(self, name, server, user, port, root):
        self.name, self.server, self.user, self.port = name, server, user, port
        self.home = root / name.replace(" ", "-")

    def start_afresh(self):
        """The last copy is set aside: just after a mass deletion, ext4 makes files slowly."""
        if self.home.exists():
            self.home.rename(self.home.with_name(f"{self.home.name}-{time.time_ns()}"))
        self.home.mkdir()
        self.prepare()

    def check(self):
        assert contents(self.home) == contents(mailrig.maildir(self.server.root, self.user))


class Ours(Client):
    kind = "imap"
    options = ()

    def prepare(self):
        """As a user would, so that the timed run reads the usual config.yaml."""
        account = mail_account(self.server, self.user, self.port, self.kind)
        options = [f"--{key.replace('_', '-')}={v}" for key, v in account.items() if key != "kind"]
        self.env = os.environ | dict.fromkeys(("HOME", "DESKTOPSYNC_HOME"), str(self.home))
        timed([PROGRAM, "add", self.kind, "mail", *options, *self.options], env=self.env)

    def sync(self):
        return timed([PROGRAM, "sync", "--no-index"], env=self.env)

    def check(self):
        report = mailrig.verify(self.server.root, self.home / "DesktopSync/mail", user=self.user)
        assert report.exact, report


class OursByPop3(Ours):
    kind = "pop3"
    check = Client.check


class Mbsync(Client):
    processes = 1

    def prepare(self):
        (self.home / "mail").mkdir()
        shares = [[0, []] for _ in range(self.processes)]
        sizes = {
            name: sum(file.stat().st_size for file in (path / "cur").iterdir())
            for name, path in mailrig.folders(self.server.root, self.user).items()
        }
        for name in sorted(sizes, key=sizes.get, reverse=True):
            share = min(shares)
            share[0] += sizes[name]
            share[1].append(f'"{mailrig.encode_folder(name)}"')
        split = self.processes > 1
        for number, (_, names) in enumerate(shares):
            (self.home / f"{number}.rc").write_text(
                f"IMAPStore far\nHost localhost\nPort {self.port}\nUser {self.user}\n"
                f"Pass {PASSWORD}\nSSLType IMAPS\nCertificateFile {self.server.ca_file}\n"
                + ("DisableExtension COMPRESS=DEFLATE\n" if split else "")
                + f"\nMaildirStore near\nPath {self.home}/mail/\nInbox {self.home}/mail/INBOX\n"
                "SubFolders Verbatim\n\nChannel all\nFar :far:\nNear :near:\nCreate Near\n"
                f"SyncState *\nPatterns {' '.join(names) if split else '*'}\n"
            )

    def sync(self, **limit):
        return timed(*(["mbsync", "-qqac", path] for path in self.home.glob("*.rc")), **limit)


class SplitMbsync(Mbsync):
    """Tuned by hand: folders shared out by size, and no compression."""

    processes = 8


class Mpop(Client):
    def prepare(self):
        for part in ("cur", "new", "tmp"):
            (self.home / part).mkdir()

    def sync(self, **limit):
        options = {
            "host": HOST,
            "port": self.port,
            "user": self.user,
            "passwordeval": f"echo {PASSWORD}",
            "tls": "on",
            "tls-starttls": "off",
            "tls-trust-file": self.server.ca_file,
            "keep": "on",
            "delivery": f"maildir,{self.home}",
            "uidls-file": self.home / "uidls",
        }
        return timed(["mpop", "--quiet", *(f"--{k}={v}" for k, v in options.items())], **limit)


def race(server, user, port, kinds, *, fresh=True, rounds=ROUNDS):
    """Each one's median seconds, in the order given, and the first one's peak memory."""
    with new_profile() as place:
        clients = [kind(name, server, user, port, place.data_dir) for name, kind in kinds.items()]
        runs = {client: [] for client in clients}
        for client in [] if fresh else clients:
            client.start_afresh()
            client.sync()
            time.sleep(2)  # both programs distrust a directory that has only just changed
        for _ in range(rounds):
            for client in clients:
                if fresh:
                    client.start_afresh()
                runs[client].append(client.sync())
        medians = []
        for client in clients:
            client.check()
            seconds = [run[0] for run in runs[client]]
            medians.append(statistics.median(seconds))
            show(f"{client.name} ({min(seconds):.2f} to {max(seconds):.2f})", medians[-1], "s")
        return *medians, max(run[1] for run in runs[clients[0]])


def filled(server, messages, folders, *, small):
    user = f"user{random.randrange(10**9)}"
    mailrig.generate(server.root, messages, folders, seed=int(user[4:]), small=small, user=user)
    server.warm(user)
    return user


@benchmark
def imap_far():
    """First download of 10,000 messages (about 210 MB) at a 40 ms round trip."""
    with running_dovecot() as server, slow_link(server.imaps, rtt_ms=40) as (port, _):
        kinds = {"ours": Ours, "mbsync": Mbsync, "8 mbsyncs": SplitMbsync}
        ours, one, split, peak = race(server, filled(server, 10_000, 20, small=False), port, kinds)
    show("against mbsync's defaults", one / ours, "x", at_least=4)
    show("against 8 hand-split mbsync processes", split / ours, "x", at_least=1)
    show("peak memory", peak, "MB", at_most=120)


@benchmark
def imap_near():
    """The same on loopback."""
    with running_dovecot() as server:
        user = filled(server, 10_000, 20, small=False)
        ours, one, _ = race(server, user, server.imaps, {"ours": Ours, "mbsync": Mbsync})
    show("against mbsync's defaults", one / ours, "x", at_least=2)


@benchmark
def imap_capped():
    """The same at 40 ms and 100 Mbit/s."""
    with running_dovecot() as server, slow_link(server.imaps, rtt_ms=40, mbit=100) as (port, down):
        user = filled(server, 10_000, 20, small=False)
        theirs, _ = race(server, user, port, {"mbsync": Mbsync}, rounds=1)
        wire_s = down() * 8 / 100e6  # mbsync compresses everything
        ours, _ = race(server, user, port, {"ours": Ours}, rounds=3)
        empty = {"ours, start-up and a mailbox of one message": Ours}
        start_s, _ = race(server, filled(server, 1, 1, small=True), port, empty, rounds=3)
    show("wire time of the compressed bytes", wire_s, "s")
    show("against mbsync's defaults", theirs / ours, "x")
    show(
        "over the wire time, start-up aside", 100 * ((ours - start_s) / wire_s - 1), "%", at_most=10
    )


@benchmark
def imap_unchanged():
    """Nothing changed among 100,000 messages in 50 folders, at 40 ms."""
    with running_dovecot() as server, slow_link(server.imaps, rtt_ms=40) as (port, _):
        user, kinds = filled(server, 100_000, 50, small=True), {"ours": Ours, "mbsync": Mbsync}
        ours, one, _ = race(server, user, port, kinds, fresh=False)
    show("against mbsync's defaults", one / ours, "x", at_least=8)


@benchmark
def pop3():
    """First download of 10,000 messages by POP3, at 40 ms."""
    with running_dovecot() as server, slow_link(server.pop3s, rtt_ms=40) as (port, _):
        user = filled(server, 10_000, 1, small=False)
        ours, mpop, peak = race(server, user, port, {"ours": OursByPop3, "mpop": Mpop})
    show("against mpop", mpop / ours, "x", at_least=3)
    show("peak memory", peak, "MB", at_most=120)


@benchmark
def push():
    """From the server's announcement of a message to its file, at 40 ms."""
    time_pushes("10,000 messages in 20 folders", 10_000, 20)
    time_pushes("100,000 in INBOX", 100_000, 1)


def time_pushes(what, messages, folders):
    with running_dovecot() as server, slow_link(server.imaps, rtt_ms=40) as (port, _):
        user = filled(server, int(messages * SCALE), folders, small=True)
        with (
            new_profile(accounts={"mail": mail_account(server, user, port)}) as profile,
            daemon(profile) as (client, _),
        ):
            eventually(lambda: client.history() and not client.queue(), 300)
            show_pushes(what, server, user, client)


def show_pushes(what, server, user, client):
    inbox, delays = Path(client.accounts()[0].folder, "Mail/INBOX/new"), []
    with server.connect(user) as sender, server.connect(user) as witness:
        witness.select("INBOX", readonly=True)
        witness.send(b"w IDLE\r\n")  # straight to the server, so it hears with no delay
        for number in range(20):
            time.sleep(2)
            before, body = inbox.stat().st_mtime_ns, b"Subject: %d\r\n\r\nNew.\r\n" % number
            sender.append("INBOX", None, None, body)
            while b"EXISTS" not in witness.readline():
                pass
            announced = time.perf_counter()
            while inbox.stat().st_mtime_ns == before:
                time.sleep(0.002)
            delays.append(time.perf_counter() - announced)
            assert max(inbox.iterdir()).read_bytes() == body
        witness.send(b"DONE\r\n")
        while not witness.readline().startswith(b"w "):
            pass
    show(f"{what}: median of 20", percentile(delays, 0.5), "s")
    show(f"{what}: worst of 20", max(delays), "s", at_most=0.25)


@benchmark
def memory():
    """Peak memory of a first download on loopback."""
    with running_dovecot() as server:
        user = filled(server, 1, 1, small=True)
        with server.connect(user) as sender:
            lines = (os.urandom(38).hex().encode() for _ in range(150_000_000 // 78))
            sender.append(
                "INBOX", None, None, b"Subject: Large\r\n\r\n" + b"\r\n".join(lines) + b"\r\n"
            )
        for port, kind in ((server.imaps, Ours), (server.pop3s, OursByPop3)):
            *_, peak = race(server, user, port, {f"by {kind.kind}": kind}, rounds=1)
            show(f"one message of 150 MB, by {kind.kind}", peak, "MB", at_most=120)


@benchmark
def million():
    """Peak memory with 1,000,000 messages of about 1 KB in 10 folders, on loopback."""
    with running_dovecot() as server, new_profile() as place:
        user = filled(server, 1_000_000, 10, small=True)
        ours = Ours("ours", server, user, server.imaps, place.data_dir)
        ours.start_afresh()
        for what in ("first download", "next sync", "the one after", "after losing the state"):
            if "losing" in what:
                (ours.home / "DesktopSync/mail/.desktopsync/imap.db").unlink()
            seconds, peak = ours.sync()
            show(f"{what} ({seconds:.1f} s)", peak, "MB", at_most=120)
        ours.check()
