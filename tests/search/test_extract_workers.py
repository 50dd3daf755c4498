"""Any typed function runs in a worker."""

import os
from contextlib import closing
from pathlib import Path

import pytest

from desktopsync.core.errors import BadInput
from desktopsync.formats.mail.headers import Headers, read_headers
from desktopsync.search.extract import extract
from desktopsync.workers import WorkerLost, Workers

JOBS = """
import os
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg

def fail(how: str) -> None:
    if how == "input":
        raise BadInput(msg("{path} cannot be read.", path="a"), remedy=msg("Choose another file."))
    if how == "system":
        open("/missing/file")
    raise ValueError("private words")

def niceness() -> int:
    return os.nice(0)
"""


@pytest.fixture
def pool():
    with closing(Workers(1, background=False)) as pool:
        yield pool


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    Path(tmp_path, "worker_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return __import__("worker_jobs")


def test_results_keep_their_types_and_messages_their_templates(pool, tmp_path):
    pool.warm(read_headers)
    assert pool.call(read_headers, b"Subject: Hello\n\n") == Headers("Hello")
    (path := tmp_path / "empty").touch()
    assert pool.call(extract, str(path), "mail").problem.template == "It is empty."


def test_errors_reach_the_caller_and_the_worker_goes_on(jobs, pool):
    with pytest.raises(BadInput) as caught:
        pool.call(jobs.fail, "input")
    assert (caught.value.message.values, caught.value.remedy) == (
        {"path": "a"},
        "Choose another file.",
    )
    with pytest.raises(FileNotFoundError):
        pool.call(jobs.fail, "system")
    with pytest.raises(WorkerLost, match="crashed the reader"):
        pool.call(jobs.fail, "bug")
    assert pool.call(jobs.niceness) == os.nice(0)
