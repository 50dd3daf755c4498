"""The simulator keeps Yuque's rules, so that a client which breaks one fails its own tests."""

import json
from contextlib import closing
from http.client import HTTPConnection

import pytest
from ruamel.yaml import YAML

from desktopsync.demo.yuque import YuqueSimulator, card
from tests.support import StepClock

LAKE = '<!doctype lake><p><span style="color: red">Red</span></p>' + card("board", id="b1")


class Caller:
    def __init__(self, yuque, login="me", team=False):
        self.address = yuque.url.removeprefix("http://")
        self.sends = {"X-Auth-Token": yuque.add_user(login, team), "User-Agent": "test"}

    def raw(self, method, path, headers, body=None):
        with closing(HTTPConnection(self.address)) as connection:
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            self.status, self.headers = reply.status, reply.headers
            return reply.read()

    def __call__(self, line, **body):
        """Gives the reply's data, or the status of a refusal."""
        method, path = line.split()
        headers = self.sends | {"Content-Type": "application/json"}
        reply = self.raw(method, f"/api/v2{path}", headers, json.dumps(body) if body else None)
        return json.loads(reply).get("data", self.status)


@pytest.fixture
def yuque():
    with YuqueSimulator(StepClock()) as simulator:
        yield simulator


@pytest.fixture
def call(yuque):
    return Caller(yuque)


@pytest.fixture
def book(yuque):
    return yuque.add_book("me", "Notes", "notes")


def ids(docs):
    return [doc["id"] for doc in docs]


def test_a_token_opens_only_its_owners_books_and_needs_a_user_agent(yuque, call, book):
    team = Caller(yuque, "team", team=True)
    assert (call("GET /user")["type"], team("GET /user")["type"]) == ("User", "Group")
    assert ids(call("GET /users/me/repos")) == [book.id]
    assert (team("GET /groups/team/repos"), team(f"GET /repos/{book.id}")) == ([], 403)
    del team.sends["User-Agent"]
    assert team("GET /user") == 400
    yuque.tokens.clear()
    assert call("GET /user") == 401


@pytest.mark.parametrize(("limit", "wait_s"), [("second", 1), ("hour", 600), ("day", 25_800)])
def test_tokens_share_a_quota_that_refills_by_the_clock(yuque, call, limit, wait_s):
    setattr(yuque, f"per_{limit}", 2)
    yuque.clock.advance(3000)  # 16:50 in Beijing
    call("GET /user")
    Caller(yuque)("GET /user")
    yuque.clock.advance(wait_s - 0.5)
    assert (call("GET /user"), yuque.refusals) == (429, {limit: 1})
    assert call.headers["X-RateLimit-Remaining"] == ("4998" if limit == "second" else "0")
    assert "Retry-After" not in call.headers
    yuque.clock.advance(0.5)
    assert call("GET /user")["login"] == "me"


def test_a_list_is_paged_and_holds_no_bodies(yuque, call, book):
    added = [book.add_doc("Same", "Text", tags=["beta"]) for _ in range(101)]
    page = call("GET /repos/me/notes/docs")
    assert ids(page) == added[:0:-1]
    assert not {"body", "format", "tags", "latest_version_id"} & page[0].keys()
    assert call("GET /repos/me/notes/docs?limit=101") == 422
    yuque.unverified.order = "id"
    (last,) = call("GET /repos/me/notes/docs?offset=100&optional_properties=tags")
    assert (last["id"], last["tags"][0]["title"]) == (added[-1], "beta")


def test_the_views_of_changed_and_deleted_documents(yuque, call, book):
    still, touched, edited, gone = (book.add_doc(title, "Text") for title in "ABCD")
    yuque.clock.advance(60.7)
    book.edit(touched)
    book.edit(edited, "New")
    book.delete(gone)
    since = "GET /repos/me/notes/docs?changed_at_gte=2027-01-15T08:01:00Z"
    assert [(doc["id"], doc["content_updated_at"]) for doc in call(since)] == [
        (edited, "2027-01-15T08:01:00.000Z"),
        (touched, "2027-01-15T08:00:00.000Z"),
    ]
    assert (ids(call(f"{since}&deleted=true")), call(f"GET /repos/docs/{gone}")) == ([gone], 404)
    yuque.unverified.changed_at = None
    assert ids(call(since)) == [edited, touched, still]


@pytest.mark.parametrize(("moves", "time"), [(True, "08:01:00"), (False, "08:00:00")])
def test_a_books_time_may_or_may_not_follow_an_edit(yuque, call, book, moves, time):
    yuque.unverified.book_time_moves = moves
    id = book.add_doc("A", "Text")
    yuque.clock.advance(60)
    book.edit(id, "New")
    assert call("GET /users/me/repos")[0]["content_updated_at"] == f"2027-01-15T{time}.000Z"


def test_a_draft_keeps_the_published_text_and_makes_no_version(call, book):
    id = book.add_doc("A", "One")
    book.edit(id, "Two", editor="colleague")
    book.draft(id, "Three")
    doc = call(f"GET /repos/docs/{id}")
    assert (doc["status"], doc["body"], doc["body_draft"]) == (0, "Two", "Three")
    versions = call(f"GET /doc_versions?doc_id={id}")
    assert [version["user"]["login"] for version in versions] == ["colleague", "me"]
    assert call(f"GET /doc_versions/{versions[1]['id']}")["body_md"] == "One"
    new = call(f"GET /repos/docs/{book.add_doc('B', 'Text', published=False)}")
    assert (new["published_at"], new["body"], new["body_draft"]) == (None, "", "Text")


def test_a_new_document_is_in_the_table_of_contents_only_once_placed(call, book):
    def change(action, mode, **more):
        nodes = call("PUT /repos/me/notes/toc", action=action, action_mode=mode, **more)
        return nodes if call.status != 200 else [(n["title"], n["level"]) for n in nodes]

    group = book.add_group("Group: one")
    id = call("POST /repos/me/notes/docs", title="New", slug="new", body="Text")["id"]
    assert len(book.toc) == 1
    assert call("POST /repos/me/notes/docs", slug="new", body="Again") == 422
    placed = change("appendNode", "child", type="DOC", doc_ids=[id], target_uuid=group)
    assert placed == [("Group: one", 0), ("New", 1)]
    meta, *nodes = YAML(typ="safe").load(call("GET /repos/me/notes")["toc_yml"])
    assert (meta["type"], nodes[0]["doc_id"], nodes[1]["parent_uuid"]) == ("META", "", group)
    assert change("appendNode", "child", node_uuid=group, target_uuid=book.node(id)) == 400
    assert change("prependNode", "child", type="TITLE", title="First")[0] == ("First", 0)
    assert change("removeNode", "sibling", node_uuid=group) == [("First", 0), ("New", 0)]
    assert change("removeNode", "child", node_uuid=book.node(id)) == [("First", 0)]
    assert call("GET /repos/me/notes/docs/new")["body"] == "Text"


def test_markdown_over_rich_text_is_refused_or_destroys_it(yuque, call, book):
    id = book.add_doc("Rich", lake=LAKE, public=1)
    put = f"PUT /repos/{book.id}/docs/{id}"
    assert (book.docs[id]["body"], call(put, body="Plain")) == ("Red\n\n", 400)
    doc = call(put, body=f"{LAKE}<p>More</p>", format="lake")
    assert (doc["body"], doc["public"]) == ("Red\n\nMore\n\n", 0)
    yuque.unverified.markdown_over_lake = True
    assert "body_lake" not in call(put, body="Plain")


def test_a_table_comes_in_pages_and_a_sheet_cannot_be_written(call, book):
    rows = [["Code"], ["001"], ["002"], ["003"]]
    table, sheet = (book.add_doc(kind, type=kind, rows=rows) for kind in ("Table", "Sheet"))
    page = json.loads(call(f"GET /repos/docs/{table}?page=2&page_size=2")["body_table"])
    assert (page["totalCount"], page["records"]) == (3, [{"values": [{"value": "003"}]}])
    assert call(f"GET /repos/docs/{table}?page_size=201") == 422
    assert json.loads(call(f"GET /repos/docs/{sheet}")["body_sheet"])["data"][0]["table"] == rows
    assert call(f"PUT /repos/{book.id}/docs/{sheet}", body="Text") == 400


def test_images_refuse_a_referer_and_attachments_need_a_login(yuque, call):
    image = yuque.add_asset(b"picture", "a.png").removeprefix(yuque.url)
    file = yuque.add_asset(b"report", "a.pdf", needs_login=True).removeprefix(yuque.url)
    assert call.raw("GET", image, {}) == b"picture"
    assert b"403" in call.raw("GET", image, {"Referer": "https://example.com/"})
    assert (len(call.raw("GET", file, {})) // 1000, call.status) == (27, 200)
    assert (call.raw("GET", f"/api/v2{file}", call.sends), yuque.leaks) == (b"report", [])
    call.raw("GET", image, call.sends)
    assert yuque.leaks == [image]


@pytest.mark.parametrize("after", [False, True])
def test_a_failed_write_may_have_landed(yuque, call, book, after):
    yuque.inject(502, "/docs", after=after)
    assert call("POST /repos/me/notes/docs", body="Text") == 502
    assert len(call("GET /repos/me/notes/docs")) == after
