"""Nothing that Yuque holds is dropped, and what a writer types can be edited again."""

import base64
import json

import pytest

from desktopsync.connectors.yuque.codec import PageCodec
from desktopsync.connectors.yuque.patch import patch_lake
from desktopsync.connectors.yuque.patch.body import patch_body
from desktopsync.connectors.yuque.render import render
from desktopsync.connectors.yuque.routes import is_plain
from desktopsync.core.change import PartlySent, Pushed, Update
from desktopsync.core.errors import ItemRejected
from desktopsync.demo.yuque.bodies import card
from tests.yuque.backend import Reader, Text, lake
from tests.yuque.test_source import yuque  # noqa: F401

HOST = "https://www.yuque.com"
RAW = "see the raw source](yuque:7/raw)"
HTML = "<table><tr><td>Host</td><td>IP</td></tr><tr><td>web1</td><td>x</td></tr></table>"
TABLE = card("table", rows=2, cols=2, html=HTML)
PICTURE = card("image", True, src="data:image/png;base64," + base64.b64encode(b"PNG").decode())
OLDER = lake("First") + TABLE + f"<p>See {PICTURE}</p>"
RED = '<span style="color: red">Mind the wide gap</span>'


def rendered(source, body=""):
    return render({"id": 7, "format": "lake", "body_lake": source, "body": body}, HOST)


class Page:
    """One document, edited through the connector."""

    def __init__(self, simulator, **content):
        self.reader = Reader(simulator)
        self.id = self.reader.book.add_doc("Page", **content)
        self.doc = self.reader.book.docs[self.id]

    def text(self):
        self.reader.sync()
        return self.reader.content(self.reader.fetch(self.reader[self.id])).decode()

    def send(self, text):
        self.reader.sync()
        return self.reader.push(Update(self.reader[self.id], Text(text)))


def test_an_older_table_and_an_inline_picture_are_converted_and_can_be_edited():
    page, assets, [(name, content)] = rendered(OLDER)
    table = "| Host | IP |\n| --- | --- |\n| web1 | x |"
    assert page == f"First\n\n{table}\n\nSee ![](yuque:7/{name})\n"
    assert (assets, content) == ([], b"PNG")
    edited = page.replace("| x |", "| y |\n| web2 | z |").replace("See", "Look")
    patched = patch_lake(OLDER, edited, HOST, 7)
    assert (rendered(patched).markdown, PICTURE in patched) == (edited, True)


def test_an_edit_of_an_earlier_rendering_leaves_its_cards_alone():
    earlier = f"Opening\n\n[Yuque table card: {RAW}\n\nSee [Yuque image: {RAW}\n"
    patched = patch_lake(OLDER, earlier, HOST, 7)
    assert patched == OLDER.replace("First", "<span>Opening</span>")
    raw = json.dumps(
        {"data": {"id": 7, "slug": "a", "format": "lake", "body_lake": OLDER}}
    ).encode()
    assert earlier.replace("Opening", "First").encode() in PageCodec().article_in(raw)[1]
    for without_link in (f"First\n\nSee [Yuque image: {RAW}\n", "First\n\nSee\n"):
        with pytest.raises(ItemRejected, match="would destroy"):
            patch_lake(OLDER, without_link, HOST, 7)


@pytest.mark.parametrize(
    ("source", "body", "shown"),
    [
        (card("chart", id="a"), "- Up\n- Down", "- Up\n- Down\n\n{}"),
        (card("chart", id="a"), "```sql\nselect 1\n```", "```sql\nselect 1\n```\n\n{}"),
        (card("chart", id="a"), "", "{}"),
        (card("chart", id="a"), "[此处为语雀卡片，点击链接查看](https://example.com)", "{}"),
        (f"<p>Due: {card('chart', True)}, ok</p>", "Due: 3 May, ok", "Due: 3 May {}, ok"),
    ],
)
def test_an_unknown_card_shows_what_yuque_shows(source, body, shown):
    source, body = f"{lake('First')}{source}<p>Last</p>", f"First\n\n{body}\n\nLast\n"
    mark = f"[Yuque chart card: {RAW}"
    page = rendered(source, body).markdown
    assert page == f"First\n\n{shown.format(mark)}\n\nLast\n"
    for each in (page, rendered(source).markdown):
        patched = patch_lake(source, each.replace("Last", "End"), HOST, 7, body)
        assert patched == source.replace("Last", "<span>End</span>")


def test_an_edit_of_what_an_unknown_card_shows_is_not_added_beside_it():
    source, body = lake("First") + card("chart", id="a"), "First\n\n本月销售额持续上升\n"
    with pytest.raises(ItemRejected, match="本月"):
        patch_lake(source, rendered(source, body).markdown.replace("上升", "下降"), HOST, 7, body)


TYPED = [
    ":::warning\nBack up frist.\n:::",
    ":::tips\nOne\n\n- frist\n- two\n:::\n\n:::danger\nTwo\n:::",
    "> [!IMPORTANT]\n> frist",
    "A claim[^1] and more[^b].\n\n[^1]: frist\n[^b]: 注释",
    "$$\nfrist = 1\n$$",
    "$$\na \\\\\nfrist\n$$",
    "<!-- frist\nof two lines -->",
    "Text <!-- frist --> more",
    "<details>\n<summary>frist</summary>\n\n- a\n\n</details>",
    "<details><summary><b>More</b></summary>\nfrist\n</details>",
]


@pytest.mark.parametrize("typed", TYPED)
@pytest.mark.parametrize("held", [{"markdown": "Top\n\nEnd\n"}, {"lake": lake("Top", "End")}])
def test_what_is_typed_can_be_edited_and_deleted(yuque, held, typed):  # noqa: F811
    page = Page(yuque, **held)
    assert isinstance(page.send(f"Top\n\n{typed}\n\nEnd\n"), Pushed)
    text = page.text()
    for sign in ("[^1]: ", "claim[^1]", "$$", "<!--", "<details>", "[!IMPORTANT]"):
        assert (sign in text) == (sign in typed)
    assert ("> [!" in text) == typed.startswith((":::", ">"))
    assert isinstance(page.send(text.replace("frist", "first")), Pushed)
    assert page.text() == text.replace("frist", "first")
    if "markdown" in held:
        assert typed.replace("frist", "first") in page.doc["body"]
    assert isinstance(page.send("Top\n\nEnd\n"), Pushed)
    assert page.text() == "Top\n\nEnd\n"


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("::: tip Title\na\n:::", "> [!TIP]\n> **Title**\n>\n> a"),
        ("```math\na\n```", "$$\na\n$$"),
        ("<!-- a --> b", "<!-- a -->\n\nb"),
        ("<!-- a --> <!-- b --> c", "<!-- a -->\n\n<!-- b -->\n\nc"),
        ("<!-- a\n:::tip\nb\n:::\n-->", "<!-- a\n:::tip\nb\n:::\n-->"),
        (
            "<details>\n```\n</details>\n```\n<!-- </details> -->\n</details>",
            "<details>\n<summary></summary>\n\n```\n</details>\n```\n\n<!-- </details> -->\n\n"
            "</details>",
        ),
        ("- a\n  <!-- b -->", "- a\n\n  <!-- b -->"),
        (
            "<details>\n```\na\n\n b\n```\n\n</details>",
            "<details>\n<summary></summary>\n\n```\na\n\n b\n```\n\n</details>",
        ),
    ],
)
def test_other_spellings_keep_their_meaning_in_lake(typed, shown):
    assert rendered(patch_lake("", typed, HOST, 7)).markdown == f"{shown}\n"


def test_yuques_markup_stays_around_an_edit_of_a_markdown_page(yuque):  # noqa: F811
    body = ':::color3\nOne\n:::\n\nSo <font style="color:red">red one</font> here\n'
    page = Page(yuque, markdown=body)
    page.send(page.text().replace("One", "One\n>\n> Two").replace("red one", "red two"))
    assert page.doc["body"] == body.replace("One", "One\n\nTwo").replace("one<", "two<")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("Middle", "Middle\n\n<div>Boxed</div>", "Boxed"),
        ("Middle", "<div>Boxed</div>", "Boxed"),
        ("Middle", "Middle ![a](local.png)", "local.png"),
        ("Middle", "Middle\n\n<div hidden>\n\n<div>\n\na\n\n</div>\n\nSecret\n\n</div>", "hidden"),
        ("Middle", 'Middle\n\n<DIV style="display: none">\n\nSecret\n\n</DIV>', "display"),
        ("Added", "Added\n\n<details>\n<summary>Answer</summary>\n\nSecret", "Answer"),
        (" gap", "\n\ngap", "Mind"),
    ],
)
def test_a_block_that_cannot_be_sent_holds_back_no_other(yuque, old, new, named):  # noqa: F811
    page = Page(yuque, lake=lake("First", "Middle", RED, "Last"))
    good = page.text().replace("First", "Opening") + "\nAdded\n"
    error = page.send(good.replace(old, new)).error
    assert (page.text(), named in error.message) == (good, True)
    assert error.version == page.reader[page.id].version
    again = page.send(good.replace(old, new)).error
    assert (isinstance(again, PartlySent), again.message) == (False, error.message)
    assert (page.text(), page.reader[page.id].version) == (good, error.version)


def test_front_matter_below_an_empty_line_is_not_published():
    with pytest.raises(ItemRejected, match="front matter"):
        patch_lake(lake("Top"), "\n---\nsalary: 1\n---\n\nTop\n", HOST, 7)


@pytest.mark.parametrize(
    "more",
    [
        "<!-- b -->",
        "<p><span>\u200b</span><br></p>",
        "<p>&nbsp;</p>",
        '<p><a name="b"></a>b</p>',
        '<h1 id="b">T</h1><p><a href="#b">Up</a></p>',
    ],
)
def test_what_markdown_might_drop_is_not_plain(more):
    assert (is_plain("<p>a</p>"), is_plain(f"<p>a</p>{more}")) == (True, False)


@pytest.mark.parametrize(
    "rich",
    ['<font style="color:red">Red</font>', "![x](https://cdn.nlark.com/a.png#averageHue=%23f)"],
)
def test_making_a_list_of_a_markdown_block_does_not_strip_its_style(rich):
    def shown(body):
        return render({"id": 7, "format": "markdown", "body": body}, HOST).markdown

    body = f"Top\n\n{rich}\n"
    with pytest.raises(ItemRejected, match="would destroy"):
        patch_body(body, shown(body).replace("\n\n", "\n\n- "), shown)
    assert patch_body(body, "Top\n", shown) == "Top\n"
