"""The manual's links lead somewhere, and it keeps up with the command line."""

import re
from functools import cache
from pathlib import Path

import click
from markdown_it import MarkdownIt

from desktopsync.cli.main import desktopsync

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


@cache
def html(page):
    return MarkdownIt("js-default").render(page.read_text("utf-8"))


def links(page):
    for link in re.findall(r'<(?:a href|img src)="([^":]*)"', html(page)):
        file, _, anchor = link.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"<h\d>(.*)</h\d>", html(page))
    return {re.sub(r"<.*?>|&\w+;|[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def test_every_link_leads_to_a_file_and_its_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_page_and_picture_is_linked_from_another_page():
    linked = {target for page in PAGES for target, _ in links(page) if target != page}
    assert {file for file in ROOT.glob("docs/**/*") if file.is_file()} - linked == set()


def test_every_command_is_in_the_table_of_commands():
    rows = re.findall(r"<tr>\n<td>(.*)</td>", html(ROOT / "docs/cli.md"))
    listed = set(re.findall(r"<code>([\w-]+)", "".join(rows)))
    assert set(desktopsync.list_commands(click.Context(desktopsync))) - listed == set()


def test_every_page_that_the_program_names_exists():
    files = [*ROOT.glob("desktopsync/**/*.py"), ROOT / "resources/config.yaml"]
    files += ROOT.glob("resources/**/*.toml")
    text = "".join(file.read_text("utf-8") for file in files)
    named = set(re.findall(r"docs/[\w-]+\.md", text))
    assert named
    assert {name for name in named if not (ROOT / name).exists()} == set()


def unknown_words(example):
    command = desktopsync
    words = example.split()
    while isinstance(command, click.Group) and words and re.fullmatch(r"[a-z][\w-]*", words[0]):
        name = words.pop(0)
        command = command.get_command(click.Context(command), name)
        if command is None:
            return [name]
    known = {name for each in command.params for name in each.opts + each.secondary_opts}
    return [word for word in words if word.startswith("--") and word not in {*known, "--help"}]


def test_every_example_uses_commands_and_options_that_exist():
    examples = {
        example
        for page in PAGES
        for example in re.findall(r"(?:^|`)desktopsync ([^`#\n]+)", page.read_text("utf-8"), re.M)
    }
    assert len(examples) > 40
    unknown = {word for example in examples for word in unknown_words(example)}
    assert unknown == {"notes"}  # the connector that the reader adds


def test_every_path_in_the_architecture_exists():
    paths = re.findall(r"<code>([a-z.]+/[\w./]*)</code>", html(ROOT / "docs/architecture.md"))
    tops = ROOT, ROOT / "desktopsync"
    assert len(paths) > 50
    missing = {path for path in paths if not any((top / path).exists() for top in tops)}
    assert missing == {"tests/conformance/backends/SERVICE.py"}
