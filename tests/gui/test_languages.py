"""The catalogues agree with the source, and the engine's English comes out in Chinese."""

import ast
import re
import string
import tomllib
from collections import defaultdict
from pathlib import Path

import pytest

import desktopsync
from desktopsync.config.languages import translations
from desktopsync.config.profile import RESOURCES
from desktopsync.core.status import BudgetUse
from desktopsync.mirror.disk import disk_error
from desktopsync.text import language, words
from desktopsync.text.language import HOLE, told

PACKAGE = Path(desktopsync.__file__).parent
ENGINES = ("engine.toml", "terms.toml", "providers.toml")
SHOWN_ARGUMENTS = {
    **dict.fromkeys(("Text", "Line", "Button", "Bar", "Figure", "relabel", "wait_for"), (0,)),
    **dict.fromkeys(("QLabel", "QCheckBox", "QRadioButton", "QPushButton", "QAction"), (0,)),
    **dict.fromkeys(("setText", "setPlaceholderText", "setToolTip", "setWindowTitle"), (0,)),
    **dict.fromkeys(("setAccessibleName", "setAccessibleDescription", "field", "Field"), (0,)),
    **dict.fromkeys(("addAction", "addMenu", "addItem", "addRow", "addTab"), (0,)),
    **dict.fromkeys(("empty_state", "Fault"), (1, 2)),
    **dict.fromkeys(("Dialog", "Form", "__init__"), (1, 2, 3, 4)),
    "explained": (1,),
}
NAMES = re.compile(r"DesktopSync|Google|Gmail|Microsoft|Removed|Ctrl|Enter$")
"""The same in every language."""


@pytest.fixture(scope="module")
def catalogues():
    files = (RESOURCES / "languages/zh_CN").glob("*.toml")
    return {file.name: tomllib.loads(file.read_text("utf-8")) for file in files}


@pytest.fixture(scope="module")
def source():
    """The calls and the texts in the product, each with its file."""
    found = {ast.Call: [], ast.Constant: []}
    for file in PACKAGE.rglob("*.py"):
        if (place := file.relative_to(PACKAGE)).parts[0] != "demo":
            for node in ast.walk(ast.parse(file.read_bytes())):
                if type(node) in found:
                    found[type(node)].append((place, node))
    return found


@pytest.fixture
def chinese():
    language.use(translations("zh_CN"))
    yield
    language.use({})


def called(call):
    return getattr(call.func, "id", None) or getattr(call.func, "attr", "")


def names(text):
    fields = (field for _, field, _, _ in string.Formatter().parse(text))
    return {field.partition(".")[0] for field in fields if field}


def holes(text):
    return sorted(int(number) for number, _ in HOLE.findall(text))


def literals(node):
    """The text that an expression spells out itself."""
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.IfExp(_, one, other) | ast.BinOp(one, _, other):
            return literals(one) + literals(other)
        case ast.JoinedStr(parts) | ast.BoolOp(_, parts):
            return [text for part in parts for text in literals(part)]
    return []


def test_every_text_has_its_chinese_and_no_entry_is_spare(catalogues, source):
    calls = [call for _, call in source[ast.Call] if called(call) == "tr"]
    assert [ast.unparse(c) for c in calls if not isinstance(c.args[0], ast.Constant)] == []
    given = {call.args[0].value: {word.arg for word in call.keywords} for call in calls}
    known = translations("zh_CN")
    assert sorted(given.keys() - known.keys()) == []
    assert [key for key in given if not names(key) == names(known[key]) == given[key]] == []
    retold = *ENGINES, "causes.toml"
    own = {key for name, entries in catalogues.items() if name not in retold for key in entries}
    assert sorted(own - given.keys()) == []


def test_nothing_is_translated_in_two_ways(catalogues):
    ways = defaultdict(dict)
    for name, entries in catalogues.items():
        for key, text in entries.items():
            ways[key][text] = name
    assert {key: texts for key, texts in ways.items() if len(texts) > 1} == {}


def test_every_pattern_is_still_the_engines_and_keeps_its_values(catalogues, source):
    texts = "\n".join({n.value for _, n in source[ast.Constant] if isinstance(n.value, str)})
    texts += (RESOURCES / "providers.toml").read_text("utf-8")
    patterns = {key: text for name in ENGINES for key, text in catalogues[name].items()}

    def occurs(pattern):
        """Clause by clause, since the engine builds some of its sentences from parts."""
        clauses = re.split(r"\{\d\}|\{number\}|[,.:]| (?=needs |holds )", pattern)
        return all(clause.strip().removesuffix("s") in texts for clause in clauses)

    assert [key for key in patterns if not occurs(key)] == []
    assert [key for key, text in patterns.items() if holes(key) != holes(text)] == []
    assert [key for key in patterns if re.search(r"[.?] ", key)] == []


def test_no_widget_is_given_bare_english(source):
    bare = [
        f"{place}:{call.lineno}: {text}"
        for place, call in source[ast.Call]
        if place.parts[0] == "gui"
        for number in SHOWN_ARGUMENTS.get(called(call), ())
        for argument in call.args[number : number + 1]
        for text in literals(argument)
        if re.search(r"\b[A-Z][a-z]| [a-z]{2}|[a-z]{2} ", NAMES.sub("", text))
    ]
    assert bare == []


@pytest.mark.parametrize(
    ("english", "expected"),
    [
        (
            "Google no longer accepts the saved login for Open. Sign in again.",
            "Google 不再接受 Open 已保存的登录信息。请重新登录。",
        ),
        (
            "imap.example.com refused the login of me: Bad {0} {name}. Go away. Check the network.",
            "imap.example.com 拒绝了 me 的登录：Bad {0} {name}。Go away. 请检查网络。",
        ),
        (
            "localhost, port 1, cannot be reached: Connection refused.",
            "无法连接 localhost（端口 1）：连接被拒绝。",
        ),
        (
            "The certificate of localhost is not trusted (self-signed certificate).",
            "localhost 的证书不受信任（自签名证书）。",
        ),
        ("timed out cannot be read: Permission denied.", "无法读取 timed out：没有权限。"),
        ("Dr. Who.txt was changed on both sides.", "Dr. Who.txt 在两边都被更改了。"),
        (
            "1,200 items would go to the service's trash, from Inbox and 2 other folders.",
            "Inbox 及另外 2 个文件夹中的 1,200 项将被移入云端的回收站。",
        ),
        ("NO [ALERT] 3 items.  Try\nlater", "NO [ALERT] 3 items.  Try\nlater"),
        ("", ""),
    ],
)
def test_the_engines_words_are_translated_and_all_others_stay(chinese, english, expected):
    assert told(english) == expected


def test_a_full_disk_is_told_in_chinese(chinese):
    error = disk_error(OSError(28, "No space left on device"), Path("copy"))
    assert (
        told(str(error))
        == "copy 所在的磁盘已满。请释放一些空间。没有丢失任何内容，下次同步会继续。"
    )


def test_counts_have_their_measure_words(chinese):
    assert [words.count(1, "account"), words.count(2000, "file")] == ["1 个账户", "2,000 个文件"]
    assert words.span(300) == "5 分钟"
    use = BudgetUse(service="yuque", unit="calls", used=3, limit=5000)
    assert words.budget(use) == "语雀 3 / 5,000 次调用"
