import json
from urllib.parse import quote

import pytest

from desktopsync.connectors.yuque.render import Asset, limits, render
from desktopsync.core.errors import ItemRejected
from tests.yuque.lake import lake_blocks

HOST = "https://team.example.com"
RAW = "see the raw source](yuque:7/raw)"


def card(kind, value, type_="inline"):
    return f'<card type="{type_}" name="{kind}" value="data:{quote(json.dumps(value))}"></card>'


def rendered(lake):
    return render({"id": 7, "format": "lake", "body": "", "body_lake": lake}, HOST)


def page(lake):
    return rendered(lake).markdown.removesuffix("\n")


@pytest.mark.parametrize(
    ("lake", "markdown"),
    [
        ("<p><strong>a</strong><strong><span>b </span></strong>c</p>", "**ab** c"),
        ("<p><strong>标题：</strong>正文</p>", "<strong>标题：</strong>正文"),
        ("<p><strong>标题</strong>：正文</p>", "**标题**：正文"),
        (
            "<p><em>a <strong>b</strong> c</em> <del>d</del> <u>e</u></p>",
            "*a **b** c* ~~d~~ <u>e</u>",
        ),
        ("<p>1. *a* snake_case &lt;b&gt; $5</p>", r"1\. \*a\* snake_case \<b> \$5"),
        ("<p>a<br /># b<br /></p><p><br /></p>", "a\\\n\\# b"),
        ("<p><code>`a` *b*</code></p>", "`` `a` *b* ``"),
        ('<p>Look!<a href="/a b?x&copy=1">it</a></p>', rf"Look\![it]({HOST}/a%20b?x&copy=1)"),
        ('<p><a href=" JavaScript:x">a</a> <a href="file:///etc">b</a></p>', "a b"),
        ('<p><span style="color: red">a</span></p>', "a"),
        (f"<p>{card('math', {'code': 'x'})}2</p>", "$x$<!---->2"),
        (
            '<blockquote class="lake-alert lake-alert-danger"><p>a</p><p>b</p></blockquote>',
            "> [!CAUTION]\n> a\n>\n> b",
        ),
        (
            "<details><summary>T</summary><p>a</p></details>",
            "<details>\n<summary>T</summary>\n\na\n\n</details>",
        ),
        (
            '<article class="lake-columns"><article>a</article><article>b</article></article>',
            f"a\n\nb\n\n[Yuque columns, shown above in order: {RAW}",
        ),
    ],
)
def test_elements_become_their_markdown(lake, markdown):
    assert page(lake) == markdown


@pytest.mark.parametrize(
    ("kind", "value", "markdown"),
    [
        (
            "codeblock",
            {"mode": "sh", "code": "```\n\t<b> \u200b"},
            "````sh\n```\n\t<b> \u200b\n````",
        ),
        ("diagram", {"type": "puml", "code": "A --> B"}, "```plantuml\nA --> B\n```"),
        ("math", {"code": "a_1 * b"}, "$a_1 * b$"),
        ("math", {"code": "a % why\nb"}, "```math\na % why\nb\n```"),
        ("hr", {}, "***"),
        ("label", {"label": "# Done"}, r"\# Done"),
        ("mention", {"name": "Billing", "login": "billing"}, f"[@Billing]({HOST}/billing)"),
        (
            "yuque",
            {"url": f"{HOST}/a/b/c?view=doc_embed", "detail": {"title": "Start"}},
            f"[Start]({HOST}/a/b/c)",
        ),
        ("thirdparty", {"type": "map", "src": "https://m.example"}, "[map](https://m.example)"),
        (
            "board",
            {"diagramData": {"body": [{"html": "<div>A</div>", "children": [{"html": "B"}]}]}},
            f"[Yuque board: {RAW} — A · B",
        ),
        (
            "vote",
            {"title": "Tea?", "items": [{"value": "Yes"}]},
            f"[Yuque vote: {RAW} — Tea? · Yes",
        ),
        ("audio", {"fileName": "a.wav"}, f"[Yuque audio: {RAW} — a.wav"),
        ("lockedtext", {"originData": "secret"}, f"[Yuque locked text card: {RAW}"),
        ("hologram", {"text": "secret"}, f"[Yuque hologram card: {RAW}"),
        ("codeblock", [1], f"[Yuque codeblock card: {RAW}"),
        ("image", {"src": "data:text/html;base64,AA"}, f"[Yuque image: {RAW}"),
        ("label", {"label": "half \ud83d"}, "half ?"),
    ],
)
def test_a_card_shows_what_a_reader_sees_and_nothing_else(kind, value, markdown):
    assert page(card(kind, value, "block")) == markdown


def test_images_and_attachments_are_listed_once_without_recognised_text():
    image, file = "https://cdn.example/a.png", f"{HOST}/attachments/b.pdf"
    picture = card("image", {"src": f"{image}#height=3", "name": "a.png", "search": "secret"})
    attached = card("file", {"src": f"{file}?_lake_card=x", "name": "b.pdf", "size": 9})
    result = rendered(f"<p>{picture}{attached}</p><p>{picture}</p>")
    assert result.markdown == f"![a.png]({image})[b.pdf]({file})\n\n![a.png]({image})\n"
    assert result.assets == [Asset(image, "a.png", None, False), Asset(file, "b.pdf", 9, True)]


def test_links_to_heading_ids_become_slugs():
    links = f'<p><a href="#y">a</a> <a href="{HOST}/a/b/c#x">b</a> <a href="#z">c</a></p>'
    assert page(f'{links}<h2 id="x">1. 安装 Now</h2><h2 id="y">1. 安装 Now</h2>').startswith(
        f"[a](#1-安装-now-1) [b]({HOST}/a/b/c#1-安装-now) [c](#z)\n"
    )


def test_sibling_lists_nest_by_indent_and_keep_their_count():
    lake = (
        '<ol list="a"><li>one</li></ol>'
        f'<ul data-lake-indent="1"><li>{card("checkbox", True)}done</li></ul>'
        '<ol data-lake-indent="2" start="3"><li>deep</li></ol>'
        '<ol list="a" start="2"><li>two</li></ol><p><br /></p><ol list="b"><li>anew</li></ol>'
    )
    [block] = lake_blocks(lake, HOST, 7)
    assert block.markdown == "1. one\n   - [x] done\n\n     3. deep\n2. two\n1) anew"


def test_a_table_keeps_cells_in_their_columns_and_marks_merged_ones():
    code = card("codeblock", {"code": "x|y\nz"})
    lake = (
        '<table><tr><td rowspan="2"><p>a|b</p><p>c</p></td><td>d</td></tr>'
        f"<tr><td>{code}</td></tr></table>"
    )
    assert page(lake).split("\n") == [
        r"| a\|b<br>c | d |",
        "| --- | --- |",
        r"|  | `x\|y`<br>`z` |",
        "",
        f"[Yuque table with merged cells: {RAW}",
    ]


def test_blocks_rejoin_to_the_lake_and_say_what_markdown_lacks():
    expected = [
        ('<!doctype lake><meta name="v" content="1" />', "", True),
        ('<p id="a"><span id="b">plain</span></p>', "plain", True),
        ('<p style="text-align: center">centred</p>', "centred", False),
        ('<p><span class="lake-fontsize-24">big</span></p>', "big", False),
        (card("label", {"label": "tag"}), "tag", False),
        (card("codeblock", {"code": "x", "theme": "default"}), "```\nx\n```", True),
        (card("codeblock", {"code": "x", "lightLines": [1]}), "```\nx\n```", False),
    ]
    assert lake_blocks("".join(source for source, *_ in expected), HOST, 7) == expected


def test_html_is_converted_without_what_a_reader_cannot_see():
    body = (
        "<html><head><title>t</title><style>p{}</style></head><body><script>a<b</script>"
        "<p>one<p hidden>secret</p><ul><li>a<ul><li>b</ul><li>c</ul>"
        '<pre><code class="language-c">x &lt; *y\n</code></pre></body></html>'
    )
    result = render({"id": 7, "format": "html", "body": body}, HOST)
    assert result.markdown == "one\n\n- a\n\n  - b\n- c\n\n```c\nx < *y\n```\n"


@pytest.mark.parametrize(
    ("doc", "what"),
    [
        ({"type": "Board", "body": "{}"}, "Board document"),
        ({"format": "lakemind", "body": "{}"}, "lakemind document"),
        ({"type": "Sheet", "body_sheet": "{"}, "sheet"),
        ({"type": "Table", "body_table": None}, "data table"),
    ],
)
def test_an_unknown_or_unreadable_document_is_marked(doc, what):
    assert render({"id": 7, **doc}, HOST) == (f"[Yuque {what}: {RAW}\n", [], [])


def test_a_sheet_becomes_csv_in_which_no_cell_runs():
    row = ["=1+1", " @a", "-2+3", "'q", "-1.5", "+1e3", "a;=1", "名"]
    tabs = [{"name": "../A", "table": [row, ["", ""]]}, {"name": "a", "table": []}]
    result = render({"id": 7, "type": "Sheet", "body_sheet": json.dumps({"data": tabs})}, HOST)
    cells = ["'=1+1", "' @a", "'-2+3", "''q", "-1.5", "+1e3", "a;=1", "名"]
    line = ",".join(f'"{cell}"' for cell in cells)
    assert result.files[0] == ("a.csv", f"\ufeff{line}\r\n".encode())
    assert result.markdown.startswith("- [../A](yuque:7/a.csv)\n- [a](yuque:7/a-1.csv)\n")


def test_a_tables_pages_make_one_csv_and_missing_rows_are_told():
    def part(*values):
        columns = [{"name": "State", "options": [{"id": "w", "value": "Waiting"}]}, {"name": "On"}]
        records = [{"values": [{"value": value} for value in values]}]
        return json.dumps({"totalCount": 3, "meta": {"columns": columns}, "records": records})

    pages = [part(["w", "x"], {"seconds": 1, "text": "2024-08-14"}), part(True, [{"name": "f"}])]
    result = render({"id": 7, "type": "Table", "title": "Jobs", "body_table_pages": pages}, HOST)
    [(name, content)] = result.files
    assert name == "jobs.csv"
    assert content.decode("utf-8-sig").splitlines() == [
        '"State","On"',
        '"Waiting, x","2024-08-14"',
        '"true","f"',
    ]
    assert "Only 2 of 3 rows" in result.markdown


@pytest.mark.parametrize(
    ("key", "unit", "times", "reason"),
    [
        ("body_lake", "a", limits.CHARACTERS + 1, "20,000,000 characters"),
        ("body_lake", "<br>", limits.TAGS + 1, "tags"),
        ("body_lake", "<div>", limits.DEPTH + 1, "nesting"),
        ("body_lake", '<table><tr><td colspan="9999999">', 1, "cells"),
        ("body_lake", f'<a href="{"a" * 9999}">{"<p>a" * 9999}', 1, "once converted"),
        ("body", "a", limits.MARKDOWN_CHARACTERS + 1, "characters of Markdown"),
        ("body", "[", limits.BRACKETS + 1, "brackets"),
        ("body", "> ", limits.DEPTH + 1, "nesting"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_document_past_a_limit_is_refused(key, unit, times, reason):
    with pytest.raises(ItemRejected, match=reason):
        render({"id": 7, key: unit * times}, HOST)


@pytest.mark.parametrize("tag", ["ul", "blockquote", "details", "span", "table"])
def test_the_deepest_nesting_allowed_keeps_its_text(tag):
    assert "core" in page(f"<{tag}>" * limits.DEPTH + "core")
