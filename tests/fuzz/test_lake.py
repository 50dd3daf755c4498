"""Whatever Yuque or an editor hands over gives a value or one of our errors.

FUZZ_EXAMPLES=5000 makes a longer run, on fresh seeds.
"""

import json
import os
from contextlib import suppress
from urllib.parse import quote

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from desktopsync.connectors.yuque.patch import patch_lake
from desktopsync.connectors.yuque.patch.body import patch_body
from desktopsync.connectors.yuque.render import render
from desktopsync.connectors.yuque.webhook import changed_book
from desktopsync.core.errors import ItemRejected
from tests.yuque.lake import lake_blocks
from tests.yuque.test_render_property import HOST, WORDS, block

LONGER = int(os.environ.get("FUZZ_EXAMPLES", "0"))
fuzz = settings(
    max_examples=LONGER or 25,
    derandomize=not LONGER,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
# Drawing each choice through Hypothesis would take longer than the code under test.
randoms = st.randoms(use_true_random=True)

ODD = [*WORDS, *"\0\r\n\t\x0b\x1c\x85\u2028\ufeff\u200b²٣İ", "&#0;", "&#xD800;", "9" * 5000]
ODD += ["https://a.example/a.png", "http://[", "//", "%", "%ff", f"&#{'9' * 5000};"]
TAGS = "p h1 ul ol li table tbody tr td th colgroup col blockquote details summary article pre code"
TAGS += " a img span strong em u sub br hr div card script input font caption"
ATTRIBUTES = [
    *("colspan", "rowspan", "start", "data-lake-indent", "data-lake-id", "id", "href", "src"),
    *('class="lake-alert lake-alert-info" x', 'class="lake-columns" x', 'class="lake-collapse" x'),
    *('class="lake-list-task" x', 'style="color: red" x', "list", "fid", "width"),
]
CARDS = "codeblock diagram hr math image imageGallery file label mention yuque board vote calendar"
CARDS += " checkbox audio table"
KEYS = "code name mode type src link title size login detail imageList diagramData html items value"
KEYS += " data table meta columns options records values totalCount id schedules"
MARKDOWN = [
    *("\n", "\n\n", "\n- ", "\n  - [x] ", "\n1. ", "\n> ", "\n> [!NOTE]\n> ", "\n# ", "\n    "),
    *("\n```", "\n```mermaid\n", "\n| a | b |\n|---|:-:|\n| ", " | ", "\n:::info\n", "\n:::\n"),
    *("<details>", "<summary>", "</summary>", "</details>", '<details class="lake-collapse">'),
    *('<font style="color:red">', "</font>", '<a name="a"></a>', "<br />", "<u>", "</u>", "$ x $"),
    *("[a](", "![](https://a.example/", "__latex/a.svg#card=math&code=", ")", "\\\n", "~~"),
    *("__puml/a.svg#lake_card_v2=", "?_lake_card=", '<img class="ne-image" src="', '">', "-->"),
]


def text(rng, words=ODD):
    return "".join(rng.choices(words, k=rng.randrange(5)))


def value(rng, depth=0):
    match rng.randrange(6 if depth < 4 else 3) if depth else 5:
        case 0:
            return rng.choice([None, True, 0, -1, 10**30, 1.5, float("inf"), "\ud800"])
        case 1 | 2:
            return text(rng)
        case 3:
            return [value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return {key: value(rng, depth + 1) for key in rng.sample(KEYS.split(), 3 if depth else 12)}


def markup(rng, depth=0):
    tag = rng.choice(TAGS.split())
    match rng.randrange(7 if depth < 4 else 3):
        case 0:
            return rng.choice([text(rng), f"</{tag}>", f"<{tag}>"])
        case 1:
            data = quote(json.dumps(value(rng)))
            return f'<card name="{rng.choice(CARDS.split())}" value="data:{data}"></card>'
        case 2:
            return block(rng, 1)
    given = rng.choice([text(rng), "0", "1", "2", "3", "99999999"])
    inner = "".join(markup(rng, depth + 1) for _ in range(rng.randrange(4)))
    return f'<{tag} {rng.choice(ATTRIBUTES)}="{given}">{inner}</{tag}>'


def edit(rng, page):
    for _ in range(rng.randint(1, 3)):
        lines, at = page.splitlines(keepends=True), rng.randint(0, len(page))
        if lines and rng.random() < 0.4:
            line = lines.pop(rng.randrange(len(lines)))
            lines.insert(rng.randint(0, len(lines)), line * rng.randrange(3))
            page = "".join(lines)
        else:
            new = text(rng, rng.choice([ODD, MARKDOWN]))
            page = page[:at] + new + page[at + rng.randrange(4) :]
    return page


def page_of(format, body):
    return render({"id": 1, "format": format, "body": body, "body_lake": body}, HOST).markdown


@fuzz
@given(randoms)
def test_any_lake_splits_into_its_own_bytes_and_gives_text(rng):
    lake = edit(rng, markup(rng) + markup(rng))
    with suppress(ItemRejected):
        assert "".join(each.source for each in lake_blocks(lake, HOST, 1)) == lake
        page_of("lake", lake).encode()
        page_of("html", lake).encode()


@fuzz
@given(randoms)
def test_any_sheet_or_table_gives_a_page_and_named_files(rng):
    def some():
        return [value(rng) for _ in range(rng.randrange(3))]

    body = json.dumps(value(rng) | {"data": some(), "records": some(), "meta": {"columns": some()}})
    for kind in ("Sheet", "Table"):
        doc = {"type": kind, "title": text(rng), "body_sheet": body, "body_table": body}
        page = render(doc, HOST)
        assert b"see the raw source" in page.markdown.encode()
        assert not [name for name, _ in page.files if "/" in name or not name.isprintable()]


@fuzz
@given(randoms)
def test_any_edit_of_lake_is_made_or_refused_and_no_edit_changes_nothing(rng):
    lake = "<!doctype lake>" + rng.choice([markup, block])(rng) + block(rng)
    with suppress(ItemRejected):
        page = page_of("lake", lake)
        assert patch_lake(lake, page, HOST, 1) == lake
        page_of("lake", patch_lake(lake, edit(rng, page), HOST, 1)).encode()


def test_a_card_that_holds_half_an_emoji_can_be_edited_and_keeps_it():
    data = quote(json.dumps({"code": "old", "note": "\ud83d"}))
    lake = patch_lake(
        f'<card name="codeblock" value="data:{data}"></card>', "```\nnew\n```", HOST, 1
    )
    assert (page_of("lake", lake), "%5Cud83d" in lake) == ("```\nnew\n```\n", True)


@fuzz
@given(randoms)
def test_any_edit_of_markdown_is_made_or_refused(rng):
    body = "".join(text(rng, MARKDOWN) + text(rng) for _ in range(rng.randrange(8)))
    with suppress(ItemRejected):
        page_of("", body).encode()
        edited = edit(rng, page_of("markdown", body))
        patch_body(body, edited, lambda text: page_of("markdown", text)).encode()


FIELDS = st.sampled_from(["action_type", "webhook_subject_type", "book_id", "book", "id", "status"])
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["publish", "delete", "1", "../a"]),
    lambda inner: st.dictionaries(FIELDS, inner),
    max_leaves=6,
)
EVENT = {"action_type": "update", "book_id": 1}


@fuzz
@given(st.dictionaries(FIELDS, VALUES), st.integers(0, 80), st.just(b"") | st.binary(max_size=3))
def test_any_event_names_a_book_by_its_number_or_nothing(fields, at, noise):
    body = json.dumps({"data": EVENT | fields}).encode()
    with suppress(ValueError):
        book = changed_book(body[:at] + noise + body[at:])
        assert book is None or 0 < int(book) < 2**63
