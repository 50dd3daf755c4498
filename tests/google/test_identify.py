"""Confirming imported files, whichever way Gmail's search and sizes work."""

import pytest

from desktopsync.core.model import Claim
from desktopsync.demo.google import api_error


def claims_for(box):
    """Three files that are what they say, and one that was cut short."""
    claims = []
    for number in range(4):
        raw = b"Message-ID: <%d@example.com>\r\n\r\n" % number + b"Text\r\n" * 500
        size = len(raw) - 600 * (number == 3)
        claims.append(Claim(box.deliver(raw), f"<{number}@example.com>", size, exact=number == 2))
    return claims


def confirmed(reader, claims):
    answers = {c: id for batch in reader.source.identify(claims) for c, id in batch.items()}
    return [answers[claim] == claim.id for claim in claims]


@pytest.mark.parametrize(
    ("braces", "size_error", "expected"),
    [
        (True, 0, [True, True, True, False]),
        (False, 0, [True, True, True, False]),
        (True, 7, [True, True, False, False]),
        (False, 7, [False] * 4),
        (True, 300, [False] * 4),
    ],
)
def test_what_cannot_be_confirmed_is_left_to_be_downloaded(
    box, reader, braces, size_error, expected
):
    box.knows_braces, box.size_error = braces, size_error
    assert confirmed(reader, claims_for(box)) == expected


def test_a_forbidden_message_does_not_stop_the_others(google, box, reader):
    claims = claims_for(box)
    google.inject(api_error(403, "forbidden", "Forbidden"), item=claims[2].id)
    assert confirmed(reader, claims) == [True, True, False, False]
