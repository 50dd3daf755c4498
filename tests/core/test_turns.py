from concurrent.futures import ThreadPoolExecutor

import pytest

from desktopsync.core import turns


def work(items):
    with turns.in_turn(items):
        return items


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as pool:
        yield pool


def test_bulk_work_waits_for_its_turn_and_a_few_items_do_not(pool, monkeypatch):
    monkeypatch.setattr(turns, "_LONGEST_WAIT_S", 60)
    with turns.in_turn(1000):
        bulk = pool.submit(work, 1000)
        assert pool.submit(work, 1).result(10) == 1
        assert not bulk.done()
    assert bulk.result(10) == 1000


def test_a_turn_that_never_ends_stops_no_other(pool):
    with turns.in_turn(1000):
        assert pool.submit(work, 1000).result(10) == 1000
