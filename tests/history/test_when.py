from datetime import UTC, datetime

import pytest

from desktopsync.core.errors import BadInput
from desktopsync.core.when import past_moment

NOW = datetime(2026, 6, 10, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("3d", NOW - 3 * 86_400),
        (" 1.5H ", NOW - 5_400),
        ("90m", NOW - 5_400),
        ("2w", NOW - 14 * 86_400),
        ("2026-06-10T11:00Z", NOW - 3_600),
        ("2026-06-10 13:30:00+02:00", NOW - 1_800),
        ("2026-05-31T14:00", datetime(2026, 5, 31, 14).timestamp()),
        ("2026-05-31", datetime(2026, 5, 31).timestamp()),
        ("2026-05", datetime(2026, 5, 1).timestamp()),
        (NOW - 5, NOW - 5),
    ],
)
def test_dates_and_ages_are_read(typed, meant):
    assert past_moment(typed, NOW) == meant


@pytest.mark.parametrize("typed", ["", "3", "-3d", "3 moons", "2026-02-30", "31/05/2026", "nan"])
def test_anything_else_is_refused_with_examples(typed):
    with pytest.raises(BadInput, match=r"neither a date nor an age.*3d"):
        past_moment(typed, NOW)


def test_the_future_is_refused():
    with pytest.raises(BadInput, match="2026-06-12 is in the future"):
        past_moment("2026-06-12", NOW)
