import json

from tests.search.copies import Copies


def test_export_says_what_it_wrote_and_left_out_with_or_without_an_engine(cli, profile, tmp_path):
    copies = Copies(profile, "work")
    copies.mail("work/Mail/INBOX", "Annual report")
    copies.mail("work/Mail/INBOX", "Annual holiday")
    copies.write("work/Drive/annual.txt", "Figures")
    arguments = "export", "annual", "-holiday", "--format", "mbox", "--to"
    said = cli.on_terminal(*arguments, "one.mbox").finish()
    assert "Exported 1 message" in said
    assert "Left out: 1 file, which this format cannot hold." in said
    assert "already exists" in cli(*arguments, "one.mbox", status=2)
    assert "Nothing was found" in cli("export", "zebra", "--format=eml", "--to=none", status=1)

    cli.daemon()
    assert json.loads(cli(*arguments, "two.mbox", "--json"))["left_out"] == {"file": 1}
    assert (tmp_path / "one.mbox").read_bytes() == (tmp_path / "two.mbox").read_bytes()
    copies.write("work/Contacts/a.vcf", "BEGIN:VCARD\nFN:Ann\nEND:VCARD")
    cut = copies.write("work/Contacts/b.vcf", "BEGIN:VCARD\nFN:Bo")
    assert str(cut) in cli("export", "kind:contact", "--format=vcf", "--to=all.vcf", status=1)
