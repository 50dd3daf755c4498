"""Two-way sync and restore blame the same changes when a whole request fails."""

import pytest
from msgspec.structs import replace

from desktopsync.core.errors import ItemRejected, Transient, Unreachable
from desktopsync.core.settings import Retry
from desktopsync.core.status import Errand
from desktopsync.jobs.kinds import job_for
from desktopsync.sync.results import Done
from tests.engine.fake_writes import WritableMail
from tests.engine.solo import Solo

NAMES = "abc"  # one batch


def write(directory):
    (directory / "new").mkdir(parents=True, exist_ok=True)
    for name in NAMES:
        (directory / "new" / name).write_bytes(f"Subject: {name}\r\n\r\ntext\r\n".encode())


def by_two_way_sync(solo, _):
    write(solo.two_way().sync().root / "Mail/INBOX")
    return len(solo.sync().problems)


def by_restore(solo, origin):
    write(origin / "Mail/INBOX")
    job = job_for("run", solo.name, Errand("restore", str(origin)))
    for _ in range(100):
        try:
            if isinstance(result := job.run_slice(solo.folder, solo.service, solo), Done):
                return result.report.faults
        except Unreachable:
            raise
        except Transient:  # the engine would try again
            pass
    raise AssertionError("the restore never ends")


@pytest.fixture(params=[by_two_way_sync, by_restore])
def send(request, tmp_path):
    """Sends three messages through `push`. Gives how many arrived and how many failed."""

    def send(push):
        service = WritableMail(INBOX=0)
        solo = Solo(tmp_path / "copy", service)
        retry = Retry(first_delay_s=1e-6, max_delay_s=1e-6, upload_wait_s=1e-6)
        solo.settings = replace(solo.settings, retry=retry)
        real_push = service.push
        service.push = lambda collection, changes: push(real_push, collection, changes)
        failed = request.param(solo, tmp_path / "origin")
        return len(service.folders["INBOX"]), failed

    return send


def test_a_message_that_breaks_its_request_does_not_stop_the_others(send):
    def push(real_push, collection, changes):
        for change in changes:
            if b"Subject: b" in change.body.read():
                raise Transient("The connection was closed.")
            yield from real_push(collection, [change])

    assert send(push) == (2, 1)


def test_a_refused_request_refuses_all_that_it_left_unanswered(send):
    requests = []

    def push(real_push, collection, changes):
        requests.append(changes)
        yield from real_push(collection, changes[:1])
        raise ItemRejected("The folder is full.")

    assert send(push) == (1, 2)
    assert len(requests) == 1


def test_what_gets_no_receipt_is_looked_for_and_arrives_once(send):
    def push(real_push, collection, changes):
        receipts = list(real_push(collection, changes))
        yield from receipts if changes[0].again else ()

    assert send(push) == (3, 0)


def test_a_server_that_cannot_be_reached_is_no_fault_of_the_messages(send):
    def push(*_):
        raise Unreachable("There is no route.")

    with pytest.raises(Unreachable):
        send(push)
