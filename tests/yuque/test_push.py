"""Sending changes, against the simulator."""

import pytest

from desktopsync.core.change import Create, Discard, Pushed, Relocate, Stale, Update
from desktopsync.core.errors import ItemRejected, NeedsLogin, Transient
from desktopsync.core.model import Collection, Fetched, File, Gone
from desktopsync.demo.server import Reply
from tests.yuque.backend import Text, lake
from tests.yuque.test_source import reader, yuque  # noqa: F401

KEY = "0123456789abcdef" * 2
RED = '<span style="color: #DF2A3F">Red</span>'


@pytest.fixture
def writer(reader):  # noqa: F811
    return reader


def writes(writer):
    return [method for method, _ in writer.yuque.calls if method != "GET"]


def page(writer, **content):
    id = writer.book.add_doc("Page", **content)
    writer.sync()
    return id


def edited(writer, id, old, new):
    text = writer.content(writer.fetch(writer[id])).decode()
    assert old in text
    return Update(writer[id], Text(text.replace(old, new)))


def slip_in(writer, id, **content):
    """Someone saves between our read and our write."""

    def before(method, path):
        if writes(writer) == ["PUT"] and method == "PUT":
            writer.book.edit(id, editor="editor", **content)

    writer.yuque.before = before


def test_markdown_is_sent_clean_and_stays_public(writer):
    id = page(writer, markdown="One\n", public=1)
    (entry,) = writer.push(Update(writer[id], Text("\ufeffOne\r\n\r\nTwo\r\n"))).entries
    assert (writer.book.docs[id]["body"], writer.book.docs[id]["public"]) == ("One\n\nTwo\n", 1)
    calls = len(writer.yuque.calls)
    assert writer.content(writer.fetch(entry)) == b"One\n\nTwo\n"
    assert len(writer.yuque.calls) == calls
    writer.sync()
    assert (writer[id].version, writer[id].file) == (entry.version, entry.file)


def test_rich_text_is_patched_and_keeps_its_colour(writer):
    id = page(writer, lake=lake(RED, "Plain"))
    writer.push(edited(writer, id, "Plain", "Better"))
    assert writer.book.docs[id]["body_lake"].startswith(lake(RED))
    assert "Better" in writer.book.docs[id]["body_lake"]


def test_nothing_is_written_for_formatting_a_newer_version_or_a_draft(writer):
    id = page(writer, markdown="- *One*\n")
    assert isinstance(writer.push(Update(writer[id], Text("* _One_\n\n"))), Pushed)
    changes = Update(writer[id], Text("Two")), Discard(writer[id])
    writer.book.draft(id)
    for change in changes:
        error = writer.push(change).error
        assert (error.soon, "unpublished draft" in error.message) == (True, True)
    writer.book.edit(id, "Theirs")
    assert [writer.push(change) for change in changes] == [Stale(str(id))] * 2
    writer.book.delete(id)
    assert [writer.push(change) for change in changes] == [Gone(str(id))] * 2
    assert writes(writer) == []


def test_a_version_that_slips_in_is_merged_with_its_rich_text(writer):
    id = page(writer, lake=lake("First", "Middle", "Last"))
    slip_in(writer, id, lake=lake(RED, "Middle", "Last"))
    writer.push(edited(writer, id, "Last", "Final"))
    assert writer.book.docs[id]["body_lake"].startswith(lake(RED, "Middle"))
    assert "Final" in writer.book.docs[id]["body_lake"]
    assert len(writer.book.docs) == 1


def test_a_version_that_slips_in_and_overlaps_is_saved_beside_the_document(writer):
    id = page(writer, markdown="Base\n", parent=writer.book.add_group("Group"))
    slip_in(writer, id, markdown="Theirs\n")
    writer.push(Update(writer[id], Text("Ours\n")))
    assert [doc["body"] for doc in writer.book.docs.values()] == ["Ours\n", "Theirs\n"]
    writer.sync()
    assert sum(path.startswith("Group/Page") for path in writer.paths()) == 2


@pytest.mark.parametrize(("lost", "after"), [("/docs", True), ("/toc", False), ("/toc", True)])
def test_a_second_try_makes_one_document_and_places_it_once(writer, lost, after):
    group = writer.book.add_group("Group")
    writer.sync()
    file = File("New.MD", group)
    writer.yuque.inject(502, lost, after=after)
    with pytest.raises(Transient):
        writer.push(Create(KEY, Text("Hello\n"), file))
    pushed = writer.push(Create(KEY, Text("Hello\n"), file, again=True))
    assert (pushed.found, [int(pushed.made)]) == (True, list(writer.book.docs))
    assert [(n["title"], n["parent_uuid"]) for n in writer.book.toc[1:]] == [("New", group)]


def test_a_new_page_starts_private_in_a_public_book(writer):
    writer.book.public = 1
    writer.sync()
    pushed = writer.push(Create(KEY, Text("A draft\n"), File("New.md")))
    assert writer.book.docs[int(pushed.made)]["public"] == 0


def test_a_group_is_made_once_then_renamed_and_removed(writer):
    writer.sync()
    file = File("Group", is_folder=True)
    made = [writer.push(Create(KEY, None, file, again=again)) for again in (False, True)]
    assert [pushed.made for pushed in made] == [writer.book.toc[0]["uuid"]] * 2
    (entry,) = made[0].entries
    writer.push(Relocate(entry, writer.collection, File("Better", is_folder=True)))
    assert [node["title"] for node in writer.book.toc] == ["Better"]
    writer.push(Discard(entry))
    assert writer.book.toc == []


@pytest.mark.parametrize("in_toc", [True, False])
def test_a_rename_and_move_keep_the_version(writer, in_toc):
    group = writer.book.add_group("Group")
    id = page(writer, lake=lake("text"), public=1, in_toc=in_toc)
    version = writer[id].version
    (entry,) = writer.push(Relocate(writer[id], writer.collection, File("New.md", group))).entries
    writer.sync()
    assert (writer.paths(), writer.book.docs[id]["public"]) == ({"Group/", "Group/New.md"}, 1)
    assert (entry.version, entry.file) == (version, writer[id].file)


def test_a_document_goes_to_the_bin_but_not_with_others_below_it(writer):
    parent = writer.book.add_doc("Parent", "text")
    child = page(writer, markdown="text", parent=parent)
    assert "documents below it" in writer.push(Discard(writer[parent])).error.message
    for id in (child, parent):
        writer.push(Discard(writer[id]))
    assert list(writer.book.deleted) == [child, parent]


def test_what_yuque_cannot_take_is_refused_with_the_reason(writer):
    sheet = writer.book.add_doc("Sums", type="Sheet", rows=[["1"]])
    id = page(writer, markdown="text")
    csv = [p for p in writer.fetch(writer[sheet]).attachments if isinstance(p, Fetched)][-1].entry
    for change, reason in [
        (Update(writer[sheet], Text("2")), "not of sheets"),
        (Update(csv, Text("2")), "never sent back"),
        (Discard(csv), "never sent back"),
        (Update(writer[id], Text(b"\xff\xfe")), "not UTF-8"),
        (Create(KEY, Text("a" * 1_000_001), File("New.md")), "more than 1,000,000 characters"),
        (Create(KEY, Text("![](shot.png)"), File("New.md")), "shot.png.*upload an image"),
        (Create(KEY, Text('<img src="shot.png">'), File("New.md")), "upload an image"),
        (Create(KEY, Text("text"), File("New.md", csv.file.parent)), "not part of the book"),
        (Relocate(writer[id], Collection("7", ("Other",)), File("Page.md")), "another book"),
    ]:
        with pytest.raises(ItemRejected, match=reason):
            writer.source.check(writer.collection, change)


def test_a_token_that_may_only_read_fails_the_edit_and_a_revoked_one_the_account(writer):
    change = Update(writer[page(writer, markdown="One\n")], Text("Two\n"))
    writer.yuque.inject(401, method="PUT")
    assert "not write" in writer.push(change).error.message
    writer.yuque.before = lambda method, _: method == "PUT" and writer.yuque.tokens.clear()
    with pytest.raises(NeedsLogin):
        writer.push(change)


def test_only_a_new_local_image_holds_up_an_edit(writer):
    id = page(writer, markdown="![](old.png)\n")
    assert "new.png" in writer.push(Update(writer[id], Text("![](new.png)"))).error.message
    assert isinstance(writer.push(Update(writer[id], Text("![](old.png) `![](a.png)`"))), Pushed)


PRIVATE = (
    'First\n\n:::color3\nNote\n:::\n\n<font style="color:red">Red</font> words\n\n'
    '<a name="abc"></a>\n## Head\n\n'
    "[此处为语雀卡片，点击链接查看](https://www.yuque.com/docs/1#abc)\n\n"
    '<details class="lake-collapse"><summary>S</summary><p>in</p></details>\n\nLast\n'
)
FRONT_MATTER = "---\ntags: x\n---\n\n"
CONFLICT = "<<<<<<< ours\nOne\n=======\nTwo\n>>>>>>> theirs\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [("First", FRONT_MATTER + "Opening"), ("\nLast\n", ""), (" words\n", " words\n\nNew\n")],
)
def test_an_edit_of_markdown_keeps_the_private_markup_of_other_blocks(writer, old, new):
    id = page(writer, markdown=PRIVATE)
    writer.push(edited(writer, id, old, new))
    assert writer.book.docs[id]["body"] == PRIVATE.replace(old, new)


@pytest.mark.parametrize("word", ["Note", "words", "Head"])
def test_an_edit_of_a_block_with_private_markup_keeps_it(writer, word):
    id = page(writer, markdown=PRIVATE)
    writer.push(edited(writer, id, word, "Other"))
    assert writer.book.docs[id]["body"] == PRIVATE.replace(word, "Other")


@pytest.mark.parametrize(
    ("text", "reason"),
    [(CONFLICT, "conflict markers"), ("[a](a.pdf)", "a.pdf"), ("[a](yuque:1/raw)", "raw source")],
)
def test_conflict_markers_and_local_links_are_never_sent(writer, text, reason):
    for content in ({"markdown": "One\n"}, {"lake": lake("One")}):
        id = page(writer, **content)
        assert reason in writer.push(Update(writer[id], Text(text))).error.message
    with pytest.raises(ItemRejected, match=reason):
        writer.source.check(writer.collection, Create(KEY, Text(text), File("New.md")))
    assert writes(writer) == []


def test_markers_in_code_and_what_yuque_had_already_hold_up_no_edit(writer):
    id = page(writer, markdown=(had := f"[a](a.pdf)\n\n{CONFLICT}"))
    writer.push(Update(writer[id], Text(text := f"{had}\n```\n{CONFLICT}```\n")))
    assert writer.book.docs[id]["body"] == text


def test_front_matter_is_refused_for_rich_text(writer):
    id = page(writer, lake=lake("One"))
    change = edited(writer, id, "One", FRONT_MATTER + "One")
    assert "front matter" in writer.push(change).error.message


def test_an_edit_that_yuque_accepts_and_drops_is_not_reported_as_sent(writer):
    id = page(writer, markdown="old\n")
    change = edited(writer, id, "old", "new")
    writer.yuque.inject(Reply.json({"data": writer.book.docs[id]}), method="PUT")
    with pytest.raises(Transient, match="does not have it"):
        list(writer.source.push(writer.collection, [change]))


def test_an_edit_that_yuque_cuts_short_is_not_reported_as_sent(writer):
    id = page(writer, markdown="old\n")
    change = edited(writer, id, "old", "new and long")
    writer.yuque.before = lambda method, _: (
        method == "GET" and writes(writer) and writer.book.docs[id].update(body="new a")
    )
    (receipt,) = writer.source.push(writer.collection, [change])
    assert "did not store all" in receipt.error.message
