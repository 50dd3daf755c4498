"""Local changes sent to an IMAP server at 40 ms, beside mbsync."""

import contextlib
import statistics
import time
from pathlib import Path

from tests.bench.harness import (
    benchmark,
    daemon,
    mail_account,
    new_profile,
    percentile,
    show,
    slow_link,
)
from tests.bench.mail import ROUNDS, Client, Mbsync, Ours, contents, filled
from tests.rig import mailrig, running_dovecot
from tests.support import eventually

_SETTLE_S = 3  # both programs distrust a directory that has only just changed


class TwoWay(Ours):
    options = ("--two-way",)


def toggle(path, letter):
    stem, _, letters = path.name.partition(":2,")
    letters = "".join(sorted({*letters} ^ {letter}))
    path.rename(path.parent.parent / "cur" / f"{stem}:2,{letters}")


def drafts(top):
    return sum("D" in path.name.partition(":2,")[2] for path in mailrig.messages(top))


def race(messages, folders, change, check):
    """Each has a mailbox of its own. Shows and gives the median seconds of ours and of mbsync."""
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(running_dovecot())
        port, _ = stack.enter_context(slow_link(server.imaps, rtt_ms=40))
        root, runs = stack.enter_context(new_profile()).data_dir, {}
        for name, kind in {"ours": TwoWay, "mbsync": Mbsync}.items():
            client = kind(name, server, filled(server, messages, folders, small=True), port, root)
            client.start_afresh()
            client.sync()
            runs[client] = []
        for number in range(ROUNDS):
            for client, seconds in runs.items():
                change(client, number)
                time.sleep(_SETTLE_S)
                seconds.append(client.sync()[0])
                check(client, mailrig.maildir(server.root, client.user), number)
    for client, seconds in runs.items():
        what = f"{client.name} ({min(seconds):.2f} to {max(seconds):.2f})"
        show(what, statistics.median(seconds), "s")
    return map(statistics.median, runs.values())


@benchmark
def imap_flags(count=10_000):
    """A flag changed on each of 10,000 messages in 20 folders, at 40 ms."""

    def change(client, _):
        for path in list(mailrig.messages(client.home)):
            toggle(path, "D")

    def check(client, remote, number):
        assert drafts(remote) == (0 if number % 2 else count)
        client.check()

    ours, theirs = race(count, 20, change, check)
    show("against mbsync's defaults", theirs / ours, "x", at_least=2)


@benchmark
def imap_upload(count=1_000):
    """1,000 new messages (about 21 MB) uploaded at 40 ms."""

    def change(client, number):
        inbox, writer = next(client.home.rglob("INBOX")), mailrig.Writer(number)
        for each in range(count):
            writer.deliver(inbox, each, small=False)

    def check(client, remote, number):
        assert contents(remote).total() == 1 + count * (number + 1)
        Client.check(client)

    ours, theirs = race(1, 1, change, check)
    show("against mbsync's defaults", theirs / ours, "x", at_least=1)


@benchmark
def imap_edit(count=100_000):
    """From one rename among 100,000 files in 50 folders to the flag on the server, at 40 ms."""
    with running_dovecot() as server, slow_link(server.imaps, rtt_ms=40) as (port, _):
        user, delays = filled(server, count, 50, small=True), []
        account = mail_account(server, user, port) | {"two_way": True}
        with (
            new_profile(accounts={"mail": account}) as profile,
            daemon(profile) as (client, _),
            server.connect(user) as witness,
        ):
            eventually(lambda: client.history() and not client.queue(), 300)
            inbox = Path(client.accounts()[0].folder, "Mail/INBOX")
            witness.select("INBOX", readonly=True)
            for number, path in enumerate(sorted(mailrig.messages(inbox))[:10], 1):
                time.sleep(_SETTLE_S)
                started = time.perf_counter()
                toggle(path, "D")
                eventually(lambda n=number: len(witness.search(None, "DRAFT")[1][0].split()) == n)
                delays.append(time.perf_counter() - started)
    show("median of 10", percentile(delays, 0.5), "s")
    show("worst of 10", max(delays), "s", at_most=3)
