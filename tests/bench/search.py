"""Building the index beside mbsync and notmuch, and searching a large one."""

import itertools
import statistics
import subprocess
import time
from collections import Counter

from desktopsync.daemon.searching import search_offline
from tests.bench.harness import (
    PROGRAM,
    SCALE,
    SEED,
    benchmark,
    daemon,
    environment,
    new_profile,
    show,
)
from tests.bench.mail import Mbsync, Ours, filled, race, timed
from tests.rig import mailrig, running_dovecot
from tests.search.copies import Copies
from tests.support import eventually


class OursIndexed(Ours):
    def sync(self):
        return timed([PROGRAM, "sync"], env=self.env)

    def check(self):
        super().check()
        command = [PROGRAM, "search", "to:user@example.org", "--json", "--limit=1000000"]
        found = subprocess.run(command, env=self.env, capture_output=True, check=True).stdout
        assert found.count(b'"removed"') == int(10_000 * SCALE)


class MbsyncAndNotmuch(Mbsync):
    def sync(self):
        config = self.home / "notmuch-config"
        config.write_text(f"[database]\npath={self.home}/mail\n")
        download_s, peak = super().sync()
        return download_s + timed(["notmuch", f"--config={config}", "new", "--quiet"])[0], peak


@benchmark
def index():
    """Download and index of 10,000 messages (about 210 MB) on loopback."""
    with running_dovecot() as server:
        user = filled(server, int(10_000 * SCALE), 20, small=False)
        ours, peak = race(server, user, server.imaps, {"ours": OursIndexed})
        peers = {"mbsync and notmuch new": MbsyncAndNotmuch}
        theirs, _ = race(server, user, server.imaps, peers, rounds=1)
    show("against mbsync and notmuch", theirs / ours, "x", at_least=10)
    show("peak memory of the largest process", peak, "MB")


def fill(copies, messages):
    """Folder k gets a share of 1/k. Gives the queries, by what each is a case of."""
    writer, counts = mailrig.Writer(SEED), Counter()
    folders = writer.rng.choices(range(1, 51), [1 / k for k in range(1, 51)], k=messages)
    for number, folder in enumerate(folders):
        data = writer.message(number, small=True)
        copies.message(f"mail/Mail/Folder {folder}", data, 1_500_000_000 + number * 600)
        if number < 2000:
            counts.update(data.decode().partition("\n\n")[2].split())
    latin = [word for word, _ in counts.most_common() if word.isascii() and word.isalpha()]
    chinese = next(word for word in counts if not word.isascii())
    common, second, rare = latin[0], latin[1], latin[-1]
    long = next(word for word in latin if len(word) > 4)
    return {
        "the commonest word": f"{common} ",
        "the two commonest": f"{common} {second} ",
        "a rare word": f"{rare} ",
        "a common and a rare word": f"{common} {rare} ",
        "a phrase of common words": f'"{common} {second}"',
        **{f"a prefix of {n}": long[:n] for n in range(1, 6)},
        "a prefix of a word in every message": "exampl",
        "a prefix of 2,000 words": "sende",
        "one Chinese character": chinese[0],
        "two Chinese characters": chinese[:2],
        "from:": "from:sender7@example.net",
        "subject: with a common word": f"subject:{common} ",
        "a small label and a common word": f"label:folder-50 {common} ",
        "a date and a common word": f"before:2015 {common} ",
        "only operators": "kind:mail account:mail",
        "only a minus": f"-{common}",
        "a common word in nothing of its kind": f"kind:event {common} ",
        "OR": f"{common} OR {rare} ",
        "brackets of folders and words": f"(in:folder-1 OR in:folder-2) ({second} OR is:starred) ",
        "a minus before brackets": f"{common} -(in:folder-1 OR {second}) ",
        "is:unread": "is:unread ",
        "is:read, which none is": "is:read ",
        "larger:, which few are": "larger:4K ",
        "smaller: and a common word": f"smaller:1K {common} ",
        "older_than:": "older_than:2y ",
        "cc: and filename:": f"cc:{common} OR filename:{common} ",
        "word*": f"{long[:4]}* {common} ",
        "inside words": f"{long[1:]} ",
        "inside 2,000 words": "ender ",
        "inside an address": "from:der7@example.net ",
        "inside words, with no hit": "qqqzzz ",
    }


def median_ms(action, rounds=7):
    def once():
        started = time.perf_counter()
        action()
        return 1000 * (time.perf_counter() - started)

    return statistics.median(once() for _ in range(rounds))


@benchmark
def search():
    """Searching and browsing 300,000 messages."""
    with new_profile() as profile:
        queries = fill(Copies(profile, "mail"), int(300_000 * SCALE))
        time.sleep(2)  # a directory that has only just changed is listed every time
        show("building the index", median_ms(lambda: search_offline(profile, ""), 1) / 1000, "s")
        show("its size", (profile.data_dir / "index.db").stat().st_size / 1e6, "MB", at_most=1333)

        def cold():
            command = [PROGRAM, "search", queries["the commonest word"]]
            subprocess.run(command, env=environment(profile), capture_output=True, check=True)

        show("a cold command, with no engine", median_ms(cold), "ms", at_most=250)
        with daemon(profile) as (client, _):
            eventually(lambda: not client.search("").indexing)
            show("a cold command, with an engine", median_ms(cold), "ms", at_most=250)
            ask(client, queries)


def ask(client, queries):
    """The engine remembers its last answers, so each round has a query of its own."""
    years = itertools.count(1000)

    def fresh_ms(call, query, *options):
        return median_ms(lambda: call(f"after:{next(years)} {query}", *options), 5)

    for what, query in queries.items():
        found, most = len(client.search(query).hits), 250 if "inside" in what else 50
        show(f"{what} ({found} hits)", fresh_ms(client.search, query), "ms", at_most=most)
    (account,) = client.library()
    folder = max(account.children, key=lambda node: node.count)
    show("opening the largest folder", fresh_ms(client.search, folder.query, 100), "ms", at_most=50)
    for what, node in (("that folder", folder), ("the account", account)):
        for sort in ("newest", "oldest", "largest", "sender"):
            page = 100, node.count * 9 // 10, sort
            took_ms = fresh_ms(client.search, node.query, *page)
            show(f"far down {what}, {sort} first", took_ms, "ms", at_most=100)
    common = queries["the commonest word"]
    show("best match, commonest word", fresh_ms(client.search, common, 50, 0, "best"), "ms")
    show("its totals", fresh_ms(client.totals, common), "ms")
    show("top senders", median_ms(client.top_senders), "ms")
    show("the tree", median_ms(client.library), "ms")
    path = client.search(common).hits[0].path
    show("a thread", median_ms(lambda: client.thread(path)), "ms", at_most=50)
