import base64
import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from desktopsync.core.errors import BadInput
from desktopsync.core.shown import PAGE_WEIGHT
from desktopsync.daemon.reading import Reading
from desktopsync.formats.mail.message import parse_mail
from desktopsync.search.reading.blocks import cleaned
from desktopsync.search.reading.body import AS_TEXT
from desktopsync.search.reading.contact import show_contact
from desktopsync.search.reading.event import show_event
from desktopsync.search.reading.mail import show_mail
from desktopsync.search.reading.pictures import Pictures
from desktopsync.search.reading.repetition import repetition
from desktopsync.search.reading.rich import rich_blocks
from tests.search.copies import MARCH_2024, Copies
from tests.search.letters import BLUE, HEAVY, letter, pdf, png

LOADING = (
    '<img src="/tmp/a.png"><img src="file:///tmp/a.png"><img src="http://127.0.0.1:1/a.png">'
    '<table background="/tmp/a.png"><tr><td style="background-image: url(/tmp/a.png)">words</table>'
    '<link rel="stylesheet" href="/tmp/a.css"><style>@import "/tmp/a.css"; i {display:none}</style>'
    '<script>a.run()</script><a href="javascript:a.run()">x</a><a href="file:///tmp/a.png">y</a>'
    '<a href="desktopsync:open/0">z</a><a href="cid:0" onclick="a.run()">w</a>'
)


def shown(*args, **parts):
    return show_mail(parse_mail(letter(*args, **parts)), as_text=False)


@pytest.fixture
def copies(profile):
    return Copies(profile, "home")


@pytest.fixture
def reading(copies):
    with closing(Reading(lambda: copies.accounts)) as reading:
        yield reading


def stored(copies, data, folder="Inbox", at=MARCH_2024):
    return str(copies.message(f"home/Mail/{folder}", data, at))


@pytest.mark.parametrize(
    "clean", [cleaned, lambda html: "".join(b.html for b in rich_blocks(html, Pictures()))]
)
def test_the_writer_and_the_sanitiser_each_let_no_address_or_script_through(clean):
    html = clean(LOADING)
    assert "words" in html
    assert [bad for bad in ("a.png", "a.css", "a.run", "href", "src") if bad in html] == []


def test_pictures_of_the_message_are_kept_and_those_of_the_web_are_counted():
    data = base64.b64encode(png(BLUE)).decode()
    item = shown(
        html=f'<img src="cid:a%40b"><img src="data:image/png;base64,{data}">'
        '<img src="https://example.com/a" alt="Sale"><h1>Sale</h1>'
        '<img src="https://example.com/seen" width="1">',
        inline={"a@b": png()},
    )
    assert (item.pictures, item.remote_pictures, item.attachments) == ([png(), png(BLUE)], 1, [])
    assert item.html == '<p><img src="cid:0"><img src="cid:1"><i> Sale </i></p><h1>Sale</h1>'


def test_line_breaks_are_tight_and_empty_lines_make_one_gap():
    assert shown(html="a<br>b<br><br><br>c<br>").html == "<p>a</p><div>b</div><p>c</p>"


def test_a_table_of_facts_stays_and_one_for_layout_goes_with_what_is_hidden():
    facts = "<table><tr><td>Tea<td>$ 1.50<tr><td>Total<td>$ 1.50</table>"
    item = shown(html=f'<style>.a {{display: none}}</style><p class="a">Ad</p><table><td>{facts}')
    assert item.html.count("<table>") == 1
    assert '<td align="right">$&nbsp;1.50</td>' in item.html
    assert item.text == "Tea\t$ 1.50\nTotal\t$ 1.50"


@pytest.mark.parametrize(
    "body",
    [
        {"text": "Yes.\n\n" + "> Old\n" * 6},
        {"text": "Yes.\n-----Original Message-----\n" + "Old\n" * 6},
        {"html": 'Yes.<blockquote type="cite">' + "<p>Old" * 6},
        {"html": 'Yes.<div class="gmail_quote"><blockquote class="gmail_quote">' + "<p>Old" * 6},
        {"html": 'Yes.<div id="divRplyFwdMsg">From: x</div>' + "<p>Old" * 6},
    ],
)
def test_a_reply_has_its_quote_apart_and_a_forward_does_not(body):
    parts = [(s.quoted, "Old" in s.html) for s in shown(subject="Re: a", **body).sections]
    assert parts == [(False, False), (True, True)]
    assert not any(section.quoted for section in shown(subject="Fwd: a", **body).sections)


@pytest.mark.parametrize("name", HEAVY)
def test_a_heavy_message_comes_in_light_sections(name):
    item = show_mail(parse_mail(HEAVY[name]()), as_text=False)
    assert "needle" in item.html
    for section in item.sections:
        assert len(section.html) < 3 * PAGE_WEIGHT
        assert section.weight <= PAGE_WEIGHT
        assert section.html.count("<table") <= 1
        assert section.html.count("<td") < 500
        assert "9999" not in section.html
    assert (AS_TEXT in item.notes) == (name == "deep nesting")


def test_a_message_that_outlasts_its_time_is_shown_as_text(copies):
    path = stored(copies, letter(html="<div>" * 60_000 + "needle"))
    with closing(Reading(lambda: copies.accounts, seconds=0.01)) as reading:
        item = reading.show(path)
    assert (item.text, item.notes) == ("needle", [AS_TEXT])


def test_only_items_of_a_copy_are_read(copies, reading, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("secret")
    inside = copies.write("home/Drive/a.txt", "mine")
    (link := inside.with_name("link.txt")).symlink_to(secret)
    assert reading.show(str(inside)).text == "mine"
    own = copies.top / "home/.desktopsync/account.json"
    for path in secret, link, own, f"{inside.parent}/../../../../x", inside.parent, "\0":
        for call in reading.show, reading.source:
            with pytest.raises(BadInput):
                call(str(path))


def test_a_page_takes_pictures_from_its_own_book_alone(copies, reading):
    copies.write("home/Yuque/Book/assets/a b.png", png(BLUE))
    other = copies.write("home/Yuque/Other/red.png", png())
    (other.parent.parent / "Book/link.png").symlink_to(other)
    sources = "../assets/a%20b.png", "../../Other/red.png", other, "../link.png"
    text = "# Plan\n\n" + "".join(f"![]({source})" for source in sources)
    item = reading.show(str(copies.write("home/Yuque/Book/Part/Page.md", text)))
    assert (item.title, item.pictures) == ("Page", [png(BLUE)])
    assert item.html.startswith("<h1>Plan</h1>")


def test_attachments_are_previewed_and_saved_inside_the_target(copies, reading, tmp_path):
    inner = letter("Inner words", subject="Inner", files=[("scan.pdf", pdf(5))])
    files = [("../../a.txt", b"one"), ("C:\\a.txt", b"two"), ("..", b"3"), ("inner.eml", inner)]
    path = stored(copies, letter("Hi", files=files))
    Path(path).rename(path + ":2,S")
    assert reading.show(path, (3,)).text == "Inner words"
    scan = reading.show(path, (3, 0), first_page=3)
    assert (scan.pages, len(scan.pictures)) == (5, 2)

    (target := tmp_path / "to").mkdir()
    (target / "a.txt").write_text("mine")
    saved = reading.save_attachments(path, str(target))
    expected = {"a (2).txt": b"one", "a (3).txt": b"two", "attachment": b"3", "inner.eml": inner}
    assert saved == [str(target / name) for name in expected]
    assert {f.name: f.read_bytes() for f in target.iterdir()} == expected | {"a.txt": b"mine"}
    for folder, numbers in (copies.top / "home/Drive", None), (target, [4]), (target, [-1]):
        with pytest.raises(BadInput):
            reading.save_attachments(path, str(folder), numbers)


def test_a_damaged_attachment_is_named_and_the_others_are_saved(copies, reading, tmp_path):
    part = "--b\nContent-Type: a/b; name={}\nContent-Transfer-Encoding: base64\n\n{}\n".format
    parts = part("résumé.pdf", "QUJDR") + part("whole.pdf", "QUJD")
    path = stored(copies, f"Content-Type: multipart/mixed; boundary=b\n\n{parts}--b--\n".encode())
    with pytest.raises(BadInput, match="not saved: résumé"):
        reading.save_attachments(path, str(tmp_path / "to"))
    assert [file.read_bytes() for file in (tmp_path / "to").iterdir()] == [b"ABC"]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("FREQ=DAILY;COUNT=3", "Every day, 3 in all"),
        ("FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,FR", "Every 2 weeks, on Monday, Friday"),
        ("FREQ=MONTHLY;BYDAY=TU;BYSETPOS=2", "Every month, on the second Tuesday"),
        (
            "FREQ=MONTHLY;BYMONTHDAY=-1;UNTIL=20250131",
            "Every month, on the last day, until 2025-01-31",
        ),
        ("FREQ=YEARLY;BYMONTH=3;BYDAY=-1SU", "Every year, in March, on the last Sunday"),
        ("FREQ=YEARLY;BYWEEKNO=20", "By the rule FREQ=YEARLY;BYWEEKNO=20"),
        ("NONSENSE", "By the rule NONSENSE"),
    ],
)
def test_repetition_is_put_in_words(rule, words):
    assert repetition(rule) == words


@pytest.mark.parametrize(
    ("lines", "fields"),
    [
        ("STATUS:IN-PROCESS|PRIORITY:5", [("Status", "In progress")]),
        ("STATUS:COMPLETED|PRIORITY:9", [("Status", "Done"), ("Priority", "Low")]),
        ("COMPLETED:20260302T090000", [("Status", "Done"), ("Finished", "2026-03-02 09:00")]),
        (
            "DTSTART:20260301|DUE:20260303",
            [("When", "2026-03-01"), ("Due", "2026-03-03"), ("Status", "To do")],
        ),
    ],
)
def test_a_task_says_when_it_is_due_and_how_far_it_is(lines, fields):
    task = f"BEGIN:VCALENDAR|BEGIN:VTODO|SUMMARY:Pack|{lines}|END:VTODO|END:VCALENDAR|"
    assert show_event(task.replace("|", "\r\n").encode()).fields == fields


def test_an_event_and_a_contact_give_their_facts():
    event = show_event(
        b"BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Choir\nDTSTART:20240301T190000\nDURATION:PT1H\n"
        b"RRULE:FREQ=WEEKLY\nLOCATION:Hall\nATTENDEE;PARTSTAT=DECLINED:mailto:a@example.com\n"
        b"END:VEVENT\nEND:VCALENDAR\n"
    )
    assert dict(event.fields) == {
        "When": "2024-03-01 19:00 \N{EN DASH} 20:00",
        "Repeats": "Every week",
        "Where": "Hall",
        "Guests": "a@example.com (not going)",
    }
    photo = b"PHOTO;ENCODING=b:" + base64.b64encode(png())
    card = show_contact(b"BEGIN:VCARD\nFN:Shop\nTEL:555 0100\n" + photo + b"\nEND:VCARD\n")
    assert (card.title, card.fields, card.portrait) == ("Shop", [("Phone", "555 0100")], png())


def test_the_command_needs_no_engine_and_passes_no_control_codes(copies):
    def run(*words):
        command = [sys.executable, "-m", "desktopsync", "show", *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    first = stored(copies, letter("Well?", Message_ID="<a@example.com>"), "Sent")
    headers = {"Message_ID": "<b@x>", "References": "<a@example.com>", "Date": "2 Mar 2024 10:00"}
    data = letter("Yes \x9b2J\x07\nand so on", files=[("a.txt", b"one")], **headers)
    reply = stored(copies, data)
    said = json.loads(run(reply, "--json"))
    assert list(said) == ["title", "text", "html", "attachments", "thread"]
    assert (said["attachments"], said["thread"]) == ([{"name": "a.txt", "size": 3}], [first, reply])
    assert "Yes \\x9b2J\\x07\nand so on" in run(reply)


def test_a_style_sheet_on_the_disk_is_not_loaded(tmp_path):
    (sheet := tmp_path / "a.css").write_text("b {display: none}")
    html = (
        f'<link rel="stylesheet" href="{sheet}">'
        f'<style>@import "{sheet}"; i {{display: none}}</style><b>shown</b><i>hidden</i>'
    )
    assert [block.html for block in rich_blocks(html, Pictures())] == ["<p><b>shown</b></p>"]


def test_a_damaged_picture_does_not_hide_its_message():
    mail = (
        "Content-Type: multipart/related; boundary=b\n\n"
        '--b\nContent-Type: text/html\n\n<p>Hello</p><img src="cid:x">\n'
        "--b\nContent-Type: image/png; name=é.png\nContent-ID: <x>\n"
        "Content-Transfer-Encoding: base64\n\nQUJDR\n--b--\n"
    )
    assert show_mail(parse_mail(mail.encode()), as_text=False).text == "Hello"


@pytest.mark.parametrize("text", ["BMW service notes, 2024", "Saving: WEBP or PNG?"])
def test_a_page_that_starts_like_a_picture_is_text(copies, reading, text):
    page = reading.show(str(copies.write("home/Drive/notes.md", text)))
    assert (page.text, page.pictures) == (text, [])
