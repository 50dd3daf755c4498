"""Cards as other programs save them."""

import pytest

from desktopsync.connectors.google.contacts import outgoing
from desktopsync.connectors.google.contacts.card import read
from desktopsync.core.change import Create
from desktopsync.core.errors import ItemRejected
from tests.contacts.parts import JPEG, Body, photo_line, vcf


def fields(*lines, **options):
    (card,) = read(vcf(*lines, **options))
    return card.fields


def test_version_2_1_with_quoted_printable_and_bare_types():
    assert fields(
        "N;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:=E5=AE=A2= ",
        "=E6=9C=8D;Caf=C3=A9;;;",
        "TEL;WORK;FAX:555 0100",
        r"NOTE;QUOTED-PRINTABLE;CHARSET=windows-1252:=80 5, in C:\new=0D=0Anext",
        "X-MS-ANNIVERSARY:20110113",
        "X-MS-MANAGER:Head office",
        version="2.1",
    ) == {
        "names": [{"familyName": "客服", "givenName": "Café"}],
        "phoneNumbers": [{"value": "555 0100", "type": "workFax"}],
        "biographies": [{"value": "€ 5, in C:\\new\nnext"}],
        "events": [{"date": {"year": 2011, "month": 1, "day": 13}, "type": "anniversary"}],
        "relations": [{"person": "Head office", "type": "manager"}],
    }


def test_version_3_with_grouped_labels_and_loose_escapes():
    assert fields(
        "N:;;;;",
        "FN:Bakery, Ltd",
        "item1.ORG:Bakery, Ltd;",
        "item1.X-ABLabel:",
        "TITLE:Shop",
        r"item2.URL;type=pref:https\://example.com/a,b",
        "ITEM2.X-ABLABEL:_$!<HomePage>!$_",
        "item3.TEL:555 0100",
        r"item3.X-ABLabel:Boat\; deck",
        r"ADR;TYPE=HOME:;;1\; rear\nYard;Town",
    ) == {
        "organizations": [{"name": "Bakery, Ltd", "title": "Shop"}],
        "urls": [{"value": "https://example.com/a,b", "type": "homePage"}],
        "phoneNumbers": [{"value": "555 0100", "type": "Boat; deck"}],
        "addresses": [{"streetAddress": "1; rear\nYard", "city": "Town", "type": "home"}],
    }


def test_version_4_with_uris():
    lines = "FN:Billing", 'TEL;VALUE=uri;TYPE="work,cell":tel:+1-555', "GENDER:F", "IMPP:xmpp:a@b"
    assert fields(*lines, version="4.0") == {
        "names": [{"unstructuredName": "Billing"}],
        "phoneNumbers": [{"value": "+1-555", "type": "workMobile"}],
        "genders": [{"value": "female"}],
        "imClients": [{"username": "a@b", "protocol": "jabber"}],
    }
    photo = "PHOTO:data:image/jpeg;base64," + photo_line(JPEG).partition(":")[2]
    assert read(vcf(photo))[0].photo.data == JPEG


@pytest.mark.parametrize(
    "line",
    [
        "BDAY:--0620",
        "BDAY:--06-20",
        "BDAY:1604-06-20",
        "BDAY;X-APPLE-OMIT-YEAR=1604:1604-06-20",
        "BDAY;X-APPLE-OMIT-YEAR=1900:19000620",
    ],
)
def test_a_birthday_without_a_year_gets_none(line):
    assert fields(line) == {"birthdays": [{"date": {"month": 6, "day": 20}}]}


def test_line_ends_marks_and_letter_case_make_no_difference():
    clean = vcf("FN:Café", "TEL;TYPE=CELL:555", " 0100", photo_line(JPEG))
    for other in (
        b"\xef\xbb\xbf" + clean,
        *(clean.replace(b"\r\n", end) for end in (b"\n", b"\r", b"\r\r\n")),
        b"\n\n" + clean.replace(b"\r\nTEL;TYPE=CELL", b"\r\n\r\ntel;type=cell").strip(),
        clean.replace(b"\xc3\xa9", b"\xc3\r\n \xa9"),
    ):
        assert read(other) == read(clean)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"Name,Phone\n", "no line BEGIN:VCARD"),
        (vcf("FN:A").decode().encode("utf-16"), "in UTF-8"),
        (vcf("FN:Café").decode().encode("latin-1"), "Line 3 is not in UTF-8"),
        (vcf("FN;CHARSET=unknown:A"), "Line 3 is not in UTF-8"),
        (vcf("FN:A")[:-11], "cut short"),
        (vcf("FN:A") + b"TEL:1", "Line 5 is outside"),
        (vcf("FN:A", "call tomorrow"), "Line 4 is not a vCard property"),
        (vcf("BDAY:01/02/1990"), "BDAY on line 3 is not a date"),
        (vcf("PRODID:x"), "no name, number or other detail"),
        (vcf(*["TEL:1"] * 2001), "more than 2,000 properties"),
        (vcf("FN:A") * 25_001, "more than 25,000 cards"),
        (vcf("A:\n" * 2_000_000), "more than 2,000,000 lines"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(data, cause):
    with pytest.raises(ItemRejected, match=cause):
        outgoing.cards_of(Create("0" * 32, Body(data)))


def test_a_file_past_the_limit_is_refused_unread():
    body = Body(b"")
    body.size = outgoing.LARGEST_FILE + 1
    with pytest.raises(ItemRejected, match="larger than 100 MB"):
        outgoing.cards_of(Create("0" * 32, body))
