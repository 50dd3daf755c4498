"""A named pipe stands for a file whose reading never ends."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

from desktopsync.core.errors import Interrupted, SyncError
from desktopsync.search.extract import Document, Extractors
from desktopsync.search.extract.document import MB


@pytest.fixture
def mail(tmp_path):
    def mail(subject: object) -> tuple[str, str]:
        (path := tmp_path / f"m{subject}").write_text(f"Subject: {subject}\n\nHello")
        return str(path), "mail"

    return mail


@pytest.fixture
def endless(tmp_path):
    os.mkfifo(path := tmp_path / "endless.txt")
    return str(path), "file"


def processes(pool: Extractors) -> list[psutil.Process]:
    return [
        psutil.Process(worker._process.pid)
        for worker in [*pool._workers._idle, *pool._workers._busy]
    ]


def test_documents_come_in_order_from_workers_of_low_priority(mail):
    with closing(Extractors(2)) as pool:
        assert [d.title for d in pool.map(map(mail, range(400)))] == list(map(str, range(400)))
        workers = processes(pool)
        assert [worker.nice() >= 10 for worker in workers] == [True, True]
    assert not any(worker.is_running() for worker in workers)
    with pytest.raises(Interrupted):
        list(pool.map([mail(1)]))


def test_a_file_that_hangs_is_blamed_alone(mail, endless):
    with closing(Extractors(1, seconds=0.6)) as pool:
        found = list(pool.map([mail(1), endless, mail(2)]))
    assert [document.text for document in found] == ["Hello", "", "Hello"]
    assert found[1] == Document("endless.txt", problem="Reading it took more than 0.6 seconds.")


def test_a_message_outlives_an_attachment_that_eats_memory(tmp_path):
    (path := tmp_path / "big").write_text(
        "Subject: Heavy\nContent-Type: text/html\nContent-Disposition: attachment; filename=a.html"
        "\n\n" + "<p>a" * 1_000_000
    )
    with closing(Extractors(1, memory=100 * MB)) as pool:
        [found] = pool.map([(str(path), "mail")])
    assert (found.title, found.attachments) == ("Heavy", ["a.html"])
    assert found.problem == "Reading it took more than 100 MB of memory."


def test_a_crash_is_blamed_on_its_file_and_work_goes_on(mail, endless):
    with closing(Extractors(1)) as pool, ThreadPoolExecutor() as threads:
        list(pool.map([mail(1)]))
        [worker] = processes(pool)
        asked = threads.submit(list, pool.map([endless]))
        while not pool._workers._busy:
            os.sched_yield()
        worker.kill()
        assert asked.result() == [Document("endless.txt", problem="Reading it crashed the reader.")]
        assert [document.title for document in pool.map([mail(2)])] == ["2"]


def test_an_idle_worker_ends_and_another_starts_when_needed(mail):
    with closing(Extractors(1, idle_s=0.3)) as pool:
        list(pool.map([mail(1)]))
        [worker] = processes(pool)
        worker.wait(30)
        assert [document.title for document in pool.map([mail(2)])] == ["2"]


def test_workers_end_with_their_parent(mail):
    script = (
        "from desktopsync.search.extract import Extractors\n"
        f"pool = Extractors(); list(pool.map([{mail(1)!r}])); print(flush=True); input()"
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", script], stdin=pipe, stdout=pipe) as parent:
        parent.stdout.readline()
        [worker] = psutil.Process(parent.pid).children()
        parent.kill()
    with suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            os.sched_yield()


def test_the_bundle_is_its_own_worker(mail, monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", sys.executable.rpartition("/")[0] + "/desktopsync")
    with closing(Extractors(1)) as pool:
        assert [document.title for document in pool.map([mail(1)])] == ["1"]


def test_no_file_is_blamed_for_a_worker_that_cannot_start(mail, monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with closing(Extractors(1)) as pool, pytest.raises(SyncError, match="will not start"):
        list(pool.map([mail(1)]))
