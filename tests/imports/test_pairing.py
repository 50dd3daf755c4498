"""The sync after an import, through the real engine: against Dovecot, and a simulated Gmail."""

import base64
import hashlib
import json
from pathlib import Path

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.errors import BadInput
from desktopsync.daemon.host import Host
from desktopsync.demo.google.oauth import Grant
from desktopsync.formats.mail.damage import BodyVerdict, check_body
from desktopsync.ipc.client import Client
from tests.engine.fake import files, held
from tests.google.conftest import box, client_file, google  # noqa: F401
from tests.google.parts import ADDRESS
from tests.imap.helpers import append, configure, expunge
from tests.imap.helpers import held as on_server
from tests.imports.parts import WHEN, labels_in, mail, takeout
from tests.rig import dovecot  # noqa: F401
from tests.support import finished

AUTH = "https://www.googleapis.com/auth/"


def signed(number, tags=b""):
    digest = base64.b64encode(hashlib.sha256(mail(number).partition(b"\r\n\r\n")[2]).digest())
    return b"DKIM-Signature: a=rsa-sha256; %b bh=%b\r\n%b" % (tags, digest, mail(number))


def import_and_sync(client, path):
    """Gives the import's counts, and the bytes that the copy lacked after it."""
    counts = finished(client, [client.import_from("mail", path)]).report.counts
    assert finished(client, client.sync("mail")).error is None
    return counts, client.overview().stats.downloaded_bytes


def test_imap_sends_only_what_no_header_identifies_and_gets_no_upload(dovecot, profile, tmp_path):  # noqa: F811
    user, nameless = dovecot.mailbox(1, 1), b"Subject: No id\r\n\r\nText\r\n"
    expunge(dovecot, user, "1:*")
    with dovecot.connect(user) as server:
        for content in (mail(1), mail(2), nameless, mail(4)):
            server.append("INBOX", r"(\Flagged)", WHEN, content)
    zeroed = mail(4).replace(b"Text", bytes(4))
    (saved := tmp_path / "saved" / "Old" / "cur").mkdir(parents=True)
    for number, content in enumerate([mail(1), mail(2), nameless, mail(5), zeroed]):
        marked = content.replace(b"\r\n\r\n", b"\r\nX-TUID: abcdefghijkl\r\n\r\n")
        (saved / f"{number}:2,S").write_bytes(marked.replace(b"\r\n", b"\n"))
    copy = configure(profile, dovecot, user, dovecot.imaps, account={"two_way": True})
    with Host(profile, vault=MemoryVault(), scheduling=False):
        result = import_and_sync(Client(profile), tmp_path / "saved")
    assert result == ({"imported": 5}, len(nameless + mail(4)))
    *paired, unpaired, kept = held(copy / "Mail")
    assert paired == [("INBOX", m, "F", WHEN) for m in (mail(1), mail(2), mail(4), nameless)]
    assert (unpaired[1], kept[:3]) == (zeroed, ("Old", mail(5), "S"))
    assert [flags for _, flags in on_server(dovecot, user).values()] == [{r"\Flagged"}] * 4


@pytest.mark.parametrize(
    ("tags", "body", "hashed"),
    [  # the first two are the example of RFC 6376, 3.4.5
        (b"c=relaxed/relaxed;", b" C \r\nD \t E\r\n\r\n\r\n", b" C\r\nD E\r\n"),
        (b"c=relaxed;", b" C \r\nD \t E\r\n\r\n\r\n", b" C \r\nD \t E\r\n"),
        (b"", b"", b"\r\n"),
        (b"c=simple/relaxed;", b"\r\n", b""),
    ],
)
def test_a_body_that_its_signature_contradicts_is_not_trusted(tags, body, hashed):
    digest = base64.b64encode(hashlib.sha256(hashed).digest())
    ours = b"DKIM-Signature: a=rsa-sha256; %b bh=%b\r\n %b\r\n" % (tags, digest[:9], digest[9:])
    older = b"DKIM-Signature: a=rsa-sha256; bh=AAAA\r\n"  # from before a list added its footer
    assert check_body(ours + older + mail(1, body)) is BodyVerdict.SIGNED
    assert check_body(ours + older + mail(1, b"x" + body)) is BodyVerdict.DAMAGED


def test_a_signature_of_part_of_a_body_proves_nothing():
    assert (
        check_body(signed(1, b"l=8;") + b"More\r\n") is check_body(mail(1)) is BodyVerdict.UNKNOWN
    )


def test_an_import_that_nothing_proves_is_confirmed_by_a_download(dovecot, profile, tmp_path):  # noqa: F811
    user = dovecot.mailbox(1, 1)
    expunge(dovecot, user, "1:*")
    contents, flipped = [signed(1), mail(2), mail(3)], mail(3).replace(b"Text", b"Test")
    (saved := tmp_path / "saved" / "INBOX" / "cur").mkdir(parents=True)
    for number, content in enumerate(contents):
        append(dovecot, user, content)
        (saved / f"{number}:2,").write_bytes(flipped if content == mail(3) else content)
    copy = configure(profile, dovecot, user, dovecot.imaps)
    with Host(profile, vault=MemoryVault(), scheduling=False):
        client = Client(profile)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("desktopsync.sync.sync_pass.CONFIRMING_S", 0)
            patch.setattr("desktopsync.jobs.verify_mail.CONFIRMING_S", 0)
            assert import_and_sync(client, tmp_path / "saved") == ({"imported": 3}, 0)
            (copy / ".desktopsync/imap.db").unlink()
            assert finished(client, client.sync("mail")).error is None
            counts = finished(client, client.verify("mail")).report.counts
            assert counts == {"intact": 1, "imported and not yet confirmed": 2}
        assert finished(client, client.sync("mail")).error is None
        assert sorted(m[1] for m in held(copy / "Mail")) == sorted(contents)
        assert [m[1] for m in held(copy / "Removed")] == [flipped]
        assert finished(client, client.verify("mail")).report.counts == {"intact": 3}


@pytest.fixture
def engine(google, profile):  # noqa: F811
    profile.create()
    profile.config_file.write_text("services: {gmail: {user_units_per_minute: null}}")
    with Host(profile, vault=MemoryVault(), clock=google.clock, scheduling=False):
        yield Client(profile)


@pytest.fixture
def add(google, engine, client_file, tmp_path):  # noqa: F811
    """Takes over a gogcli token. `token` is what the export claims it to be."""

    def add(*scopes, token="1//known", **options):
        grant = Grant(ADDRESS, [AUTH + scope for scope in scopes], float("inf"))
        google.oauth.refresh_tokens["1//known"] = grant
        export = tmp_path / "token.json"
        export.write_text(json.dumps({"email": ADDRESS, "refresh_token": token}), "utf-8-sig")
        options |= {"client_secrets": client_file, "api_url": google.url, "gogcli_token": export}
        return Path(engine.finish_sign_in(engine.begin_add_google("mail", **options)).folder)

    return add


def test_gmail_pairs_takeout_in_bulk_and_sends_the_rest_first(google, box, engine, add, tmp_path):  # noqa: F811
    contents = [*map(mail, range(10, 40)), mail(1, b"From here\r\n"), b"Subject: No id\r\n\r\n"]
    ids = [box.deliver(content, ["SENT", "STARRED"], WHEN) for content in contents]
    saved = [takeout(int(id, 16), content) for id, content in zip(ids, contents, strict=True)]
    other, cut = box.deliver(mail(2)), box.deliver(mail(3, b"Long\r\n" * 99))
    saved += [takeout(int(other, 16), mail(50, b""), "Tax"), takeout(int(cut, 16), mail(3))]
    (path := tmp_path / "all.mbox").write_bytes(b"".join(saved))
    copy = add("gmail.modify", two_way=True)
    assert import_and_sync(engine, path)[0] == {"imported": 34}
    assert set(list(box.downloads)[:2]) == {other, cut}  # the others are only confirmed
    assert box.downloads == dict.fromkeys([*ids, other, cut], 1)
    assert google.calls["messages.get"] == 34 + 4  # the downloads, and four exact sizes
    assert held(copy / "Mail" / "Sent") == sorted((".", m, "FS", WHEN) for m in contents)
    assert ("Archive", ["Tax"]) in labels_in(copy)
    assert (len(files(copy / "Mail")), len(box.messages)) == (35, 34)
    assert [file.read_bytes() for file in files(copy / "Removed")] == [mail(3)]


def test_gmail_pairs_lieers_files_by_name_and_mbsyncs_by_search(box, engine, add, tmp_path):  # noqa: F811
    id, _ = box.deliver(mail(1), ["INBOX"]), box.deliver(mail(2), ["INBOX"])
    for name, number in [(f"mail/cur/{id}:2,", 1), ("All/cur/1,U=1", 2), ("Tax/cur/2,U=1", 2)]:
        (path := tmp_path / "saved" / name).parent.mkdir(parents=True)
        path.write_bytes(mail(number).replace(b"\r\n", b"\n"))
    copy = add("gmail.readonly")
    counts = {"imported": 2, "skipped as already in the copy": 1}
    assert import_and_sync(engine, tmp_path / "saved") == (counts, 0)
    assert [m[:3] for m in held(copy / "Mail")] == [("Inbox", mail(n), "S") for n in (1, 2)]


def test_a_cut_lieer_file_is_neither_paired_nor_added_later(box, engine, add, tmp_path):  # noqa: F811
    whole, saved = mail(1, b"Long\r\n" * 999), tmp_path / "saved" / "cur"
    saved.mkdir(parents=True)
    (saved / f"{box.deliver(whole, ['INBOX'])}:2,").write_bytes(whole[:-6])
    copy = add("gmail.readonly")
    import_and_sync(engine, saved.parent)
    files(copy / "Removed")[0].unlink()
    assert import_and_sync(engine, saved.parent)[0] == {"skipped as already in the copy": 1}
    assert [m[1] for m in held(copy / "Mail")] == [whole]


def test_a_gogcli_token_is_saved_only_if_it_works_and_allows_enough(engine, add):
    with pytest.raises(BadInput, match="does not accept gogcli's token"):
        add("gmail.modify", token="1//revoked")
    with pytest.raises(BadInput, match="is not a gogcli token export"):
        add("gmail.modify", token=None)
    with pytest.raises(BadInput, match="too little for Drive"):
        add("gmail.modify", services=["gmail", "drive"])
    assert engine.accounts() == []
    add("gmail.modify", "calendar", services=["gmail", "calendar"])
    assert [account.name for account in engine.accounts()] == ["mail"]
