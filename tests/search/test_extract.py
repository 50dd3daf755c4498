import base64
import io
import zipfile
from datetime import UTC, datetime
from email.message import EmailMessage

import pytest

from desktopsync.search.extract import Document, extract, office
from desktopsync.search.extract.document import DEEPEST, MOST_TEXT

HEAD = "From: Billing <billing@example.com>\nTo: me@example.com\n"
CHINESE = "请查收本月的发票和合同，谢谢。"
GERMAN = "Name;Straße\nMüller;Größe der Wohnung für März"
OLE = b"\xd0\xcf\x11\xe0"
DAMAGED = "It is damaged, or is not the kind of file that its name says."


@pytest.fixture
def read(tmp_path):
    def read(content: str | bytes, kind: str = "mail", name: str = "item") -> Document:
        (path := tmp_path / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return extract(str(path), kind)

    return read


def pdf(text: str) -> bytes:
    return (
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        "2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        "3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources"
        "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n"
        f"4 0 obj<<>>stream\nBT /F 12 Tf 50 700 Td ({text}) Tj ET\nendstream endobj\n"
        "trailer<</Root 1 0 R>>\n%%EOF"
    ).encode()


def zipped(parts: dict[str, str]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return buffer.getvalue()


def letter(subject: str, text: str, files: dict[str, bytes] | None = None) -> EmailMessage:
    message = EmailMessage()
    message["Subject"] = subject
    message.set_content(text)
    for name, content in (files or {}).items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message


@pytest.mark.parametrize("saved", [str, lambda s: "\ufeff\r\n" + s.replace("\n", "\r\n")])
def test_a_message_gives_its_people_date_and_text(read, saved):
    head = "Cc: Desk <desk@example.com>\nSubject: March\n invoice\nDate: 1 Mar 2024 12:00 +0100\n"
    sent = datetime(2024, 3, 1, 11, tzinfo=UTC)
    assert read(saved(f"{HEAD}{head}\nDue\nsoon\n")) == Document(
        title="March invoice",
        date=sent.timestamp(),
        sender="Billing <billing@example.com>",
        recipients="me@example.com",
        cc="Desk <desk@example.com>",
        text="Due\nsoon",
        fields=[
            ("From", "Billing <billing@example.com>"),
            ("To", "me@example.com"),
            ("Cc", "Desk <desk@example.com>"),
            ("Date", f"{sent.astimezone():%Y-%m-%d %H:%M}"),
        ],
    )


def test_a_message_without_subject_id_or_address_is_read(read):
    found = read("From: root\nTo: operator\n\nBackup done")
    assert (found.title, found.sender, found.recipients) == ("", "root", "operator")
    assert (found.text, found.problem) == ("Backup done", "")


@pytest.mark.parametrize(
    "date",
    ["", "soon", *(f"1 Jan {year} 00:00:00 +0000" for year in (1601, 1970, 2999, 99999))],
)
def test_a_missing_or_absurd_date_is_none(read, date):
    found = read(f"{HEAD}Date: {date}\n\nHello")
    assert (found.date, found.text) == (None, "Hello")


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@pytest.mark.parametrize(
    "label",
    [
        "",
        "Content-Type: text/plain; charset=US-ASCII\n",
        "Content-Type: multipart/mixed; boundary=b\n\n--b\n",
    ],
)
def test_text_with_no_true_label_is_read(read, label, encoding):
    end = "\n--b--\n" if "boundary" in label else ""
    assert read(f"{HEAD}{label}\n{CHINESE}{end}".encode(encoding)).text == CHINESE


def test_raw_headers_and_html_that_names_its_own_encoding_are_read(read):
    raw = "From: 财务 <a@example.com>\nSubject: 合同\nContent-Type: text/plain; charset=gbk\n\n正文"
    found = read(raw.encode("gbk"))
    assert (found.sender, found.title, found.text) == ("财务 <a@example.com>", "合同", "正文")
    assert read("Content-Type: text/html\n\n<meta charset=gbk>正文".encode("gbk")).text == "正文"


def test_a_name_in_a_comment_and_a_second_to_header_are_kept(read):
    found = read(
        'From: a@example.com (Desk)\nTo: <b@example.com>\nTO: "Sales" <c@example.com>\n\nx'
    )
    assert found.sender == "a@example.com (Desk)"
    assert found.recipients == "b@example.com, Sales <c@example.com>"


def test_an_attachment_of_any_text_type_is_read(read):
    message = letter("Fix", "See")
    message.add_attachment("Patched", "x-diff", filename="a.patch")
    assert read(bytes(message)).text == "See\n\nPatched"


def test_a_short_attachment_is_read_in_the_encoding_that_it_names(read):
    message = letter("Greeting", "See")
    message.add_attachment(b"Hi!", "text", "plain", filename="a.txt", params={"charset": "utf-8"})
    assert read(bytes(message)).text == "See\n\nHi!"


def test_gb2312_is_read_as_gb18030(read):
    word = base64.b64encode("发票 – 镕".encode("gb18030"))
    head = b"Subject: =?gb2312?B?%s?=\nContent-Type: text/plain; charset=gb2312\n\n" % word
    found = read(head + "合同 – 𠀀".encode("gb18030"))
    assert (found.title, found.text) == ("发票 – 镕", "合同 – 𠀀")


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Type: multipart/mixed; boundary=b\n\nCaf\xc3\xa9 menu\n--b--\n",
        b"Content-Type: multipart/mixed; boundary=b\n\nCaf\xc3\xa9 menu\n",
        b"Content-Transfer-Encoding: base64\n\nQ2Fmw6kgbWVudQ==\n-- \nList footer!",
    ],
)
def test_a_message_with_no_opening_boundary_or_bad_base64_keeps_its_words(read, rest):
    found = read(b"Subject: Lunch\n" + rest)
    assert (found.title, found.text[:9]) == ("Lunch", "Café menu")
    assert found.problem == "It is damaged, so some of its text may be missing."


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>Your <b>order</b></p>", "Your order"),
        (
            "<style>p {color: red}</style><p>Your order.</p><p>Par<b>cel</b> &amp; slip<br>sent",
            "Your order\n\nParcel & slip\nsent",
        ),
    ],
)
def test_html_adds_what_the_plain_text_leaves_out(read, html, text):
    message = letter("Order", "Your order")
    message.add_alternative(html, subtype="html")
    assert read(bytes(message)).text == text


def test_attachments_and_attached_messages_give_their_names_and_text(read):
    word = zipped({"word/document.xml": "<d><w:p><w:t>Lease</w:t></w:p></d>"})
    message = letter("Papers", "See these", {"合同.DOCX": word, "photo.jpg": b"pixels"})
    message.add_attachment(letter("Earlier", "Quote", {"bill.pdf": pdf("Total 40")}))
    message.add_attachment("<meta charset=gbk>发票", "html", "gbk", filename="note.htm")
    message.add_attachment("Shown", filename="inline.txt", disposition="inline")
    found = read(bytes(message))
    assert found.attachments == [
        "合同.DOCX",
        "photo.jpg",
        "Earlier.eml",
        "bill.pdf",
        "note.htm",
        "inline.txt",
    ]
    assert " ".join(found.text.split()) == "See these Shown Lease Earlier Quote Total 40 发票"
    assert found.problem == ""


def test_a_name_encoded_without_quotes_is_decoded(read):
    head = "Content-Type: image/png\nContent-Disposition: attachment; filename==?utf-8?Q?a_b.png?="
    assert read(f"{head}\n\nx").attachments == ["a b.png"]


def test_a_bad_attachment_is_named_and_the_rest_is_read(read):
    found = read(bytes(letter("", "Both", {"a.pdf": b"no", "b.pdf": pdf("Sound")})))
    assert (found.title, found.text, found.problem) == ("", "Both\n\nSound", f"a.pdf: {DAMAGED}")


def test_messages_within_messages_are_read_to_a_limit(read):
    levels = range(DEEPEST + 2)
    heads = "".join(f"Subject: level{n}\nContent-Type: message/rfc822\n\n" for n in levels)
    found = read(heads + "Subject: last\n\nEnd")
    assert found.text.split() == [f"level{n}" for n in levels[1:-1]]
    assert found.problem.endswith(f"more than {DEEPEST} files deep.")


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.TXT", "\ufeffone\r\ntwo\r\n", "one\ntwo"),
        ("a.csv", "item,sum\nrent,40", "item,sum\nrent,40"),
        ("a.html", "<script>x()</script><table><tr><td>one<td>t<i>w</i>o", "one\ntwo"),
        ("a.md", "# Plan\n\n发**票** [here](https://example.com)", "Plan\n发票 here"),
        ("a.htm", "<meta charset=gbk><p>发票<pre>a\n<b>b</b></pre>".encode("gbk"), "发票\na\nb"),
        ("a.eml", "Subject: Saved\n\nLetter", "Saved\nLetter"),
        ("a.pdf", pdf("Annual report"), "Annual report"),
        ("a.txt", CHINESE.encode("utf-16"), CHINESE),
        ("a.csv", CHINESE.encode("gbk"), CHINESE),
        ("a.csv", GERMAN.encode("cp1252"), GERMAN),
        ("a.md", "charset=gbk 发票", "charset=gbk 发票"),
        ("a.html", "<nav>one</nav><main>two</main>", "one\ntwo"),
        ("a.jpg", b"pixels", ""),
        ("a.dat", b"numbers", ""),
        ("a.rtf", rb"{\rtf1\ansi Gr\'fc\'dfe \u-10179?\u-8704?}", "Grüße 😀"),
        ("a.rtf", rb"{\rtf1\ansi\ansicpg936 \'ba\'cf\'cd\'ac}", "合同"),
        ("a.doc", rb"{\rtf1\ansi Saved as RTF}", "Saved as RTF"),
        ("a.doc", {"word/document.xml": "<w:t>Renamed</w:t>"}, "Renamed"),
        ("a.xls", "<table><tr><td>Rent<td>40</table>", "Rent\n40"),
        ("a.xls", "Rent\t40", "Rent\t40"),
        (
            "a.docx",
            {
                "word/footnotes.xml": "<d><w:p><w:t>Aside</w:t></w:p></d>",
                "word/document.xml": "<d><w:p><w:t>Con</w:t><w:instrText>PAGE</w:instrText>"
                "<w:t>tract</w:t><w:tab/><w:t>one</w:t></w:p><w:p><w:t>Two</w:t></w:p></d>",
            },
            "Contract one\nTwo\nAside",
        ),
        (
            "a.xlsx",
            {
                "xl/sharedStrings.xml": "<sst><si><t>家賃</t><rPh><t>ヤチン</t></rPh></si></sst>",
                "xl/worksheets/sheet1.xml": '<row><c t="s"><v>0</v></c><c><f>A2</f><v>40</v></c>'
                '<c t="inlineStr"><is><t>paid</t></is></c></row>',
            },
            "家賃\n40 paid",
        ),
        (
            "a.pptx",
            {f"ppt/slides/slide{n}.xml": f"<a:p><a:t>Slide {n}</a:t></a:p>" for n in (10, 2)},
            "Slide 2\nSlide 10",
        ),
        (
            "a.odt",
            {"content.xml": "<o><t:h>Top</t:h><t:p>o<t:span>n</t:span>e<t:s/>two</t:p></o>"},
            "Top\none two",
        ),
    ],
    ids=lambda value: value if str(value).startswith("a.") else "",
)
def test_a_file_gives_its_name_and_text(read, name, content, text):
    found = read(zipped(content) if isinstance(content, dict) else content, "file", name)
    assert (found.title, found.text, found.problem) == (name, text, "")


def test_a_page_is_titled_without_its_extension(read):
    assert read("Words", "page", "Plan 1.2.md") == Document("Plan 1.2", text="Words")


@pytest.mark.parametrize(
    ("kind", "name", "content", "problem"),
    [
        ("mail", "a", b"", "It is empty."),
        ("event", "a.ics", b"\xff\x00", DAMAGED),
        ("contact", "a.vcf", b"\xff\x00", "It holds no contact."),
        ("file", "a.pdf", b"%PDF-1.4", DAMAGED),
        ("file", "a.docx", b"PK", DAMAGED),
        ("file", "a.xlsx", OLE + "EncryptedPackage".encode("utf-16-le"), "It is locked with a"),
        ("file", "a.doc", OLE, "It is damaged, or is in an Office format"),
        ("file", "a.pdf", pdf(""), "It holds no text. It may be a scan."),
        ("file", "a.zip", b"PK", DAMAGED),
        ("file", "a.ods", zipped({"other": ""}), "It holds no document."),
        ("file", "a.odp", zipped({"content.xml": '<!DOCTYPE a [<!ENTITY e "x">]>'}), "It defines"),
        ("file", "a.odt", zipped({"content.xml": "<a>" + "<b/>" * 500}), "It unpacks to more"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_bad_file_keeps_its_name_and_says_why(read, monkeypatch, kind, name, content, problem):
    monkeypatch.setattr(office, "MOST_UNPACKED", 1000)
    found = read(content, kind, name)
    assert (found.title, found.text, found.problem[: len(problem)]) == (name, "", problem)


def test_a_missing_file_says_so(tmp_path):
    found = extract(str(tmp_path / "gone"), "mail")
    problem = "It cannot be opened: No such file or directory."
    assert found == Document("gone", problem=problem, try_again=True)


def test_long_text_is_cut(read):
    found = read("a" * (MOST_TEXT + 1), "file", "a.txt")
    assert len(found.text) == MOST_TEXT
    assert found.problem == "Only the first 1,000,000 characters are searched."


def calendar(lines: str, zone: str = "") -> str:
    return f"BEGIN:VCALENDAR\n{zone}BEGIN:VEVENT\n{lines}\nEND:VEVENT\nEND:VCALENDAR\n"


def test_an_event_is_dated_by_its_start(read):
    found = read(
        calendar(
            "SUMMARY:Review\nDTSTART;TZID=Asia/Tokyo:20240301T090000\nLOCATION:Room 1\\, east\n"
            "DESCRIPTION:Bring <b>notes</b>\nORGANIZER;CN=Desk:mailto:desk@example.com\n"
            "ATTENDEE:mailto:me@example.com\nATTACH;FILENAME=Agenda:https://example.com/a"
        ),
        "event",
    )
    start = datetime(2024, 3, 1, tzinfo=UTC)
    assert (found.title, found.date) == ("Review", start.timestamp())
    assert (found.text, found.attachments) == ("Bring notes\nRoom 1, east", ["Agenda"])
    assert dict(found.fields) == {
        "When": f"{start.astimezone():%Y-%m-%d %H:%M}",
        "Where": "Room 1, east",
        "Organizer": "Desk <desk@example.com>",
        "Guests": "me@example.com",
    }


@pytest.mark.parametrize("end", ["\n", "\r", "  \r\n"])
def test_whole_days_are_shown_up_to_the_last_one(read, end):
    source = calendar("DTSTART;VALUE=DATE:20240301\nDTEND;VALUE=DATE:20240303")
    found = read(source.replace("\n", end), "event")
    assert found.fields == [("When", "2024-03-01 to 2024-03-02")]


def test_each_file_has_its_own_custom_time_zone(read):
    for hours in (1, 5):
        zone = (
            "BEGIN:VTIMEZONE\nTZID:Custom\nBEGIN:STANDARD\nDTSTART:16010101T000000\n"
            f"TZOFFSETFROM:+0{hours}00\nTZOFFSETTO:+0{hours}00\nEND:STANDARD\nEND:VTIMEZONE\n"
        )
        found = read(calendar("DTSTART;TZID=Custom:20240301T120000", zone), "event")
        assert found.date == datetime(2024, 3, 1, 12 - hours, tzinfo=UTC).timestamp()


def test_a_contact_gives_its_details_and_not_its_photo(read):
    found = read(
        "\ufeffBEGIN:VCARD\r\nVERSION:2.1\r\nfn:Desk, front\r\nitem1.TEL;WORK:+1 555-0100\r\n"
        "ADR;ENCODING=QUOTED-PRINTABLE;CHARSET=UTF-8:;;Stra=C3=9Fe 1;To=\r\nwn\r\n"
        "NOTE:Ring\\; wait\r\nPHOTO;BASE64:AAAA\r\nEND:VCARD\r\n",
        "contact",
    )
    assert found == Document(
        title="Desk, front",
        text="+1 555-0100\nStraße 1, Town\nRing; wait\n15550100",
        fields=[("Phone", "+1 555-0100"), ("Address", "Straße 1, Town")],
    )


@pytest.mark.parametrize(
    ("saved", "shown"),
    [("19220310", "1922-03-10"), ("1922-03-10T00:00:00Z", "1922-03-10"), ("--0310", "--03-10")],
)
def test_a_birthday_is_written_with_dashes(read, saved, shown):
    card = read(f"BEGIN:VCARD\nFN:Desk\nBDAY:{saved}\nEND:VCARD\n", "contact")
    assert card.fields == [("Birthday", shown)]
