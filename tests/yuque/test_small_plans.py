"""Fifty calls a day, and what is said while they or a colleague's draft hold work up."""

import pytest

from desktopsync.connectors.yuque.api import whoami
from desktopsync.connectors.yuque.settings import Yuque
from desktopsync.core.change import Discard
from desktopsync.core.errors import Throttled, Transient
from desktopsync.core.tasks import State, Wait
from tests.support import eventually, finished
from tests.yuque.backend import LOGIN
from tests.yuque.test_end_to_end import computer  # noqa: F401
from tests.yuque.test_source import DAY_S, reader, yuque  # noqa: F401


@pytest.mark.parametrize(("pages", "trial", "fewest"), [(1, True, 11), (3, False, 20)])
def test_many_books_leave_calls_for_pages_from_the_first_day(yuque, computer, pages, trial, fewest):  # noqa: F811
    yuque.per_day = 50
    for number in range(22):
        book = yuque.add_book(LOGIN, f"Book {number}")
        for page in range(pages):
            book.add_doc(f"Page {page}", "text")
    yuque.clock.advance(60)
    home = computer(trial=trial)

    def copied():
        return len(list(home.book.parent.glob("*/Page*.md")))

    def rests():
        queue = home.client.queue()
        now = yuque.clock.now()
        return not queue or any(
            t.waiting_for is Wait.QUOTA and t.resume_at > now + 3600 for t in queue
        )

    tasks = home.client.sync()
    eventually(rests)
    assert (copied() >= fewest, home.client.problems()) == (True, [])
    for _ in range(3):
        if copied() < 22 * pages:
            yuque.clock.advance(DAY_S + 900)
            home.client.sync()
            eventually(rests)
    assert finished(home.client, tasks).state is State.COMPLETED
    assert (copied(), dict(yuque.refusals)) == (22 * pages, {})


@pytest.mark.parametrize("headers_show_day", [True, False])
def test_a_day_that_another_program_has_spent_is_called_a_day(reader, yuque, headers_show_day):  # noqa: F811
    yuque.per_day, yuque.unverified.headers_show_day = 50, headers_show_day
    reader.meter.learn_calls_per_day(50)
    id = reader.book.add_doc("Page", "text")
    reader.sync()
    for _ in range(50 - len(yuque.calls)):
        whoami(yuque.url, reader.token, Yuque())
    with pytest.raises(Throttled, match=r"daily|for the day") as waiting:
        reader.fetch(reader[id])
    assert waiting.value.until > yuque.clock.now() + 3600 or not headers_show_day


def test_a_deletion_that_stays_held_is_not_tried_over_and_over(reader):  # noqa: F811
    id = reader.book.add_doc("Page", "text")
    reader.book.add_doc("Child", "text", parent=id)
    reader.sync()
    first, second = (reader.push(Discard(reader[id])).error for _ in range(2))
    assert (isinstance(first, Transient), second.soon) == (True, True)
