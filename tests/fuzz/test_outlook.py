"""Any text and any damage in Outlook's files gives a sound message or a named skip."""

from contextlib import suppress
from email import message_from_bytes, policy

from hypothesis import given
from hypothesis import strategies as st

from desktopsync.core.registry import Content
from desktopsync.importers.outlook.bodies import html_in
from desktopsync.importers.outlook.calls import read_msg
from desktopsync.importers.outlook.recurrence import series_in
from tests.fuzz.effort import fuzz
from tests.imports.outlook.items import file, note
from tests.imports.outlook.msg_writer import msg_file

texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1)
FIELDS = {"Date", "From", "To", "Subject", "Message-ID", "References", "MIME-Version"}
RTF = rb"{ } \* \htmltag1 \htmlrtf \htmlrtf0 \u-10179 \uc9 \f1 \'ff \' \ a \fonttbl \par".split()


@fuzz(100)
@given(texts, texts, st.binary())
def test_text_changes_no_structure(name, body, content):
    values = dict.fromkeys((0xC1A, 0xC1F, 0x1035, 0x1039), name) | {0x1000: body, 0x1013: body}
    attached = file(name, content, {0x3712: name})
    result = read_msg(msg_file(note(name, values, attachments=[attached])), Content.MAIL)
    message = message_from_bytes(result.data, policy=policy.default)
    assert set(message) <= FIELDS | {"Content-Type"}
    forms, attachment = message.iter_parts()
    text, _ = forms.iter_parts()
    assert text.get_content().replace("\r\n", "\n") == body.replace("\r\n", "\n").replace(
        "\r", "\n"
    )
    assert attachment.get_payload(decode=True) == content


@fuzz(100)
@given(texts)
def test_any_text_comes_out_of_rtf(text):
    units = memoryview(text.encode("utf-16-le")).cast("h")
    assert html_in(b"{\\rtf1\\fromhtml1 %b}" % b"".join(b"\\u%d?" % u for u in units)) == text


@fuzz(200)
@given(st.lists(st.sampled_from(RTF)))
def test_any_rtf_gives_text_that_can_be_stored(pieces):
    assert not any("\ud800" <= c <= "\udfff" for c in html_in(b" ".join(pieces)))


@fuzz(200)
@given(st.lists(st.sampled_from([b"\0\0", b"\1\0", b"\3\0", b"\xff\xff"]), max_size=60))
def test_a_repetition_is_read_or_refused(pieces):
    with suppress(ValueError, OverflowError, IndexError):
        assert series_in(b"".join(pieces), bytes.hex).rule.startswith("FREQ=")


@fuzz(150)
@given(st.data())
def test_a_damaged_msg_file_is_imported_or_named(data):
    saved = bytearray(msg_file(note("a", attachments=[file("b", note("c"))])))
    for at in data.draw(st.lists(st.integers(512, len(saved) - 1), max_size=20)):
        saved[at] ^= 1 + at % 255
    result = read_msg(bytes(saved), Content.MAIL)
    assert b"MIME-Version" in result.data or (result.skipped_as and result.detail)
