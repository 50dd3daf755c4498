import json

import pytest

from tests.calendar_.parts import Follower, Pusher, open_source
from tests.google.parts import ADDRESS


@pytest.fixture
def main(google):
    return google.calendar.calendars(ADDRESS)[ADDRESS]


@pytest.fixture
def connect(google, tmp_path):
    sources = []

    def connect(**options):
        sources.append(open_source(google, tmp_path, **options))
        return sources[-1]

    yield connect
    for source in sources:
        source.close()


@pytest.fixture
def source(connect):
    return connect()


@pytest.fixture
def follower(source):
    return Follower(source)


@pytest.fixture
def pusher(connect):
    return Pusher(connect(two_way=["calendar"]))


@pytest.fixture
def writes(google):
    """The calls that would change something: their names, ids and bodies."""
    seen = []

    def note(name, request, reply):
        if name.startswith("events.") and request.method != "GET":
            seen.append((name, request.path.split("/events/")[1], json.loads(request.body or "{}")))

    google.observer = note
    yield seen
    assert google.calendar.mails == []
