"""A list of Gmail's that looks whole, and is not."""
# ruff: noqa: F811

import pytest

from desktopsync.core.tasks import State
from desktopsync.demo.google import Reply
from tests.google.copies import in_cloud, on_disk
from tests.google.test_end_to_end import add, copy, engine, sync  # noqa: F401
from tests.support import finished


@pytest.mark.parametrize(
    ("call", "reply"),
    [("messages.list", {"resultSizeEstimate": 0}), ("labels.list", {"labels": []})],
)
def test_an_empty_list_removes_no_message_and_no_label(google, box, engine, copy, call, reply):
    sync(engine)
    google.inject(Reply.json(reply), call, times=None)
    assert finished(engine, engine.sync(full=True)).state is State.FAILED
    assert on_disk(copy) == in_cloud(box)
