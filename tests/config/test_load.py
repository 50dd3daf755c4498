import re

import msgspec
import pytest

from desktopsync.config.file import MAX_BYTES, load
from desktopsync.config.parse import ConfigDocument
from desktopsync.config.profile import RESOURCES
from desktopsync.connectors.google.settings import GMAIL_PRICES
from desktopsync.connectors.imap.settings import ImapAccount
from desktopsync.core.errors import BadInput
from desktopsync.core.limits import Limits
from desktopsync.core.settings import Settings, Sync

CLEAN = """\
sync:
  auto: false
  max_parallel: 2
accounts:
  2024:
    kind: imap
    user: 012345
    host: localhost
    security: starttls
    folder: /post/邮件
"""
MEANT = Settings(
    sync=Sync(auto=False, max_parallel=2),
    accounts={
        "2024": ImapAccount(
            user="012345", host="localhost", security="starttls", folder="/post/邮件"
        )
    },
)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "config.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path)

    return read


def test_no_file_or_an_empty_one_gives_the_defaults(read, tmp_path):
    assert load(tmp_path / "absent.yaml") == read("") == read("# a note\n---\n") == Settings()


def test_the_template_shows_every_setting_with_its_default(read):
    template = (RESOURCES / "config.yaml").read_text()
    uncommented = re.sub(r"(?m)^( +)#(?=\w)", r"\1", template)
    assert read(template) == read(uncommented) == Settings()

    def everything(value):
        if not isinstance(value, msgspec.Struct):
            return list(value) if isinstance(value, tuple) else value
        return {k: everything(v) for k, v in msgspec.structs.asdict(value).items() if v != {}}

    shown, defaults = ConfigDocument("template", uncommented).data, everything(Settings())
    assert defaults["webhook"].pop("public_url") is None  # null text reads as left out
    for section in ("alerts", "secrets"):
        assert all(f"#{key}:" in template for key in defaults[section])
        defaults[section] = {k: v for k, v in defaults[section].items() if v is not None}
    common = everything(Limits())
    for name, service in defaults["services"].items():  # only the first is written out in full
        if name != "gmail":
            defaults["services"][name] = {
                k: v for k, v in service.items() if (k, v) not in common.items()
            }
    assert shown == defaults


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \n\n").rstrip(),
        CLEAN.replace("  ", "    "),
        CLEAN.replace("sync", "SYNC").replace("max_parallel", "Max-Parallel"),
        CLEAN.replace("imap", "IMAP").replace("starttls", "StartTLS"),
        *(CLEAN.replace("false", word) for word in ("no", "Off", "FALSE", "'false'")),
        *(CLEAN.replace(": 2\n", f": {two}\n") for two in ("'2'", "2.0", "02", "2e0")),
        CLEAN + "    port:\nretry:\npacing: {}\nservices:\n  gmail:\n    prices:\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, saved):
    assert read(saved) == MEANT


def test_prices_are_merged_over_the_defaults(read):
    settings = read("services: {gmail: {prices: {messages.get: 5, GETPROFILE: 3, other: 7}}}")
    changed = {"messages.get": 5, "getProfile": 3, "other": 7}
    assert settings.services.gmail.prices == GMAIL_PRICES | changed


def test_null_switches_a_limit_off_and_a_blank_does_not(read):
    text = "services:\n  gmail:\n    user_units_per_minute: null\n    user_bytes_per_day:\n"
    gmail = read(text).services.gmail
    assert (gmail.user_units_per_minute, gmail.user_bytes_per_day) == (None, 2_450_000_000)


def test_accounts_can_share_settings_through_an_alias(read):
    text = "accounts:\n  a: &a {kind: imap, user: a, host: localhost}\n  b: {<<: *a, user: b}\n"
    assert read(text).accounts["b"] == ImapAccount(user="b", host="localhost")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("sync:\n  intervall_s: 5", "line 2: sync has no setting called intervall_s. Did you mean"),
        ("sync:\nauto: false", "line 2: the file has no setting called auto. Indent it under sync"),
        ("sync:\n  auto: maybe", "line 2: sync.auto has a value that cannot be used. Write true"),
        ("sync:\n  interval_s: 5m", "Write a number, at least 1 and at most 100000000"),
        ("sync:\n  interval_s: .nan", "sync.interval_s has a value"),
        ("sync:\n  interval_s: nan", "sync.interval_s has a value"),
        ("sync:\n  interval_s: null", "sync.interval_s has a value"),
        ("sync:\n  max_parallel: 0", "Write a whole number, at least 1 and at most 64"),
        ("sync:\n  batch_size: 1.000", "sync.batch_size has a value"),
        ("sync:\n  auto: no\n  Auto: yes", "line 3: sync repeats the name on line 2"),
        ("sync:\n\tauto: no", "line 2: this is not valid YAML. Indent with ordinary spaces"),
        ("sync:\n  auto:no", "line 2: sync should hold settings"),
        ("sync:\n  auto: 'no\n\nretry:\n", "line 2: this is not valid YAML"),
        ("- sync", "line 1: the file should hold settings"),
        ("sync:\n---\nretry:\n", "line 2: this is not valid YAML"),
        ("sync:\n  auto: \x07", "line 2: there is a control character"),
        ('sync: "\\UFFFFFFFF"', "is not valid YAML"),
        (b"\n# caf\xe9", "line 2: this is not UTF-8 text. Save the file as UTF-8."),
        (CLEAN.replace("    kind: imap\n", ""), "accounts.2024 has no kind. Add 'kind:' and"),
        (CLEAN.replace("imap", "pop"), "line 6: accounts.2024.kind has a value"),
        (CLEAN.replace("localhost", ""), "accounts.2024 has no host"),
        (CLEAN.replace("starttls", "ssl"), "starttls or tls"),
        (CLEAN + '    ca_file: "\\0"', "line 11: accounts.2024.ca_file has a value"),
        pytest.param("#" * (MAX_BYTES + 1), "is larger than 1,000,000 bytes", id="huge"),
        pytest.param("sync: " + "[" * 100_000, "nested more than 20 deep", id="deep"),
        ("sync: &a {<<: *a}", "none inside itself"),
        ("sync: &a {<<: [*a, *a]}", "none inside itself"),
    ],
)
def test_a_broken_file_gets_its_name_the_place_and_the_remedy(read, tmp_path, text, said):
    with pytest.raises(BadInput) as caught:
        read(text)
    assert str(caught.value).startswith(str(tmp_path / "config.yaml"))
    assert said in str(caught.value)
    assert caught.value.remedy


def test_aliases_that_multiply_are_refused(read):
    levels = [f"&a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}" for n in range(1, 12)]
    with pytest.raises(BadInput, match="over 50,000 values"):
        read(f"sync: {{<<: [&a0 {{auto: no}}, {', '.join(levels)}]}}")


@pytest.mark.parametrize(
    "line",
    [
        "password: hunter2",
        "password hunter2",
        "password: *hunter2",
        "password: 'hunter2",
        "password=hunter2: x",
        "port: hunter2",
        "password_command: !hunter2",
    ],
)
def test_no_message_repeats_what_might_be_a_password(read, line):
    with pytest.raises(BadInput, match="line 11") as caught:
        read(f"{CLEAN}    {line}\n")
    assert "hunter2" not in str(caught.value)


def test_a_password_key_says_where_passwords_go(read):
    with pytest.raises(BadInput, match="Passwords go in the keyring"):
        read(f"{CLEAN}    Password: x\n")


def test_a_link_to_nowhere_is_not_taken_for_an_empty_file(tmp_path):
    (tmp_path / "config.yaml").symlink_to(tmp_path / "unmounted" / "config.yaml")
    with pytest.raises(BadInput, match="cannot be read"):
        load(tmp_path / "config.yaml")


GOOGLE = "accounts:\n  Home:\n    kind: google\n    user: me\n    client_id: c\n"


@pytest.mark.parametrize(
    ("typed", "meant"), [("Calendar, drive", ("calendar", "drive")), ("no", ()), ("[]", ())]
)
def test_two_way_settings_are_read_as_people_type_them(read, typed, meant):
    account = read(f"{GOOGLE}    Two-Way: {typed}\n    conflicts: Prefer Local").accounts["Home"]
    assert (account.two_way, account.conflicts) == (meant, "prefer-local")


def test_two_way_in_the_wrong_shape_says_what_to_write(read):
    with pytest.raises(
        BadInput, match=r"line 6: .*'two_way: \[calendar, contacts, drive, gmail\]'"
    ):
        read(f"{GOOGLE}    two_way: true")
    with pytest.raises(BadInput, match="POP3 cannot sync both ways"):
        read("accounts: {Old: {kind: pop3, user: me, host: localhost, two_way: true}}")
