"""A message is English to programs, and keeps what its reader's language needs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktopsync.auth.sign_in_page import page
from desktopsync.config.file import put
from desktopsync.config.languages import terminal_language, translations
from desktopsync.core import messages
from desktopsync.core.errors import Action, ItemRejected, NeedsLogin, NotConnected, Unreachable
from desktopsync.core.messages import count, msg, pack, sentences, term, unpack, with_command
from desktopsync.core.status import Fault, Finding
from desktopsync.text.language import translated

CATALOGUE = {
    "{path} cannot be read: {reason}.": "无法读取 {path}：{reason}。",
    "Permission denied": "没有权限",
    "Try again.": "请重试。",
    "{number} file": "{number} 个文件",
}


def unreadable(path):
    return msg("{path} cannot be read: {reason}.", path=path, reason=term("Permission denied"))


@given(st.text() | st.sampled_from(["Permission denied", "{reason}", pack(msg("Try again."))]))
def test_a_name_stays_as_it_is_wherever_it_goes(name):
    error = ItemRejected(unreadable(name), remedy=msg("Try again."))
    fault = messages.decode(messages.encode(Fault.of(error)), Fault)
    for text in str(error), str(fault), str(fault.as_error()), unpack(pack(str(error))):
        assert text == f"{name} cannot be read: Permission denied. Try again."
        assert translated(text, CATALOGUE) == f"无法读取 {name}：没有权限。请重试。"
    assert translated(unpack(pack(name)), CATALOGUE) == name


def test_other_programs_get_english_strings():
    fault = Fault.of(NeedsLogin(unreadable("a")))
    assert messages.plain(fault) == {
        "kind": "NeedsLogin",
        "message": "a cannot be read: Permission denied.",
        "remedy": "",
        "action": "sign in",
    }
    line = Finding("damaged", "a", count(2000, "file")).line()
    assert json.loads(line)["detail"] == "2,000 files"
    assert translated(Finding.from_line(line).detail, CATALOGUE) == "2,000 个文件"


def test_plain_english_that_was_saved_is_shown_as_it_is():
    fault = messages.decode(b'{"kind": "NeedsLogin", "message": "Try again."}', Fault)
    assert (translated(fault.message, CATALOGUE), fault.action) == ("Try again.", Action.SIGN_IN)


def test_a_saved_error_keeps_its_parents_and_its_action():
    class Refused(Unreachable):
        pass

    saved = messages.encode(Fault.of(Refused("No.", action=Action.SERVER_SETTINGS)))
    fault = messages.decode(saved, Fault)
    assert type(fault.as_error()) is Unreachable
    assert fault.as_error().action is Action.SERVER_SETTINGS
    assert fault.is_a(Unreachable.__base__)
    assert not fault.is_a(NotConnected)


def test_a_secret_is_taken_out_in_every_language():
    saved = pack(messages.redacted(sentences(unreadable("key.example"), "Wait."), "key", "x"))
    assert "key" not in saved
    assert translated(unpack(saved), CATALOGUE) == "无法读取 x.example：没有权限。Wait."


def test_the_window_leaves_out_commands():
    advice = unpack(pack(sentences("Wait.", with_command("Run: x", msg("Try again.")))))
    assert translated(advice, CATALOGUE) == "Wait. Run: x"
    assert translated(advice, CATALOGUE, commands=False) == "Wait. 请重试。"


@pytest.mark.parametrize(
    ("variables", "chinese"),
    [
        ({"LANG": "zh_CN.UTF-8"}, True),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "en_US.UTF-8"}, False),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "zh_TW:en"}, True),
        ({"LC_ALL": "C", "LANGUAGE": "zh_CN"}, False),
        ({"LANG": "../zh_CN"}, False),
    ],
)
def test_the_locale_chooses_as_for_other_commands(monkeypatch, variables, chinese):
    for name in "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG":
        monkeypatch.setenv(name, variables.get(name, ""))
    assert bool(translations(terminal_language())) is chinese


def test_the_page_after_a_sign_in_follows_the_setting_and_then_the_browser(profile):
    title = msg("You can close this tab")
    assert b"You can close this tab</h1><p>&lt;b&gt;" in page(title, "<b>", "en-GB,zh;q=0.5")
    chinese = page(title, "", "zh-CN,en;q=0.5")
    assert translations("zh")[title] in chinese.decode()
    put(profile.config_file, ("app",), {"language": "zh_CN"})
    assert page(title, "", "en") == chinese
