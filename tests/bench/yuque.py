"""A book of 1,000 documents, times SCALE, at 40 ms a call and Yuque's quotas, beside elog.

To install elog: npm install --prefix /tmp/elog --ignore-scripts @elog/cli@0.14.7
ELOG names another copy of its program.
"""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pygit2

from desktopsync.auth.vault import MemoryVault
from desktopsync.config.file import put
from desktopsync.daemon.host import Host
from desktopsync.demo.yuque import YuqueSimulator, card
from desktopsync.ipc.client import Client
from tests.bench.harness import (
    PROGRAM,
    SCALE,
    benchmark,
    daemon,
    environment,
    need,
    new_profile,
    percentile,
    show,
)
from tests.support import eventually
from tests.yuque.sharing import bare, git

ELOG = Path(os.environ.get("ELOG", "/tmp/elog/node_modules/.bin/elog"))
DOCS = round(1000 * SCALE)
SENTENCE = "这是一段示例文字, and this is a sample sentence that goes with it. "
EVENTS_PER_S = 2200  # offered, so that keeping up with 2,000 shows as more than that
BURST_S, SENDERS, EDITS_PER_S = 5, 20, 100


def lake(mark):
    """About 4 KB of text, in the markup of Yuque's editor."""

    def element(tag, id, inside):
        return f'<{tag} data-lake-id="{id}" id="{id}">{inside}</{tag}>'

    def text(tag, id, words):
        return element(tag, id, element("span", f"s{id}", words))

    blocks = ['<!doctype lake><meta name="doc-version" content="1" />', text("p", "mark", mark)]
    for n in range(4):
        blocks.append(text("h2", f"h{n}", f"Section {n}"))
        blocks += [text("p", f"p{n}{m}", SENTENCE * 3) for m in range(3)]
        blocks.append(f"<ul>{''.join(text('li', f'l{n}{m}', SENTENCE) for m in range(3))}</ul>")
    return "".join(blocks) + card("codeblock", mode="python", code="print(1)", id="code")


@contextlib.contextmanager
def service():
    # elog has Yuque's address built in, so nothing but loopback may exist.
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "use tests/bench/run"
    with YuqueSimulator(delay_s=0.04) as yuque:
        token, book = yuque.add_user("owner"), yuque.add_book("owner", "Book", "book")
        groups = [book.add_group(f"Part {number}") for number in range(20)]
        for number in range(DOCS):
            content, at = lake(f"Text {number}."), time.time() - (DOCS - number) * 3600
            book.add_doc(f"Page {number}", lake=content, parent=groups[number % 20], at=at)
        yield yuque, token, book


@contextlib.contextmanager
def our_profile(yuque, token, account=None, **config):
    with new_profile(**config) as profile:
        folder = profile.data_dir / "copy"
        with Host(profile, vault=MemoryVault(), scheduling=False):
            Client(profile).add_yuque(
                "bench", host=yuque.url, token_command=f"echo {token}", folder=folder, disabled=True
            )
        for key, value in {"enabled": True, **(account or {})}.items():
            put(profile.config_file, ("accounts", "bench", key), value)
        yield profile, folder / "Yuque" / "Book"


def two_runs(who, yuque, copy, command, **options):
    """Whole processes. Gives the time of the first sync, and the time and calls of the second."""
    figures = []
    for what in "first sync", "nothing changed":
        time.sleep(1)  # so that no earlier call counts against this second's hundred
        yuque.calls.clear()
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)
        figures.append((time.perf_counter() - started, len(yuque.calls)))
        show(f"{who}, {what}: time", figures[-1][0], "s")
        show(f"{who}, {what}: calls", figures[-1][1])
        texts = {page.stem: page.read_text() for page in copy.glob("Part */*.md")}
        assert all(f"Text {number}." in texts[f"Page {number}"] for number in range(DOCS))
    show(f"{who}: calls refused", yuque.refusals.total())
    return figures[0][0], *figures[1]


def elog(who, **options):
    with service() as (yuque, token, _), tempfile.TemporaryDirectory(prefix="bench-") as home:
        login = {"baseUrl": f"{yuque.url}/api/v2", "token": token, "login": "owner", "repo": "book"}
        local = {"outputDir": "copy", "filename": "title", "format": "markdown", "catalog": True}
        config = {
            "write": {"platform": "yuque", "yuque": login | options},
            "deploy": {"platform": "local", "local": local},
            "image": {"enable": False},
        }
        Path(home, "elog.config.js").write_text(f"module.exports = {json.dumps(config)}")
        env = {"PATH": os.environ["PATH"], "HOME": home}
        return two_runs(who, yuque, Path(home, "copy"), [ELOG, "sync"], cwd=home, env=env)


@benchmark
def yuque():
    """A first sync and an unchanged book. elog makes no commits."""
    need(ELOG, "see tests/bench/yuque.py")
    with service() as (simulator, token, _), our_profile(simulator, token) as (profile, copy):
        first_s, again_s, calls = two_runs(
            "DesktopSync", simulator, copy, [PROGRAM, "sync"], env=environment(profile)
        )
        assert not pygit2.Repository(copy).status()
    peer_first_s, peer_again_s, _ = elog("elog")
    elog("elog, 4 at once", limit=4)  # its default is 3, and 5 can pass 100 calls a second
    floor_s = (DOCS + DOCS / 100 + 2) / 100
    show("first sync: share of elog's time", first_s / peer_first_s, "x", at_most=1)
    show("first sync: against 100 calls a second", first_s / floor_s, "x", at_most=1.25)
    show("nothing changed: calls", calls, at_most=3)
    show("nothing changed: share of elog's time", again_s / peer_again_s, "x", at_most=0.25)


class Hooked:
    """A book whose edits reach a running daemon by webhook alone."""

    def __init__(self, book, copy, url):
        self.book, self.ids, self.url = book, list(book.docs), urlsplit(url)
        self.repository = pygit2.Repository(copy)

    def edit(self, number, mark):
        self.book.edit(self.ids[number], lake=lake(mark))
        return json.dumps(self.book.webhook_event(self.ids[number], "update")).encode()

    def connect(self):
        return contextlib.closing(HTTPConnection(self.url.netloc))

    def post(self, connection, event):
        connection.request("POST", self.url.path, event, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        assert (reply.status, reply.read()) == (200, b"")

    def committed(self, number, mark):
        path = f"Part {number % 20}/Page {number}.md"
        return mark.encode() in self.repository.revparse_single(f"HEAD:{path}").data

    def latency_ms(self, number):
        event, started = self.edit(number, "Edited."), time.perf_counter()
        with self.connect() as connection:
            self.post(connection, event)
        eventually(lambda: self.committed(number, "Edited."))
        return (time.perf_counter() - started) * 1000

    def send(self, sender, marks):
        """One sender's share, on a kept connection. Each edit is announced many times."""
        own, started = range(sender, min(DOCS, 200), SENDERS), time.perf_counter()
        with self.connect() as connection:
            for count in range(EVENTS_PER_S * BURST_S // SENDERS):
                time.sleep(max(0, started + count * SENDERS / EVENTS_PER_S - time.perf_counter()))
                edits, repeat = divmod(count, EVENTS_PER_S // EDITS_PER_S)
                if not repeat:
                    number = own[edits % len(own)]
                    marks[number] = f"Burst {edits}."
                    event = self.edit(number, marks[number])
                self.post(connection, event)


@benchmark
def yuque_webhook():
    """Single edits, then 5 s of events of 20 KB each, which announce 500 edits."""
    config = {"webhook": {"port": 8780}, "sync": {"interval_s": 3600}}
    with (
        service() as (simulator, token, book),
        our_profile(simulator, token, **config) as (profile, copy),
        daemon(profile) as (client, _),
    ):
        eventually(lambda: client.history() and not client.queue(), 120)
        hooked, times = Hooked(book, copy, client.webhook_url("bench")), []
        simulator.calls.clear()
        for number in range(min(DOCS, 60)):
            time.sleep(0.5)
            times.append(hooked.latency_ms(number))
        show("webhook to commit: calls", len(simulator.calls) / len(times))
        show("webhook to commit: median", percentile(times, 0.5), "ms")
        show("webhook to commit: p95", percentile(times, 0.95), "ms", at_most=200)

        simulator.calls.clear()
        marks, started = {}, time.perf_counter()
        with ThreadPoolExecutor(SENDERS) as pool:
            list(pool.map(hooked.send, range(SENDERS), [marks] * SENDERS))
        ended = time.perf_counter()
        rate = EVENTS_PER_S * BURST_S / (ended - started)
        show("burst: events accepted", rate, "/s", at_least=2000)

        def missing():
            return sum(not hooked.committed(*last) for last in marks.items())

        while missing() and time.perf_counter() - ended < 30:
            time.sleep(0.2)
        show("burst: last commit after", time.perf_counter() - ended, "s")
        show("burst: calls", len(simulator.calls))
        show("burst: documents whose last edit is in no commit", missing(), at_most=0)


@benchmark
def yuque_git():
    """Two-way sync with a remote: from `git commit` to Yuque, and a sync with nothing to do."""
    with service() as (simulator, token, book), tempfile.TemporaryDirectory() as top:
        remote, trace = bare(Path(top, "remote.git")), Path(top, "trace")
        account = {"two_way": True, "books": {"remotes": {"Book": remote}}}
        with our_profile(simulator, token, account, sync={"interval_s": 3600}) as (profile, copy):
            with daemon(profile) as (client, _):
                eventually(lambda: client.history() and not client.queue(), 120)
                times = [commit_to_yuque_s(book, copy, number) for number in range(min(DOCS, 20))]
                eventually(lambda: not client.queue())
            show("commit to Yuque: median", percentile(times, 0.5), "s")
            show("commit to Yuque: p95", percentile(times, 0.95), "s", at_most=1)

            # Git logs each of its own runs, if the person's settings ask for that.
            Path(top, "config").write_text(f"[trace2]\nnormalTarget = {trace}\n")
            env = environment(profile) | {"GIT_CONFIG_GLOBAL": f"{top}/config"}
            for _ in "catching up", "nothing changed":
                trace.write_text("")
                simulator.calls.clear()
                subprocess.run([PROGRAM, "sync"], check=True, stdout=subprocess.DEVNULL, env=env)
            assert git(copy, "rev-parse", "main") == git(remote, "rev-parse", "main")
            runs = trace.read_text()
            assert runs
            show("nothing changed, with a remote: calls", len(simulator.calls), at_most=3)
            show("nothing changed: fetches", runs.count("cmd_name fetch"), at_most=1)
            show("nothing changed: pushes", runs.count("cmd_name push"), at_most=0)


def commit_to_yuque_s(book, copy, number):
    """The commit comes right after the save, as from an editor's button.

    Always one page, since edits of much of a small book would wait for a yes.
    """
    time.sleep(3)
    page, id = copy / "Part 0/Page 0.md", next(iter(book.docs))
    page.write_text(page.read_text().replace("Text 0.", f"Text 0. Commit {number}."))
    git(copy, "commit", "-m", "Edit", "--", page)
    started = time.perf_counter()
    eventually(lambda: f"Commit {number}." in book.docs[id]["body_lake"])
    return time.perf_counter() - started
