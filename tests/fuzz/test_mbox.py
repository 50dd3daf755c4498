"""No message is lost, split or changed, however an mbox is cut into chunks or damaged."""

import io
from pathlib import Path
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from desktopsync.formats.mail.saved_mail import SavedMessage
from desktopsync.importers import mbox, mbox_entries
from desktopsync.importers.steps import Place
from desktopsync.importers.walk import walk
from tests.fuzz.effort import fuzz
from tests.imports.parts import mail, pack, takeout

SEPARATOR = b"From a@example.com Mon Jan  6 10:00:00 2020\n"
LINES = [
    *(b"", b"From here", b">From there", b"From 1@xxx Mon Jan 06 10:00:00 +0000 2020", b"From "),
    *(b"Status: R", b"X-Gmail-Labels: Inbox", b"\xff\0", b"x" * 4090, SEPARATOR.strip()),
]
PIECES = [
    *LINES,
    *(b"\n", b"\n", b"\r\n", b"\r", b"\xef\xbb\xbf", b"\n" + SEPARATOR + b"To: a\n", b"\n ", b'"'),
    *(b"\nFrom - Sun Feb 30 99:99:99 -9999 99999\nA:", b"\nX-Mozilla-Status: -f", b"\nX-Keywords:"),
    *(b"\n\1\1\1\1\nTo: a\n", b"\nContent-Length: 1\n\n", b"\nFrom a\nTo: a\nDate: 1/2/3\n"),
    *(b"\nX-Gmail-Labels: ", b"=?utf-8?B?", b"=?utf-16?Q?=D8", b"=?\0?q?", b"=?idna?q?", b"?="),
]
chunks = st.sampled_from([4096, 4097, 5000, 1 << 20])


def read(saved, window=mbox_entries.WINDOW, offset=0):
    """Each message whole, with where it ends."""
    with patch.object(mbox_entries, "WINDOW", window):
        return [
            (end, replace(found, content=b"".join(found.chunks()), rest=()))
            if isinstance(found, SavedMessage)
            else (end, found)
            for end, found in mbox.messages(io.BytesIO(saved), "a.mbox", ("a",), offset)
        ]


@fuzz(25)
@given(st.lists(st.lists(st.sampled_from(LINES), max_size=6), min_size=1, max_size=4), chunks)
def test_what_was_saved_comes_back_byte_for_byte(bodies, chunk):
    texts = (b"".join(line + b"\r\n" for line in lines) for lines in bodies)
    messages = [mail(number, text) for number, text in enumerate(texts)]
    saved = b"".join(takeout(number, each) for number, each in enumerate(messages))
    assert [found.content for _, found in read(saved, chunk)] == messages


@fuzz(40)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=6), max_size=25), chunks)
def test_any_bytes_are_read_to_their_end_and_alike_after_any_stop(pieces, chunk):
    saved = SEPARATOR + b"To: a\n" + b"".join(pieces)
    whole = read(saved, chunk)
    assert whole[-1][0] == len(saved)
    for number, (end, found) in enumerate(whole, 1):
        assert read(saved, chunk, end) == whole[number:]
        "".join(getattr(found, "labels", "")).encode()  # they go into JSON and SQLite


@fuzz(30)
@given(st.sampled_from(["zip", "tgz"]), st.integers(4, 400), st.binary(min_size=1, max_size=3))
def test_a_damaged_archive_gives_the_right_message_or_none(tmp_path_factory, kind, at, noise):
    whole = pack(kind, {"a.mbox": takeout(1, mail(1))})
    at = max(4, at % len(whole))
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(whole[:at] + noise + whole[at + len(noise) :])
    found = [each for *_, each in walk(str(path), Place(), Path())]
    assert [each.content for each in found if isinstance(each, SavedMessage)] in ([], [mail(1)])
