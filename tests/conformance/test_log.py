"""Every service's losses reach the log, once, whatever becomes of the state."""

import pytest

from desktopsync.core import registry
from desktopsync.core.change_log import CHANGE_KINDS
from desktopsync.core.tasks import State
from desktopsync.mirror.change_log import ChangeLog
from tests.conformance.backend import for_services
from tests.support import finished


def sync(client):
    task = finished(client, client.sync())
    assert (task.state, task.error) == (State.COMPLETED, None)
    return task


def logged(root, service):
    lines = (line for _, _, line in ChangeLog(root, service).forwards())
    return [line for line in lines if line.kind in CHANGE_KINDS]


@pytest.mark.parametrize("state", ["sound", "lost"])
@for_services()
def test_a_large_loss_is_logged_once_and_needs_review(client, backend, service, state, tmp_path):
    keys = [backend.add() for _ in range(10)]
    backend.add_account(client, "own", folder=(root := tmp_path / "copy"))
    sync(client)
    assert logged(root, service) == []
    backend.clock.advance(60)
    backend.change(keys[0])
    for key in keys[4:]:
        backend.delete(key)
    is_mail = registry.content_of(service) is registry.Content.MAIL
    edits = [] if service == "pop3" else ["relabelled" if is_mail else "replaced"]
    for lost in state == "lost", True:
        if lost:
            (root / f".desktopsync/{service}.db").unlink()
        sync(client)
        lines = [line for line in logged(root, service) if line.what == "item"]
        assert sorted(line.kind for line in lines) == ["deleted"] * 6 + edits
        assert all((root / n.kept).is_file() for n in lines if n.kind != "relabelled")
        waiting = [change.kind for change in client.changes() if change.needs_review]
        assert ("deleted" in waiting) == (service != "pop3")  # which keeps its mail in place
