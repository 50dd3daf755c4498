"""What an Outlook message becomes."""

import struct
from email import message_from_bytes, policy

import compressed_rtf
import pytest

from desktopsync.core.model import ANSWERED, DRAFT, FLAGGED, FORWARDED, SEEN
from desktopsync.formats.mail.message import parse_mail
from tests.imports.outlook.items import (
    APPOINTMENT,
    COMMON,
    JOURNAL,
    PUBLIC,
    TASK,
    WHEN,
    Narrow,
    file,
    note,
    recipient,
    stored_rtf,
)

EXCHANGE = "/O=FIRM/OU=SITE/CN=RECIPIENTS/CN=ONE"


def parsed(result):
    message = message_from_bytes(result.data, policy=policy.default)
    assert not any(part.defects for part in message.walk())
    return message


def test_a_header_is_made_from_the_properties(convert):
    to = [recipient("Müller, A", EXCHANGE, 1, {0x39FE: "a@example.com"})]
    to += [recipient("Only Name", EXCHANGE, 2), recipient("", "b@example.com", 3)]
    values = {0xC1F: EXCHANGE, 0x5D01: "s@example.com", 0x1035: "<1@x>", 0x1042: "<0@x>", 0x36: 2}
    result = convert(note("\x01\x05RE: 发票", values | {(PUBLIC, "Keywords"): ["A", "税"]}, to=to))
    message = parsed(result)
    assert message["Subject"] == "RE: 发票"
    assert message["From"] == "Sender <s@example.com>"
    assert message["To"] == '"Müller, A" <a@example.com>'
    assert (message["Cc"], message["Bcc"]) == ('"Only Name"', "b@example.com")
    assert (message["Message-ID"], message["In-Reply-To"]) == ("<1@x>", "<0@x>")
    assert (message["Date"].datetime, message["Sensitivity"]) == (WHEN, "Private")
    assert (result.labels, result.arrived_at) == ({"A", "税"}, WHEN.timestamp())


@pytest.mark.parametrize(("owner", "shown"), [(EXCHANGE, "Sender <me@x.org>"), ("/O=B", "Sender")])
def test_only_ones_own_mail_takes_the_address_of_the_account(convert, owner, shown):
    values = {0xC1F: EXCHANGE, (COMMON, 0x8580): "me@x.org", (COMMON, 0x8581): f"02\x01{owner}"}
    assert parse_mail(convert(note("One", values)).data).sender == shown


def test_the_original_header_is_kept_but_for_its_content_fields(convert):
    kept = "Received: by a;\r\n\tthen b\r\nFrom: o@example.com\r\nMessage-ID: <o@x>\r\n"
    original = f"Microsoft Mail Internet Headers Version 2.0\r\n{kept}"
    original += 'Content-Type: multipart/mixed;\r\n boundary="old"\r\n\r\n--old\r\nX-Part: 1\r\n'
    result = convert(note("One", {0x7D: original}))
    assert result.data.startswith(kept.encode())
    assert b"old" not in result.data
    assert b"X-Part" not in result.data
    assert (parsed(result)["Subject"], parsed(result).get_content()) == ("One", "About One")


@pytest.mark.parametrize(
    ("values", "flags"),
    [
        ({0xE07: 0}, set()),
        ({0x1090: 2, 0x1081: 103}, {SEEN, FLAGGED, ANSWERED}),
        ({0xE07: 8, 0x1090: 1, 0x1081: 104}, {DRAFT, FORWARDED}),
    ],
)
def test_flags(convert, values, flags):
    assert convert(note("One", values)).flags == flags


def test_text_stays_text(convert):
    text = 'a"\\\r\nX-Added: =?utf-8?q?b?='
    item = note(text, {0xC1A: text, 0x1035: text}, attachments=[file(text, b"1", {0x370E: text})])
    message = parsed(convert(item))
    assert not any("X-Added" in part for part in message.walk())
    assert message["Subject"] == text.replace("\r\n", " ")


@pytest.mark.parametrize(
    ("text", "codec", "pages"),
    [
        ("Привет", "cp1251", {0x3FFD: 1251}),
        ("Привет", "cp1251", {0x3FDE: 20866}),
        ("学校", "gbk", {0x3FFD: 936}),
        ("請求書", "cp932", {0x3FDE: 50220}),
    ],
)
def test_code_pages(convert, text, codec, pages):
    narrow = Narrow(text.encode(codec))
    item = note(narrow, pages | {0x1000: narrow}, attachments=[file(narrow, b"1")])
    mail = parse_mail(convert(item).data)
    assert (mail.subject, mail.plain, mail.files[0].name) == (text, text, text)


def test_html_comes_out_of_rtf(convert):
    rtf = (
        rb"{\rtf1\ansi\ansicpg1252\fromhtml1{\fonttbl{\f0\fswiss\fcharset0 Arial;}"
        rb"{\f1\fnil\fcharset134 SimSun;}}{\*\htmltag64 <p style='\{\}'>}\htmlrtf {\b no\htmlrtf0 "
        rb"caf\'e9 {\f1 \'d1\'a7}\u-10179?\u-8704?\htmlrtf }\htmlrtf0 {\*\mhtmltag1 <img>}"
        rb"{\*\htmltag72 </p>}}"
    )
    result = convert(note("One", {0x1000: None, 0x1009: compressed_rtf.compress(rtf + b"\0")}))
    assert parsed(result).get_content() == "<p style='{}'>café 学😀</p>"


def test_plain_rtf_gives_text_and_is_kept(convert):
    rtf = rb"{\rtf1\ansi {\b Bold} words}"
    for stored in compressed_rtf.compress(rtf), stored_rtf(rtf):
        mail = parse_mail(convert(note("One", {0x1000: None, 0x1009: stored})).data)
        assert mail.plain == "Bold words"
        assert [(each.name, each.read()) for each in mail.files] == [("body.rtf", rtf)]


def test_attachments_pictures_and_messages_within_messages(convert):
    large, name = bytes(range(256)) * 300, "长" * 100 + ".pdf"
    inner = note("Inner", attachments=[file("", note("Core", attachments=[file("c", b"core")]))])
    files = [file("p.png", b"png", {0x3712: "p@1"}), file(name, large), file("empty", b"")]
    item = note("One", {0x1013: b'<img src="cid:p@1">'}, attachments=[*files, file("", inner)])
    result = convert(item)
    mail = parse_mail(result.data)
    assert not result.detail
    assert mail.pictures["p@1"].read() == b"png"
    assert [(each.name, each.read()) for each in mail.files[:2]] == [(name, large), ("empty", b"")]
    core = parse_mail(parse_mail(mail.files[2].read()).files[0].read())
    assert (core.subject, core.files[0].read()) == ("Core", b"core")
    assert max(map(len, result.data.split(b"\r\n"))) < 998


def test_what_is_lost_is_named(convert):
    files = [{0x3705: 2, 0x3707: "far.doc"}, {0x3705: 5, 0x3707: "gone"}, file("here", b"1")]
    result = convert(note("One", {0x1009: b"not RTF, though long enough"}, attachments=files))
    assert result.detail == (
        "Its formatted text cannot be read. The attachment far.doc is only a link."
        " The attachment gone cannot be read."
    )
    assert [each.name for each in parse_mail(result.data).files] == ["here"]


@pytest.mark.parametrize(
    ("values", "detail"),
    [
        ({(COMMON, 0x8578): 1}, "Outlook had downloaded only its header."),
        ({(COMMON, 0x8520): b"1"}, "Its voting buttons are not kept."),
        ({(COMMON, 0x8540): b"1"}, "Its custom fields are not kept."),
        ({0x1090: 2, (TASK, 0x8105): WHEN}, "Its follow-up date, 2015-03-04, is not kept."),
        ({0x1090: 1, (TASK, 0x8105): WHEN}, ""),
    ],
)
def test_fields_that_mail_has_no_place_for_are_named(convert, values, detail):
    assert convert(note("One", values)).detail == detail


def test_an_attachment_without_its_content_is_not_taken_for_an_empty_one(convert):
    files = [{0x3705: 1, 0x3707: "absent"}, file("short", b"", {0xE20: 5000})]
    result = convert(note("One", attachments=[*files, file("empty", b"", {0xE20: 200})]))
    assert result.detail == (
        "The attachment absent cannot be read. The attachment short cannot be read."
    )
    assert [each.name for each in parse_mail(result.data).files] == ["empty"]


@pytest.mark.parametrize("text", ["é \r\n", "open", "x" * 2000, "a\r\n--=_1\r\n", "a\0b\r\n"])
def test_text_survives_either_encoding(convert, text):
    result = convert(note("One", {0x1000: text, 0x1013: text}))
    assert [part.get_content() for part in parsed(result).iter_parts()] == [text, text]
    assert max(map(len, result.data.split(b"\r\n"))) < 998
    assert b"\0" not in result.data


def test_signed_and_encrypted_mail_keep_their_bytes(convert):
    signed = b"Content-Type: multipart/signed; boundary=b\r\n\r\n--b\r\n\r\nText \r\n--b--\r\n"
    files = [file("", signed, {0x370E: "multipart/signed"})]
    item = note("One", {0x1A: "IPM.Note.SMIME.MultipartSigned"}, attachments=files)
    assert convert(item).data.endswith(b"MIME-Version: 1.0\r\n" + signed)
    item = note("One", {0x1A: "IPM.Note.SMIME"}, attachments=[file("smime.p7m", b"0\x80secret")])
    message = parsed(convert(item))
    assert message.get_param("smime-type") == "enveloped-data"
    assert message.get_content() == b"0\x80secret"


def test_a_meeting_request_has_its_invitation(convert):
    values = {0x1A: "IPM.Schedule.Meeting.Request", (APPOINTMENT, 0x820D): WHEN}
    _, invitation = parsed(convert(note("Plan", values))).iter_parts()
    assert invitation.get_param("method") == "REQUEST"
    assert "DTSTART:20150304T123000Z" in invitation.get_content()


def test_a_task_is_a_message_with_its_dates(convert):
    result = convert(note("Tax", {0x1A: "IPM.Task", 0xE07: 8, (TASK, 0x8105): WHEN}))
    assert (parse_mail(result.data).plain, result.flags) == ("DUE: 2015-03-04\nAbout Tax", {SEEN})


def test_progress_and_duration_are_kept_in_both_bodies(convert):
    task = {0x1A: "IPM.Task", (TASK, 0x8102): struct.pack("<d", 0.25), 0x1013: "<p>Tax</p>"}
    plain, html = parsed(convert(note("Tax", task))).iter_parts()
    assert all("PERCENT-COMPLETE: 25" in part.get_content() for part in (plain, html))
    call = note("Call", {0x1A: "IPM.Activity", (JOURNAL, 0x8706): WHEN, (JOURNAL, 0x8707): 65})
    lines = parse_mail(convert(call).data).plain.splitlines()
    assert lines == ["START: 2015-03-04 12:30 UTC", "DURATION: 1:05", "About Call"]
