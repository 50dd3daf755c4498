"""A change whose reply was lost is no rival of the next change to the same message."""

from desktopsync.demo.google import Wire
from tests.google.test_two_way import ids, start  # noqa: F401


def test_a_message_archived_and_moved_back_ends_in_the_inbox(google, box, ids, start):  # noqa: F811
    def move_back(name, *_):
        if name == "messages.modify":
            google.observer = None
            copy.move(0, "Inbox")

    copy = start()
    copy.move(0, "Archive")
    google.observer = move_back
    google.inject(Wire.LOST, "messages.modify")
    copy.sync()
    copy.sync()
    assert google.calls["messages.modify"] == 2
    assert "INBOX" in box.messages[ids[0]].labels
    assert copy.file(0).parent.parent.name == "Inbox"
