"""Text that mail programs show rightly is read rightly."""

import base64
from datetime import UTC, datetime

import pytest

from desktopsync.formats.mail.headers import MOST_REFERENCES, read_headers
from desktopsync.formats.mail.message import parse_mail
from desktopsync.formats.mail.titles import mail_title


def word(charset: str, data: bytes) -> str:
    return f"=?{charset}?B?{base64.b64encode(data).decode()}?="


def split(text: str, charset: str, at: int) -> str:
    data = text.encode(charset)
    return f"{word(charset, data[:at])}\r\n {word(charset, data[at:])}"


WORDS = [
    (split("三月报销", "utf-8", 4), "三月报销"),
    (split("三月报销", "gb2312", 3), "三月报销"),
    (" ".join(word("ISO-2022-JP", c.encode("iso-2022-jp")) for c in "見積"), "見積"),
    ("=?utf-8?B?R2Viw7xocg?=", "Gebühr"),
    ("Re:=?utf-8?Q?K=C3=BCche?=n", "Re:Küchen"),
    ("=?utf-8?Q?a_?==?UTF-8?q?b?=", "a b"),
    ("=?utf-8*de?Q?f=C3=BCr?=", "für"),
    ("=?iso-8859-1?Q?f=C3=BCr?=", "für"),
    ("=?utf-8?Q?Gr=FC=DFe_aus_K=F6ln?=", "Grüße aus Köln"),
    (word("cp932", "見積書①".encode("cp932")), "見積書①"),
    ("发票 =?utf-8?Q?f=C3=BCr?=", "发票 für"),
    ("2 =? 3", "2 =? 3"),
]


@pytest.mark.parametrize(("written", "shown"), WORDS)
def test_encoded_words_read_the_same_in_subjects_names_and_titles(written, shown):
    data = f"Subject: {written}\r\nFrom: {written} <a@example.com>\r\n\r\nx".encode()
    mail = parse_mail(data)
    assert (mail.subject, mail.sender) == (shown, f"{shown} <a@example.com>")
    assert mail_title(data) == f"{shown} · {shown}"


@pytest.mark.parametrize(("written", "shown"), WORDS)
def test_encoded_words_read_the_same_in_the_name_of_a_file(written, shown):
    data = f'Content-Type: image/png; name="{written}"\r\n\r\nx'.encode()
    assert [part.name for part in parse_mail(data).attachments] == [shown]


def test_a_raw_name_is_in_the_encoding_of_the_text():
    data = (
        "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/plain; charset=gbk\n"
        '\nx\n--b\nContent-Type: image/png; name="合同.png"\n\nx\n--b--'
    )
    assert parse_mail(data.encode("gbk")).attachments[0].name == "合同.png"


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [
        ("cp932", "cp932", "見積書①"),
        ("Shift_JIS", "cp932", "見積書①"),
        ("iso-2022-jp", "iso-2022-jp", "見積書"),
        ("cp936", "gbk", "采购订单"),
        ("gb2312", "gbk", "镕"),
        ("gb2312", "gbk", "学校"),
        ("gb2312", "utf-8", "采购订单"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("cp949", "cp949", "똠방각하"),
        ("cp950", "cp950", "請查收發票"),
        ("iso-2022-kr", "iso-2022-kr", "안녕하세요"),
        ("utf-7", "utf-7", "Grüße"),
        ("utf-16", "utf-16", "Grüße"),
        ("utf-16le", "utf-16-le", "Hello"),
        ("iso-8859-1", "cp1252", "It’s £5"),
        ("iso-8859-1", "utf-8", "Überweisung"),
        ("us-ascii", "utf-8", "Überweisung"),
        ("utf-8", "cp1252", "Ihre Überweisung für März"),
        ("utf-8", "gbk", "请查收本月的发票和合同，谢谢。"),
        ("unknown-8bit", "cp1251", "Привет мир"),
    ],
)
def test_a_body_is_read_whatever_its_label(label, encoding, text):
    head = f"Content-Type: text/plain; charset={label}\nContent-Transfer-Encoding: base64\n\n"
    assert parse_mail(head.encode() + base64.b64encode(text.encode(encoding))).plain == text


@pytest.mark.parametrize("kind", ["text/plain", "multipart/mixed; boundary=missing"])
@pytest.mark.parametrize("rest", ["BASE64  \n\nYT1i", "quoted-printable;\n\na=3Db"])
def test_an_encoding_is_known_whatever_follows_its_name(kind, rest):
    assert (
        parse_mail(f"Content-Type: {kind}\nContent-Transfer-Encoding: {rest}".encode()).plain
        == "a=b"
    )


def test_one_bad_byte_spoils_no_other_letter():
    data = "Content-Type: text/plain; charset=utf-8\n\n发票和合同".encode() + b"\xff"
    assert parse_mail(data).plain == "发票和合同\ufffd"


@pytest.mark.parametrize(
    ("parameters", "text"),
    [
        ("", "ab \ncd\n> ef \n> gh\n-- \nMe"),
        ("; format=flowed", "ab cd\n> ef gh\n-- \nMe"),
        ('; Format="Flowed"; DelSp=Yes', "abcd\n> efgh\n-- \nMe"),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_flowed_lines_are_joined(parameters, text, end):
    data = f"Subject: s\nContent-Type: text/plain{parameters}\n\nab \ncd\n> ef \n> gh\n-- \nMe\n"
    mail = parse_mail(data.replace("\n", end).encode())
    assert (mail.subject, mail.plain, mail.problem) == ("s", text, "")


@pytest.mark.parametrize(
    ("written", "hour"),
    [("2004-06-17T11:00:00+02:00", 9), ("2004/06/17", 0), ("Thursday, June 17, 2004 9:00 PM", 21)],
)
def test_dates_in_other_forms_are_read(written, hour):
    date = read_headers(f"Date: {written}\n\n".encode()).date
    assert date == datetime(2004, 6, 17, hour, tzinfo=UTC).timestamp()


def test_a_date_without_a_year_is_none():
    assert read_headers(b"Date: June 17\n\n").date is None


def test_references_end_with_the_parent_and_leave_out_the_message_itself():
    headers = read_headers(
        b"Message-Id:\r\n <c@x>\r\nReferences: <a@x>\r\n\t<c@x> <>\r\n"
        b"In-Reply-To: <b@x> from <desk@example.com>\r\n\r\nReferences: <body@x>"
    )
    assert (headers.message_id, headers.references) == ("c@x", ["a@x", "b@x"])


def test_a_long_conversation_keeps_its_root_and_its_latest():
    ids = "".join(f" <{number}>\n" for number in range(500))
    references = read_headers(f"References:{ids}\n".encode()).references
    assert (len(references), references[0], references[-1]) == (MOST_REFERENCES, "0", "499")


def test_an_endless_line_of_encoded_words_is_read_like_any_other():
    """The fast parser alone would take hours."""
    mail = parse_mail(b"X-Noise: " + b"=?" * 5_000_000 + b"\r\nSubject: Plain\r\n\r\nHello")
    assert (mail.subject, mail.plain, mail.problem) == ("Plain", "Hello", "")
