"""The catalogues agree with the source, and no English reaches a reader untranslated."""

import ast
import inspect
import re
import subprocess
import sys
import tomllib
from collections import defaultdict
from pathlib import Path

import click
import pytest

import desktopsync
from desktopsync.config.languages import translations
from desktopsync.config.profile import RESOURCES
from desktopsync.core import errors
from desktopsync.core.messages import pieces
from desktopsync.core.status import AccountState
from desktopsync.core.tasks import Priority, State

PACKAGE = Path(desktopsync.__file__).parent
SHOWN_ARGUMENTS = {
    **dict.fromkeys(("Text", "ElidedLine", "Button", "Bar", "Figure", "relabel", "wait_for"), (0,)),
    **dict.fromkeys(("QLabel", "QCheckBox", "QRadioButton", "QPushButton", "QAction"), (0,)),
    **dict.fromkeys(("setText", "setPlaceholderText", "setToolTip", "setWindowTitle"), (0,)),
    **dict.fromkeys(("setAccessibleName", "setAccessibleDescription", "field", "FormField"), (0,)),
    **dict.fromkeys(("addAction", "addMenu", "addItem", "addRow", "addTab"), (0,)),
    **dict.fromkeys(("say", "warn", "agrees", "ask_for", "UsageError", "prompt", "confirm"), (0,)),
    **dict.fromkeys(("Dialog", "Form", "__init__"), (1, 2, 3, 4)),
    "empty_state": (1, 2),
    "explained": (1,),
}
NAMES = re.compile(r"DesktopSync|Google|Gmail|Microsoft|Removed|Ctrl|Enter$|desktopsync .*")
"""The same in every language."""
LIST_HELP = """
from desktopsync.cli import language, main
root, found = main.desktopsync, []
late = [root.get_command(None, name) for name in root.list_commands(None)]
for command in root, *(each for each in late if each.name not in root.commands):
    language.translate_help(command, lambda text: found.append(text) or text)
print(repr(found))
"""


@pytest.fixture(scope="module")
def catalogues():
    files = (RESOURCES / "languages/zh_CN").glob("*.toml")
    return {file.name: tomllib.loads(file.read_text("utf-8")) for file in files}


@pytest.fixture(scope="module")
def modules():
    files = (file.relative_to(PACKAGE) for file in PACKAGE.rglob("*.py"))
    product = (file for file in files if file.parts[0] != "demo" or file.name == "run.py")
    return {file: ast.parse((PACKAGE / file).read_bytes()) for file in product}


@pytest.fixture(scope="module")
def source(modules):
    """The product's nodes by their class, each with its file."""
    found = defaultdict(list)
    for place, module in modules.items():
        for node in ast.walk(module):
            found[type(node)].append((place, node))
    return found


@pytest.fixture(scope="module")
def templates(source):
    """Each with the names of the values that it is given."""
    found = []
    for place, call in source[ast.Call]:
        if called(call) in ("msg", "tr") and place.name not in ("messages.py", "language.py"):
            assert isinstance(call.args[0], ast.Constant), f"{place}:{call.lineno}: no literal"
            found.append((call.args[0].value, {word.arg for word in call.keywords}))
        elif called(call) == "count" and len(call.args) == 2:
            found += [(f"{{number}} {noun}", {"number"}) for noun in literals(call.args[1])]
    return found


@pytest.fixture(scope="module")
def help_texts():
    """In a process of its own, since translating changes the commands."""
    done = subprocess.run([sys.executable, "-c", LIST_HELP], capture_output=True, check=True)
    return set(ast.literal_eval(done.stdout.decode()))


def called(call):
    return getattr(call.func, "id", None) or getattr(call.func, "attr", "")


def names(template):
    return {name for _, name, _, _ in pieces(template) if name}


def has_words(text):
    return re.search("[A-Za-z]{2}", "".join(literal for literal, *_ in pieces(text)))


def literals(node, assigned=None):
    """The text that an expression spells out itself, or has from the `assigned` variables."""
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.IfExp(_, one, other) | ast.BinOp(one, _, other):
            return literals(one, assigned) + literals(other, assigned)
        case ast.JoinedStr(parts) | ast.BoolOp(_, parts):
            return [text for part in parts for text in literals(part, assigned)]
        case ast.Call(ast.Name("sentences" | "with_command"), parts):
            return [text for part in parts for text in literals(part, assigned)]
        case ast.Name(name) if assigned:
            return [text for value in assigned.get(name, ()) for text in literals(value)]
    return []


def presets_advice():
    presets = tomllib.loads((RESOURCES / "providers.toml").read_text("utf-8"))

    def within(table):
        for key, value in table.items():
            if isinstance(value, dict):
                yield from within(value)
            elif key in ("password", "note", "instead"):
                yield value

    return {text for preset in presets["provider"] for text in within(preset)}


def test_every_template_has_its_chinese_with_the_same_values(templates):
    known = translations("zh_CN")
    assert sorted({key for key, _ in templates if has_words(key)} - known.keys()) == []
    wrong = [k for k, given in templates if not names(k) == names(known.get(k, k)) == given]
    assert wrong == []


def test_the_help_the_presets_and_the_states_have_their_chinese(help_texts):
    advice = presets_advice()
    assert help_texts
    assert advice
    wanted = {*help_texts, *advice, *AccountState, *Priority, *State}
    assert sorted(wanted - translations("zh_CN").keys()) == []


def test_no_entry_is_spare(catalogues, source, templates, help_texts):
    """A `term` may be any of the source's strings. causes.toml has the system's own words."""
    strings = {node.value for _, node in source[ast.Constant] if isinstance(node.value, str)}
    terms = strings | {text.upper() for text in strings} | {text.title() for text in strings}
    terms |= {f"skipped as {text}" for text in strings}
    presets = (RESOURCES / "providers.toml").read_text("utf-8")
    terms |= presets_advice() | set(re.findall('name = "(.*)"', presets))
    used = terms | help_texts | {key for key, _ in templates} | {f"{{number}} {t}" for t in terms}
    own = {name: catalogues[name].keys() for name in catalogues.keys() - {"causes.toml"}}
    clicks = "".join(map(inspect.getsource, (click.core, click.decorators, click.exceptions)))
    clicks += "".join(map(inspect.getsource, (click.formatting, click.termui, click.types)))
    clicks += inspect.getsource(sys.modules["click.parser"])
    assert [k for k in own.pop("click.toml") if k.partition("\n")[0] not in clicks] == []
    assert {name: sorted(keys - used) for name, keys in own.items() if keys - used} == {}


def test_no_key_is_in_two_catalogues(catalogues):
    places = defaultdict(list)
    for name, entries in catalogues.items():
        for key in entries:
            places[key].append(name)
    assert {key: files for key, files in places.items() if len(files) > 1} == {}


def test_no_error_is_made_with_bare_english(modules, source):
    classes = {name for name, value in vars(errors).items() if inspect.isclass(value)}
    classes -= {"Action", "StrEnum"}
    while more := {
        node.name
        for _, node in source[ast.ClassDef]
        if node.name not in classes
        and any(ast.unparse(base).rpartition(".")[2] in classes for base in node.bases)
    }:
        classes |= more
    assigned = {place: defaultdict(list) for place in modules}
    for place, node in source[ast.Assign]:
        assigned[place][ast.unparse(node.targets[0])].append(node.value)
    bare = []
    for place, call in source[ast.Call]:
        if called(call) in classes or called(call) == "Fault":
            texts = call.args[1:3] if called(call) == "Fault" else call.args[:1]
            for text in [*texts, *(word.value for word in call.keywords if word.arg == "remedy")]:
                said = "".join(literals(text, assigned[place]))
                # An f-string of messages has no words of its own, but loses their templates.
                if re.search("[A-Za-z]{2}", said) or isinstance(text, ast.JoinedStr):
                    bare.append(f"{place}:{call.lineno}: {ast.unparse(text)}")
    assert bare == []


def test_no_widget_or_terminal_is_given_bare_english(source):
    bare = [
        f"{place}:{call.lineno}: {text}"
        for place, call in source[ast.Call]
        if place.parts[0] in ("gui", "cli")
        for number in SHOWN_ARGUMENTS.get(called(call), ())
        for argument in call.args[number : number + 1]
        for text in literals(argument)
        if re.search(r"\b[A-Z][a-z]| [a-z]{2}|[a-z]{2} ", NAMES.sub("", text))
    ]
    assert bare == []


def test_only_the_edge_translates(source):
    """An engine can share the command line's process, and what it saves is for any reader."""
    early = [
        f"{place}:{call.lineno}"
        for place, call in source[ast.Call]
        if isinstance(call.func, ast.Name)
        and called(call) in ("tr", "shown")
        and place.parts[0] not in ("gui", "cli", "ipc", "text")
        and any(
            node.module == "desktopsync.text.language"
            for file, node in source[ast.ImportFrom]
            if file == place
        )
    ]
    assert early == []
