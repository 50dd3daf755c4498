"""What lies inside winmail.dat, signed mail and zips, and the limits on opening them."""

import io
import struct
import zipfile
from datetime import datetime
from email.message import EmailMessage

import compressed_rtf
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from desktopsync.formats.mail.message import parse_mail
from desktopsync.search.extract import contents, extract
from desktopsync.search.extract.document import DEEPEST, MOST_ATTACHMENTS

ENCRYPTED = "It is encrypted. Open it in a mail program that has your key."


@pytest.fixture
def read(tmp_path):
    def read(content: bytes, name: str = ""):
        (path := tmp_path / (name or "mail")).write_bytes(content)
        return extract(str(path), "file" if name else "mail")

    return read


@pytest.fixture(scope="module")
def identity():
    key = rsa.generate_private_key(65537, 2048)
    name, day = x509.Name.from_rfc4514_string("CN=example"), datetime(2020, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, day, day)
    return builder.sign(key, hashes.SHA256()), key


def letter(files: dict[str, bytes], text: str = "See") -> bytes:
    message = EmailMessage()
    message.set_content(text)
    for name, content in files.items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return bytes(message)


def zipped(files: dict[str, bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def winmail(rtf: bytes, name: bytes, content: bytes) -> bytes:
    def attribute(level: int, tag: int, data: bytes) -> bytes:
        return (
            struct.pack("<BII", level, tag, len(data))
            + data
            + struct.pack("<H", sum(data) & 0xFFFF)
        )

    body = compressed_rtf.compress(rtf)
    properties = (
        struct.pack("<IHHII", 1, 0x102, 0x1009, 1, len(body)) + body + bytes(-len(body) % 4)
    )
    return b"".join(
        [
            b"\x78\x9f\x3e\x22\x01\x00",
            attribute(1, 0x69007, struct.pack("<II", 1252, 0)),
            attribute(1, 0x69003, properties),
            attribute(2, 0x69002, bytes(14)),
            attribute(2, 0x18010, name + b"\0"),
            attribute(2, 0x6800F, content),
        ]
    )


def smime(data: bytes) -> bytes:
    message = EmailMessage()
    message["Subject"] = "Sealed"
    message.set_content(data, "application", "pkcs7-mime", filename="smime.p7m")
    return bytes(message)


def test_winmail_gives_its_body_and_files_attached_or_alone(read):
    data = winmail(rb"{\rtf1\ansi The roof}", "März.txt".encode("cp1252"), b"Slate tiles")
    mail = parse_mail(letter({"WINMAIL.DAT": data}, ""))
    [file] = mail.files
    assert (mail.plain, file.name, file.read(), file.size) == (
        "The roof",
        "März.txt",
        b"Slate tiles",
        11,
    )
    for found in read(letter({"winmail.dat": data}, "")), read(data, "winmail.dat"):
        assert (found.text, found.attachments) == ("The roof\n\nSlate tiles", ["März.txt"])


def test_a_body_that_is_also_in_winmail_is_given_once():
    data = winmail(rb"{\rtf1\ansi The roof}", b"a.txt", b"")
    assert parse_mail(letter({"winmail.dat": data}, "The\nroof")).plain == "The\nroof"


def test_a_wrapper_that_will_not_open_stays_an_attachment(read):
    found = read(letter({"winmail.dat": b"no"}))
    assert (found.text, found.attachments) == ("See", ["winmail.dat"])
    assert found.problem.startswith("It is damaged")


def test_signed_mail_gives_what_was_signed(read, identity):
    inner = letter({"deed.txt": b"Plot 7"}, "Notary")
    signer = pkcs7.PKCS7SignatureBuilder().set_data(inner).add_signer(*identity, hashes.SHA256())
    clear = signer.sign(Encoding.SMIME, [pkcs7.PKCS7Options.DetachedSignature])
    for found in read(smime(signer.sign(Encoding.DER, []))), read(clear):
        assert (found.text, found.attachments, found.problem) == (
            "Notary\n\nPlot 7",
            ["deed.txt"],
            "",
        )


def test_a_signed_file_gives_its_text(read, identity):
    signer = pkcs7.PKCS7SignatureBuilder().set_data(rb"{\rtf1 Deed}")
    data = signer.add_signer(*identity, hashes.SHA256()).sign(Encoding.DER, [])
    assert read(data, "deed.rtf.p7m").text == "Deed"


def test_encrypted_mail_is_named_as_such(read, identity):
    sealed = pkcs7.PKCS7EnvelopeBuilder().set_data(b"\nSecret").add_recipient(identity[0])
    found = read(smime(sealed.encrypt(Encoding.DER, [])))
    assert (found.title, found.attachments, found.problem) == ("Sealed", ["smime.p7m"], ENCRYPTED)
    pgp = b"--b\nContent-Type: application/pgp-encrypted\n\nVersion: 1\n--b--"
    assert read(b"Content-Type: multipart/encrypted; boundary=b\n\n" + pgp).problem == ENCRYPTED


def test_a_picture_in_the_text_is_no_paperclip(read):
    message = EmailMessage()
    message.set_content('<img src="cid:logo@x">', subtype="html")
    message.add_related(b"pixels", "image", "png", cid="<logo@x>", filename="logo.png")
    assert parse_mail(bytes(message)).pictures["logo@x"].read() == b"pixels"
    assert not read(bytes(message)).has_attachment
    message.add_attachment(b"pixels", "image", "png", cid="<other@x>", filename="photo.png")
    assert [file.name for file in parse_mail(bytes(message)).files] == ["photo.png"]
    assert read(bytes(message)).has_attachment


def test_plain_text_beside_html_is_part_of_the_html():
    message = EmailMessage()
    message.set_content("Plain twin")
    message.add_alternative("<p>Rich</p>", subtype="html")
    message.add_attachment("List <footer>", disposition="inline")
    assert parse_mail(bytes(message)).html.split() == [
        "<p>Rich</p>",
        "<div>List",
        "&lt;footer&gt;</div>",
    ]


def test_an_attachment_with_stray_characters_in_its_base64_is_read():
    head = b"Content-Type: image/png; name=a.png\nContent-Transfer-Encoding: base64\n\n"
    assert parse_mail(head + b"cGl4!ZWxz\n").attachments[0].read() == b"pixels"


def test_a_bounce_that_quotes_only_a_header_is_not_damaged(read):
    quoted = b"Subject: Lost\nContent-Type: multipart/mixed; boundary=b\n\n"
    found = read(b"Content-Type: text/rfc822-headers\n\n" + quoted)
    assert (found.text, found.problem) == ("Lost", "")


def test_a_zip_gives_names_and_text_also_with_no_extension(read):
    data = zipped({"2019/pay.txt": b"Overtime", "more.zip": zipped({"a.rtf": rb"{\rtf1 Bonus}"})})
    names = ["2019/pay.txt", "more.zip", "a.rtf"]
    found = read(data, "papers.zip")
    assert (found.text, found.attachments, found.problem) == ("Overtime\n\nBonus", names, "")
    assert read(letter({"papers": data})).attachments == ["papers", *names]


def test_names_that_windows_wrote_in_a_zip_are_read(read):
    name = "采购合同和发票.jpg".encode("gbk")
    data = zipped({"x" * len(name): b""}).replace(b"x" * len(name), name)
    assert read(data, "a.zip").attachments == ["采购合同和发票.jpg"]


def test_a_member_that_cannot_be_unpacked_keeps_its_name(read):
    data = bytearray(zipped({"a.txt": b"Secret"}))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    found = read(bytes(data), "a.zip")
    assert (found.attachments, found.problem) == (["a.txt"], "a.txt: It is locked with a password.")
    found = read(zipped({"a.txt": b"Words"}, zipfile.ZIP_BZIP2), "a.zip")
    assert found.problem == "a.txt: It is packed in a way that is not supported."


def test_all_the_zips_in_a_file_share_one_limit_on_size(read, monkeypatch):
    monkeypatch.setattr(contents, "MOST_UNPACKED", 1500)
    files = {f"{word}.zip": zipped({"a.txt": word.encode().ljust(1000)}) for word in ("one", "two")}
    found = read(letter(files))
    assert found.text == "See\n\none"
    assert found.problem.startswith("two.zip: a.txt: It unpacks to more than")


def test_zips_within_zips_are_read_to_a_depth(read):
    data = b""
    for level in range(DEEPEST + 3, 0, -1):
        data = zipped({"a.txt": b"%d" % level, **({"a.zip": data} if data else {})})
    found = read(data, "a.zip")
    assert found.text.split() == [str(level + 1) for level in range(DEEPEST)]
    assert found.problem.endswith(f"more than {DEEPEST} files deep.")


def test_all_the_zips_in_a_file_share_one_limit_on_files(read):
    inner = zipped({f"{number}.txt": b"word" for number in range(600)})
    found = read(zipped({"a.zip": inner, "b.zip": inner}), "a.zip")
    assert (len(found.attachments), len(found.text.split())) == (
        MOST_ATTACHMENTS,
        MOST_ATTACHMENTS - 2,
    )
    assert found.problem.endswith("Only the first 1,000 files in it are searched.")
