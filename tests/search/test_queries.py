"""What each query finds, in one index that no test changes."""

import json
import unicodedata

import pytest

from desktopsync.config.profile import Profile
from desktopsync.core.errors import BadInput
from tests.search.copies import DAY, MARCH_2024, Copies

ATTACHED = """--b\r\n\r\nThe contract.\r\n--b\r
Content-Disposition: attachment; filename="terms.txt"\r\n\r\nIndemnity\r\n--b--\r\n"""
EVENT = """BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:1\nDTSTART:20230102T120000Z
SUMMARY:Budget review\nEND:VEVENT\nEND:VCALENDAR\n"""
TEXTS = {
    "Chinese": "请查收本月发票和合同，用iPhone15拍的",
    "Clauses": "明天出发。票已买好",
    "Japanese": "東京でﾃﾞｰﾀを確認します",
    "Korean": "회의록을 보냈습니다",
    "Wide": "ＡＢＣ１２３ Widget™",
    "Accents": unicodedata.normalize("NFD", "Crème brûlée in der Straße, Łódź"),
    "Long": "filler " * 3000 + "the né\u00adedle\x1b lies here " + "filler " * 50,
    "Noon": "Call before lunch, alpha\u200bbeta",
    "Parrot": "A parrot",
    "Many": " ".join(f"part{number}" for number in range(60)),
}


@pytest.fixture(scope="module")
def find(tmp_path_factory):
    copies = Copies(Profile.at(tmp_path_factory.mktemp("profile")), "work", "Home")
    billing = {"From": "Billing <billing@example.com>", "To": "Sales <sales@example.org>"}
    paid = copies.mail("work/Mail/Inbox", "Invoice", "Paid in full", MARCH_2024 + DAY, **billing)
    copies.mail("work/Mail/Clients/R%3AD", "Reminder", "The invoice is not paid; in arrears, full")
    mixed = {"Content-Type": "multipart/mixed; boundary=b"}
    copies.mail("work/Removed/Mail/Inbox", "Signed", ATTACHED, MARCH_2024 - DAY, **mixed)
    line = json.dumps({"file": paid.name, "labels": ["Taxes/Année 2024"]})
    copies.write("work/Mail/labels.jsonl", f"\ufeff{line}\r\n\r\nspoilt\r\n")
    copies.write("work/Calendar/Team/review.ics", EVENT)
    card = "BEGIN:VCARD\nVERSION:3.0\nFN:Budget Office\nEND:VCARD\n"
    copies.write("work/Contacts/Budget Office.vcf", card, MARCH_2024 - 10 * DAY)
    copies.write("work/Drive/My Drive/budget.pdf", b"no PDF\0", MARCH_2024 - 20 * DAY)
    copies.write("work/Yuque/Book/Plans.md", "A budget", MARCH_2024 - 30 * DAY)
    for age_s, (subject, text) in enumerate(TEXTS.items()):
        copies.mail("Home/Mail/Texts", subject, text, MARCH_2024 - age_s)
    library = copies.library()
    return lambda query, limit=50: library.search(query, limit).hits


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        ("invoice", "Invoice Reminder"),
        ("INVOICE arrears", "Reminder"),
        ('"paid in full"', "Invoice"),
        ("“paid in full”", "Invoice"),
        ('"paid in fu', "Invoice"),
        ("invoice -arrears", "Invoice"),
        ('invoice -"not paid"', "Invoice"),
        ("invoice -arrear", "Invoice Reminder"),
        ("arr", "Reminder"),
        ("arrea", "Reminder"),
        ("arrea ", "Reminder"),
        ('"arrea" invoice', ""),
        ("part", "Many"),
        ("part5", "Many"),
        ("from:billing@example.com", "Invoice"),
        ("FROM:bill", "Invoice"),
        ("from:sales", ""),
        ("to:sales", "Invoice"),
        ("subject:invoice", "Invoice"),
        ("invoice -subject:invoice", "Reminder"),
        ("label:inbox", "Invoice Signed"),
        ("label:inbox -label:removed", "Invoice"),
        ("label:clients invoice", "Reminder"),
        ('label:"Clients/R:D"', "Reminder"),
        ("label:taxes label:taxes-annee-2024", "Invoice"),
        ("label:new", ""),
        ("has:attachment", "Signed"),
        ("indemnity terms.txt", "Signed"),
        ("kind:mail -has:attachment -account:home", "Invoice Reminder"),
        ("-account:home -kind:file -kind:event -kind:contact -paid -label:book", "Signed"),
        ("account:nobody", ""),
        ("invoice after:2024-03-16", "Invoice"),
        ("invoice before:2024/3/16", "Reminder"),
        ("invoice -after:2024-03-16", "Reminder"),
        ("after:2024-03-14 before:2024-03-15", "Signed"),
        ('"before:lunch"', "Noon"),
        ("invoice after:20", "Invoice Reminder"),
        ("invoice -after:2024-0", "Invoice Reminder"),
        ("beta", "Noon"),
        ("-kind:mail -kind:event -kind:contact", "budget.pdf Plans"),
        ("-kind:mail -kind:event -kind:contact -kind:file -kind:page", ""),
        ("invoice from:", "Invoice Reminder"),
        ("invoice OR contract", "Invoice Reminder Signed"),
        ("NOT paid", "Reminder"),
        ("(invoice*) ^full", "Invoice Reminder"),
        ('"invoice:is"', "Reminder"),
        ("kindmail", ""),
        ("", ""),
        ("发票", "Chinese"),
        ("同", "Chinese"),
        ("票发", ""),
        ("iphone15", "Chinese"),
        ("合同,用iph", "Chinese"),
        ("データ 東京", "Japanese"),
        ("テータ", ""),
        ("회의록", "Korean"),
        (unicodedata.normalize("NFD", "회의록"), "Korean"),
        ("abc123 widget ", "Wide"),
        ("subject：ｗｉｄｅ", "Wide"),
        ("creme BRULEE strasse lodz", "Accents"),
        ("ínvoice árrears", "Reminder"),
    ],
)
def test_a_query_finds_just_these_newest_first(find, query, titles):
    assert [hit.title for hit in find(query)] == titles.split()


def test_every_kind_is_found_and_a_broken_file_by_its_name(find):
    assert [(hit.kind, hit.title) for hit in find("budget")] == [
        ("contact", "Budget Office"),
        ("file", "budget.pdf"),
        ("page", "Plans"),
        ("event", "Budget review"),
    ]
    assert [hit.kind for hit in find("budget", 2)] == ["contact", "file"]
    assert [hit.title for hit in find("kind:events label:team")] == ["Budget review"]


@pytest.mark.parametrize("most_sifted", [1, 300])
def test_a_prefix_of_many_words_finds_no_mere_lookalike(find, monkeypatch, most_sifted):
    monkeypatch.setattr("desktopsync.search.find._MOST_SIFTED", most_sifted)
    assert [hit.title for hit in find("par")] == ["Parrot", "Many"]
    assert [hit.title for hit in find("part", 1)] == ["Many"]
    assert find("subject:part", 1) == []


def test_a_hit_says_whose_it_is_and_whether_it_was_removed(find):
    kept, removed = find("label:inbox")
    assert (kept.account, kept.who) == ("work", "Billing <billing@example.com>")
    assert (kept.date, kept.removed, removed.removed) == (MARCH_2024 + DAY, False, True)


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        ("发票 iphone", ["发票", "iPhone15"]),
        ("データ", ["ﾃﾞｰﾀ"]),
        ("strasse brulee", ["brûlée", "Straße"]),
        ('"paid in" arrears', ["paid; in", "arrears"]),
        ("needle", ["né\u00adedle"]),
        ("terms", ["terms"]),
    ],
)
def test_the_snippet_marks_the_match_as_it_was_written(find, query, marked):
    (hit,) = find(query)
    assert [hit.snippet[start:end] for start, end in hit.marks] == marked
    assert len(hit.snippet) < 170
    assert "\x1b" not in hit.snippet


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (
            "before:2024-13",
            "'2024-13' is not a date. Write the year, month and day, as in before:2024",
        ),
        ("after:2024-02-30", "is not a date"),
        ("after:01/02/2024", "is not a date"),
        ("after:2024- paid", "is not a date"),
        ("after:0000", "is not a date"),
        ("a" * 2001, "2,000 characters long at most"),
    ],
    ids=lambda text: text[:16],
)
def test_a_wrong_date_or_an_endless_query_is_refused(find, query, message):
    with pytest.raises(BadInput, match=message):
        find(query)
