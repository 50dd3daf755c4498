"""What each format holds."""

from datetime import datetime
from zoneinfo import ZoneInfo

import icalendar
import pytest
import vobject

from desktopsync.core.errors import SyncError
from desktopsync.formats.ical.vtimezone import vtimezone
from tests.export.parts import INBOX, pdf_pages, tree, with_files
from tests.search.copies import DAY, MARCH_2024

CARD = "BEGIN:VCARD\nVERSION:3.0\nFN:{0}\nN:{0};;;;\nEND:VCARD"
CUSTOM = (
    "BEGIN:VTIMEZONE\nTZID:Customized Time Zone\nBEGIN:STANDARD\nDTSTART:16010101T000000\n"
    "TZOFFSETFROM:{0}\nTZOFFSETTO:{0}\nEND:STANDARD\nEND:VTIMEZONE\n"
)


def calendar(zone, *events):
    parts = "".join(f"BEGIN:VEVENT\n{event}\nEND:VEVENT\n" for event in events)
    return f"BEGIN:VCALENDAR\nVERSION:2.0\n{zone}{parts}END:VCALENDAR\n"


def test_eml_keeps_bytes_folders_and_times_under_safe_names(copies, export, out):
    subjects = "../../up", "Re: Plan?", "RE: plan", "长" * 300, ""
    paths = [copies.mail(INBOX, each, at=MARCH_2024 + n) for n, each in enumerate(subjects)]
    paths.append(copies.mail("work/Removed/Mail/Tax/%2E.", "Gone", at=MARCH_2024 + DAY))
    copies.write("work/Contacts/a.vcf", CARD.format("Ann"))
    result = export("eml", "mail")
    assert (result.exported, result.left_out, result.complete) == (6, {"contact": 1}, True)
    written = tree(out)
    assert sorted(written.values()) == sorted(path.read_bytes() for path in paths)
    names = {"2024-03-15 .. .. up.eml", "2024-03-15 Re Plan.eml", "2024-03-15 RE plan (2).eml"}
    assert {f"mail/work/INBOX/{name}" for name in (*names, "2024-03-15.eml")} < written.keys()
    [gone] = out.glob("mail/work/Removed/Tax/*/2024-03-16 Gone.eml")
    assert gone.stat().st_mtime == MARCH_2024 + DAY


def test_attachments_come_alone_numbered_and_inside_the_folder(copies, export, out):
    names = {
        "invoice.pdf": "invoice.pdf",
        "Invoice.PDF": "Invoice 2024-03-15.PDF",
        "INVOICE.pdf": "INVOICE 2024-03-15 (2).pdf",
        "../../evil.sh": "evil.sh",
        "C:\\Users\\a\\发票.pdf": "发票.pdf",
        ".bashrc": "bashrc",
        "..": "attachment",
        "CON.txt": "%43ON.txt",
        "a\u202efdp.exe": "a fdp.exe",
        "x" * 300 + ".pdf": "x" * 80 + ".pdf",
    }
    copies.message(INBOX, with_files("Bills", *((n, n.encode()) for n in names)), MARCH_2024)
    copies.message(INBOX, with_files("Only a logo"), MARCH_2024)
    result = export("attachments", "bills")
    assert (result.exported, result.files, result.left_out) == (1, 10, {"no attachments": 1})
    assert tree(out) == {f"bills/{name}": own.encode() for own, name in names.items()}
    assert (out / "bills/invoice.pdf").stat().st_mtime == MARCH_2024


def test_ics_has_each_zone_and_each_series_once(copies, export, out):
    def berlin(year):
        return vtimezone(ZoneInfo("Europe/Berlin"), year).decode()

    start = "DTSTART;TZID=Europe/Berlin:{}0701T100000".format
    moved = f"UID:s\n{start(2025)}\nRECURRENCE-ID;TZID=Europe/Berlin:20250701T100000"
    series = calendar(berlin(2024), f"UID:s\nSUMMARY:Now\n{start(2024)}\nRRULE:FREQ=YEARLY", moved)
    copies.write("work/Calendar/A/series.ics", series)
    copies.write("work/Removed/Calendar/A/series.ics", series.replace("Now", "Before"), at=1)
    copies.write("work/Calendar/A/old.ics", calendar(berlin(2010), f"UID:o\n{start(2010)}"))
    for uid, offset in ("e", "+0800"), ("w", "-0500"):
        event = f'UID:{uid}\nDTSTART;TZID="Customized Time Zone":20200101T100000'
        copies.write(f"work/Calendar/B/{uid}.ics", calendar(CUSTOM.format(offset), event))
    copies.write("work/Calendar/B/cut.ics", series[:-30])
    result = export("ics", "all.ics")
    assert (result.exported, result.left_out, result.failed) == (4, {"duplicate": 1}, 1)

    read = icalendar.Calendar.from_ical((out / "all.ics").read_bytes())
    zones = {str(zone["TZID"]): zone.to_tz(lookup_tzid=False) for zone in read.timezones}
    assert len(zones) == len(read.timezones) == 3

    def hours(start):
        return zones[start.params["TZID"]].utcoffset(datetime(start.dt.year, 7, 1)).total_seconds()

    offsets = sorted((str(each["UID"]), hours(each["DTSTART"]) / 3600) for each in read.events)
    assert offsets == [("e", 8), ("o", 2), ("s", 2), ("s", 2), ("w", -5)]
    assert {str(each.get("SUMMARY", "")) for each in read.events} == {"", "Now"}


def test_vcf_joins_cards_however_they_were_saved(copies, export, out):
    copies.write("work/Contacts/a.vcf", "\ufeff" + CARD.format("张三"))
    copies.write("work/Contacts/b.vcf", CARD.format("Bo").replace("\n", "\r\n") + "\r\n\r\n")
    cut = copies.write("work/Contacts/c.vcf", CARD.format("Cut").removesuffix("END:VCARD"))
    assert [each.path for each in export("vcf", "all.vcf").failures] == [str(cut)]
    cards = vobject.readComponents((out / "all.vcf").read_text())
    assert sorted(card.fn.value for card in cards) == ["Bo", "张三"]


def test_pdf_is_one_file_or_one_for_each_with_text_that_can_be_found(copies, export, out):
    copies.mail(INBOX, "Long", "".join(f"Line {n}.\r\n" for n in range(150)))
    copies.mail(INBOX, "Bill", "三月的发票长车门见", MARCH_2024 + DAY)
    assert export("pdf", "all.pdf").exported == 2
    *long, bill = pdf_pages(out / "all.pdf")
    assert len(long) > 1
    assert [n for n in range(150) if " ".join(long).count(f"Line {n}.") != 1] == []
    assert all(text in bill for text in ("Bill", "office@example.com", "三月的发票长车门见"))
    export("pdf", "each")
    assert pdf_pages(out / "each/2024-03-16 Bill.pdf") == [bill]


def test_pdf_says_so_where_qt_cannot_load(copies, export, out, tmp_path, monkeypatch):
    copies.mail(INBOX, "Bill")
    (tmp_path / "PySide6.py").write_text("raise ImportError('libEGL.so.1 is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(SyncError, match=r"needs the Qt library.*libEGL"):
        export("pdf", "all.pdf")
    assert list(out.iterdir()) == []


def test_a_damaged_attachment_is_named_and_holds_up_no_other(copies, export, out):
    part = (
        "--b\nContent-Type: application/pdf; name={}\nContent-Transfer-Encoding: base64\n\n{}\n"
    ).format
    parts = part("résumé.pdf", "QUJDR") + part("whole.pdf", "QUJD")
    mail = f"Content-Type: multipart/mixed; boundary=b\n\n{parts}--b--\n"
    copies.message(INBOX, mail.encode(), MARCH_2024)
    (failure,) = export("attachments", "files").failures
    assert failure.reason == "résumé.pdf: This attachment is damaged."
    assert tree(out) == {"files/whole.pdf": b"ABC"}
