"""Packed files and Apple Mail's give back what was put in, and damage raises nothing."""

import gzip
import io
import random
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from desktopsync.importers import gunzip
from desktopsync.importers.steps import Place
from desktopsync.importers.walk import walk
from tests.fuzz.effort import fuzz
from tests.imports.parts import emlx, mail, pack

LINES = [b"", b"12", b'<?xml version="1.0"?>', b"<plist>", b"<key>flags</key><integer>2</integer>"]
PIECES = [
    *(b"\n", b"\n\n", b"\n--a\n", b"\n--a--\n", b"\nX-Apple-Content-Length: 1\n", b"\xff", b'"'),
    *(b"Content-Type: multipart/mixed; boundary=a\n", b"Content-Type: message/rfc822\n"),
    *(b"Content-Type: a/b; name*=x''%ff", b"Content-Type: multipart/a; boundary*=\xff''\xff\n"),
]


def found(path):
    return [item for *_, item in walk(str(path), Place(), None) if item]


@fuzz(40)
@given(st.lists(st.integers(0, 900), min_size=1, max_size=3), st.lists(st.integers(0, 3000)))
def test_any_part_of_joined_gzips_is_read(sizes, offsets):
    pieces = [bytes(random.Random(size).choices(b"ab", k=size)) for size in sizes]
    packed = io.BytesIO(b"".join(map(gzip.compress, pieces)))
    with patch.multiple(gunzip, _BLOCK=16, _MOST_MARKS=5):
        file = gunzip.part(gunzip.Gunzip(packed).read_at)
        for offset in [*offsets, 0]:
            file.seek(offset)
            assert file.read(70) == b"".join(pieces)[offset : offset + 70]
            file = gunzip.part(file.raw._read_at)  # with nothing buffered


@fuzz(40)
@given(st.lists(st.sampled_from(LINES), max_size=6), st.sampled_from([0, -5, 9, 9000]))
def test_an_emlx_gives_its_message_whatever_its_count(tmp_path_factory, lines, wrong_by):
    message = mail(1, b"".join(line + b"\r\n" for line in [*lines, b"The end"]))
    count, rest = emlx(message).split(b"\n", 1)
    path = tmp_path_factory.getbasetemp() / "1.emlx"
    path.write_bytes(b"%d\n%b" % (int(count) + wrong_by, rest))
    assert [item.content for item in found(path)] == [message]


@fuzz(60)
@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_a_partial_emlx_with_nothing_to_put_back_is_kept_as_it_is(tmp_path_factory, pieces):
    message = b"Subject: a\n" + b"".join(pieces) + b"\n"
    path = tmp_path_factory.getbasetemp() / "1.partial.emlx"
    path.write_bytes(emlx(message))
    assert [item.content for item in found(path)] == [message.replace(b"\n", b"\r\n")]


@fuzz(80)
@given(st.sampled_from(["zip", "tgz"]), st.integers(4, 400), st.integers(1, 255))
def test_a_damaged_archive_never_gives_a_wrong_message(tmp_path_factory, kind, at, bits):
    packed = bytearray(pack(kind, {"A/1.eml": mail(1), "A/2.eml": mail(2)}))
    packed[at % len(packed)] ^= bits
    (path := tmp_path_factory.getbasetemp() / "packed").write_bytes(packed)
    assert {item.content for item in found(path) if hasattr(item, "content")} <= {mail(1), mail(2)}
