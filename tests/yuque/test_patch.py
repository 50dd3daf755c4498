import json
import random
import re
from urllib.parse import quote, unquote

import pytest

from desktopsync.connectors.yuque.patch import patch_lake
from desktopsync.core.errors import ItemRejected
from desktopsync.formats.markdown.blocks import same_meaning
from tests.yuque.lake import lake_blocks

HOST = "https://www.yuque.com"
PICTURE = "https://cdn.nlark.com/yuque/0/a.png"
HEAD = '<!doctype lake><meta name="doc-version" content="1" />'


def card(name, data, type_="inline"):
    return f'<card type="{type_}" name="{name}" value="data:{quote(json.dumps(data))}"></card>'


def red(text):
    return f'<span style="color: red">{text}</span>'


def row(*cells):
    return "<tr>" + "".join(f'<td style="b"><p>{cell}</p></td>' for cell in cells) + "</tr>"


HEADING = '<h2 id="Ab1"><span>Plans</span></h2>'
COLOURED = f'<p id="c"><span>Mind </span>{red("the wide gap")}<span> today</span></p>'
BLANK = '<p id="b"><br></p>'
MENTION = f"<p><span>Ask </span>{card('mention', {'login': 'editor', 'name': 'Editor'})}</p>"
IMAGE = f"<p>{card('image', {'src': PICTURE, 'name': 'chart', 'width': 120})}</p>"
VOTE = card("vote", {"title": "Lunch"}, "block")
CODE = card("codeblock", {"mode": "c", "code": "int x;", "name": "Example", "theme": "Dark"})
TABLE = (
    '<table><colgroup><col width="11"><col width="22"></colgroup><tbody>'
    f"{row('Part', 'Cost')}{row(red('bolt'), '<br>')}{row('nut', '7')}</tbody></table>"
)
LIST = (
    f'<ul list="l"><li id="1">{red("apples")}</li><li id="2">pears</li></ul>'
    f'<ul list="l" data-lake-indent="1"><li>{card("checkbox", False)}{red("peel")}</li></ul>'
)
CALLOUT = f'<blockquote class="lake-alert lake-alert-color3"><p>{red("Careful")}</p></blockquote>'
DETAILS = '<details open="false"><summary>More</summary><p>Folded</p></details>'
COLUMNS = (
    '<article class="lake-columns"><article class="lake-column-item"><p>West</p></article>'
    '<article class="lake-column-item"><p>East</p></article></article>'
)
MERGED = f'<table><tbody><tr><td colspan="2"><p>Both</p></td></tr>{row("x1", "x2")}</tbody></table>'
LINK = '<p><a href="#Ab1">Top</a></p>'
PARTS = [HEADING, COLOURED, BLANK, MENTION, IMAGE, VOTE, CODE, TABLE, LIST, CALLOUT, DETAILS]
PARTS += [COLUMNS, MERGED, LINK]
LAKE = HEAD + "".join(PARTS)


def page(lake):
    return "\n\n".join(b.markdown for b in lake_blocks(lake, HOST, 7) if b.markdown) + "\n"


def edit(old, new):
    assert old in page(LAKE)
    return patch_lake(LAKE, page(LAKE).replace(old, new, 1), HOST, 7)


def values(lake):
    return [json.loads(unquote(value)) for value in re.findall('value="data:([^"]*)"', lake)]


def test_formatting_changes_nothing():
    saved = "\ufeff" + page(LAKE).replace("- ", "* ").replace("-* ", "-- ").replace(
        "Mind ", "Mind\n"
    )
    assert patch_lake(LAKE, saved.replace("\n", "\r\n"), HOST, 7) == LAKE


@pytest.mark.parametrize(
    ("old", "new", "was", "now"),
    [
        ("wide", "narrow & deep", "wide", "narrow &amp; deep"),
        (" wide", "", " wide", ""),
        ("today", "today 再见", "today", "today 再见"),
        (
            "wide",
            "**wide**",
            red("the wide gap"),
            f"{red('the ')}<strong>{red('wide')}</strong>{red(' gap')}",
        ),
        ("## Plans", "### Aims", HEADING, '<h3 id="Ab1"><span>Aims</span></h3>'),
        ("Ask", "Tell", "Ask", "Tell"),
        ("bolt", "screw", "bolt", "screw"),
        ("bolt |  |", "bolt | 3 |", 'b"><p><br>', 'b"><p><span>3</span><br>'),
        ("| nut | 7 |\n", "", row("nut", "7"), ""),
        ("| 7 |", "| |", "<p>7</p>", "<p></p>"),
        ("Both", "All", "Both", "<span>All</span>"),
        ("apples", "plums", "apples", "plums"),
        ("[ ]", "[x]", "data:false", "data:true"),
        ("Careful", "Slowly", "Careful", "Slowly"),
        ("More", "Less", "More", "<span>Less</span>"),
        ("Folded", "Hidden", "Folded", "<span>Hidden</span>"),
        ("East", "South", "East", "<span>South</span>"),
        ("Mind the wide gap today\n", "", COLOURED, ""),
        (f"![chart]({PICTURE})", "", IMAGE, ""),
    ],
)
def test_an_edit_changes_no_other_byte(old, new, was, now):
    assert edit(old, new) == LAKE.replace(was, now, 1)


@pytest.mark.parametrize("seed", range(10))
def test_moved_blocks_keep_their_bytes(seed):
    shown = [part for part in PARTS if part != BLANK]
    moved = HEAD + "".join(random.Random(seed).sample(shown, len(shown)))
    patched = patch_lake(LAKE, page(moved), HOST, 7)
    assert (patched.replace(BLANK, ""), patched.count(BLANK)) == (moved, 1)


def test_a_block_that_is_moved_and_edited_keeps_its_colour():
    edited = page(LAKE).replace("Mind the wide gap today\n", "") + "\nMind the wide gap tonight"
    expected = LAKE.replace(COLOURED, "") + COLOURED.replace("today", "tonight")
    assert patch_lake(LAKE, edited, HOST, 7) == expected


def test_code_keeps_its_theme_and_an_image_its_size():
    code = {"mode": "go", "code": "var x int", "name": "Example", "theme": "Dark"}
    assert code in values(edit("```c\nint x;", "```go\nvar x int"))
    pasted = values(edit("Folded", f"Folded ![copy]({PICTURE})"))[-1]
    assert (pasted["name"], pasted["width"]) == ("copy", 120)


def test_items_are_added_and_indented_in_a_coloured_list():
    patched = edit("- apples\n- pears", "- figs\n  1. apples\n- pears")
    assert f'data-lake-indent="1" start="1"><li id="1">{red("apples")}</li></ol>' in patched
    assert '<ul list="l"><li id="2">pears</li></ul>' in patched
    assert "- figs\n  1. apples\n- pears\n  - [ ] peel" in page(patched)


def test_a_column_and_a_row_are_added_to_a_coloured_table():
    table = "|Part|Size|Cost|\n|-|-|-|\n|bolt|M4||\n|nut|M5|7|\n|pin|2|1|"
    patched = edit(page(TABLE).strip(), table)
    assert '<col width="11"><col width="250"><col width="22">' in patched
    assert red("bolt") in patched
    assert "| bolt | M4 |  |\n| nut | M5 | 7 |\n| pin | 2 | 1 |" in page(patched)


def test_a_new_link_to_a_heading_uses_its_id():
    assert edit("Folded", "[Folded](#plans)").count('href="#Ab1"') == 2


NEW = [
    "# Title *one*",
    "**a** *b* ~~c~~ `<d>` <u>e</u> [**f** g](https://example.com/?a=1&b=2) \\<h> $x^2$\\\ni",
    "- a\n  1. b\n  2. c\n- [x] d\n\n  ```\n  e\n  ```",
    "3. a\n4. b",
    "> a\n>\n> - b",
    "> [!WARNING]\n> a",
    "```python\nif a < b:\n\n    pass\n```",
    "```mermaid\ngraph TD\na-->b\n```",
    "```plantuml\na -> b\n```",
    "| a | b |\n| - | - |\n| `c\\|d` | |",
    "---",
    "$$\na \\\\\nb\n$$",
    "$$\nE = mc^2\n$$",
    '[![new](https://cdn.nlark.com/b.png "caption")](https://example.com)',
]


@pytest.mark.parametrize("markdown", NEW)
def test_new_blocks_come_back_the_same(markdown):
    patched = edit("Ask", f"{markdown}\n\nAsk")
    before, after = LAKE.split(BLANK)
    assert patched.startswith(before)
    assert patched.endswith(BLANK + after)
    assert same_meaning(page(patched[len(before) : -len(after)]), markdown)


def test_text_past_the_last_column_is_not_dropped():
    with pytest.raises(ItemRejected, match="would not show"):
        edit("| 7 |", "| 7 | each |")


def test_an_empty_document_is_filled():
    patched = patch_lake("", "```mermaid\npie\n```\n\n| a |\n| :-: |", HOST, 7)
    assert patched.startswith(f'{HEAD}<card type="block" name="diagram"')
    assert 'style="text-align:center"' in patched


@pytest.mark.parametrize(
    ("old", "new", "quoted"),
    [
        (page(VOTE), "", "Yuque vote"),
        ("Lunch", "Dinner", "Yuque vote"),
        (page(MENTION), "", "Ask"),
        ("@Editor", "@Writer", "Ask"),
        (f"{HOST}/editor", f"{HOST}/writer", "Ask"),
        (page(COLUMNS), "", "West"),
        ("</details>", "", "More"),
        ("| x1 | x2 |", "| x1 | x2 |\n| y1 | y2 |", "Both"),
        (" gap", "\n\ngap", "Mind"),
        ("Mind the", "- Mind the", "Mind"),
    ],
)
def test_rich_content_is_never_destroyed(old, new, quoted):
    with pytest.raises(ItemRejected, match=f"{quoted}.*cannot hold.*make it in Yuque"):
        edit(old, new)


@pytest.mark.parametrize(
    "new", ["![a](b.png)", "[a](../b.pdf)", '<img src="b.png"> a', "[a](C:/b)"]
)
@pytest.mark.parametrize("old", ["today", "pears", "| 7"])
def test_a_local_file_is_refused(old, new):
    with pytest.raises(ItemRejected, match="API takes no uploads"):
        edit(old, f"{old} {new}")


@pytest.mark.parametrize("new", ["<div>a</div>", '[a](https://example.com "title")'])
def test_what_would_not_come_back_the_same_is_refused(new):
    with pytest.raises(ItemRejected, match=f"would not show “{re.escape(new)}”"):
        edit("Ask", f"{new}\n\nAsk")
