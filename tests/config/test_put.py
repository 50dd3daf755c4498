import errno
import json
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from desktopsync.config.file import Several, load, put
from desktopsync.config.profile import RESOURCES
from desktopsync.connectors.imap.settings import ImapAccount
from desktopsync.core.errors import BadInput, DiskError

ACCOUNT = {"kind": "imap", "user": "012345", "host": "localhost"}
MINE = """\
# My settings
Sync:
    Auto:  yes    # for now

accounts:
    # The old one
    2024:
        kind: IMAP
        user: 012345  # keep the zero
        host: "localhost"

    # The new one
    work: {kind: imap, user: me, host: localhost}
# The end
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "config.yaml"


def test_the_first_change_starts_from_the_template_and_is_private(path):
    put(path, ("accounts", "work"), ACCOUNT)
    template = (RESOURCES / "config.yaml").read_text()
    added = "  work:\n    kind: imap\n    user: '012345'\n    host: localhost\n"
    assert path.read_text() == template + added
    assert path.stat().st_mode & 0o777 == 0o600
    put(path, ("accounts", "work"), None)
    assert path.read_text() == template


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("keys", "value", "old", "new"),
    [
        (("sync", "auto"), False, "Auto:  yes ", "auto: false "),
        (("sync", "slice_s"), 3, "now\n", "now\n    slice_s: 3\n"),
        (("retry", "jitter"), 0.2, "# The end", "retry:\n  jitter: 0.2\n# The end"),
        (("accounts", "2024", "enabled"), False, 'host"\n', 'host"\n        enabled: false\n'),
        (
            ("accounts", "2024"),
            None,
            MINE[MINE.index("    2024") : MINE.index("\n    # The n")],
            "",
        ),
        (("accounts", "absent", "enabled"), None, "", ""),
    ],
)
def test_every_other_line_stays_as_it_was(path, newline, keys, value, old, new):
    path.write_text(MINE, newline=newline)
    put(path, keys, value)
    assert path.read_bytes() == MINE.replace(old, new).replace("\n", newline).encode()


@pytest.mark.parametrize(
    "text", ["# only a note", "---\n", "accounts: {}", "accounts: null\n", '{"sync": {}}', MINE]
)
def test_an_account_can_be_added_to_any_valid_file(path, text):
    path.write_text(text, encoding="utf-16")
    put(path, ("accounts", "new"), ACCOUNT)
    assert load(path).accounts["new"] == ImapAccount(user="012345", host="localhost")


words = st.text(st.characters(exclude_categories=["C", "Zl", "Zp"]), min_size=1, max_size=200)
awkward = st.sampled_from(["null", "no", "~", "<<", "a: b", "#x", "*x", "- x", "1e3", "accounts"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(st.one_of(awkward, words).filter(lambda text: text == text.strip()))
def test_any_text_comes_back_as_it_went_in(path, text):
    path.write_text("accounts:\n")
    put(path, ("accounts", text), ACCOUNT)
    put(path, ("accounts", text, "user"), text)
    assert load(path).accounts == {text: ImapAccount(user=text, host="localhost")}
    put(path, ("accounts", text), None)
    assert path.read_text() == "accounts:\n"


LIMIT_OFF = {"services": {"gmail": {"user_bytes_per_day": None}}}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(LIMIT_OFF, indent=2),
        f"--- {json.dumps(LIMIT_OFF)}  # a note",
        "services: {gmail: {user_bytes_per_day: null}}",
    ],
)
def test_a_limit_that_is_off_stays_off_in_any_style(path, text):
    path.write_text(text)
    put(path, ("services", "gmail", "page_size"), 5)
    put(path, ("services", "gmail_imap"), {"user_bytes_per_day": None})
    services = load(path).services
    assert (services.gmail.page_size, services.gmail.user_bytes_per_day) == (5, None)
    assert services.gmail_imap.user_bytes_per_day is None


def test_json_stays_json(path):
    path.write_text(json.dumps(LIMIT_OFF))
    put(path, ("accounts", "邮件"), ACCOUNT)
    assert json.loads(path.read_text()) == LIMIT_OFF | {"accounts": {"邮件": ACCOUNT}}


def test_several_keys_change_together_or_not_at_all(path):
    path.write_text(MINE)
    with pytest.raises(BadInput, match="port"):
        put(path, ("accounts", "2024"), Several(skip_folders=["Spam"], port=0))
    assert path.read_text() == MINE
    put(path, ("accounts", "2024"), Several(skip_folders=["Spam"], only_folders=None, port=1))
    added = 'host"\n        skip_folders:\n        - Spam\n        port: 1\n'
    assert path.read_text() == MINE.replace('host"\n', added)


def test_a_linked_file_stays_linked(path, tmp_path):
    (tmp_path / "dotfiles.yaml").write_text(MINE)
    path.symlink_to("dotfiles.yaml")
    put(path, ("sync", "auto"), False)
    assert path.is_symlink()
    assert load(tmp_path / "dotfiles.yaml").sync.auto is False


@pytest.mark.parametrize(
    ("text", "keys", "value", "said"),
    [
        ("sync: [", ("sync", "auto"), False, "not valid YAML"),
        (MINE, ("sync", "max_parallel"), 0, "sync.max_parallel cannot be saved"),
        (
            "accounts:\n  a: &a\n    kind: imap\n    user: a\n    host: localhost\n  b: *a\n",
            ("accounts", "a", "enabled"),
            False,
            "aliases",
        ),
    ],
)
def test_a_change_that_would_do_harm_is_refused(path, text, keys, value, said):
    path.write_text(text)
    with pytest.raises(BadInput, match=said):
        put(path, keys, value)
    assert path.read_text() == text


def test_a_full_disk_leaves_the_old_file_and_no_other(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path.write_text(MINE)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(DiskError, match="No space left"):
        put(path, ("sync", "auto"), False)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == MINE
