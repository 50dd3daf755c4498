"""The calls under /api/v2, for one signed-in person or team."""

import re
from collections.abc import Callable
from datetime import datetime
from operator import itemgetter
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from desktopsync.demo.server import Request
from desktopsync.demo.yuque import bodies
from desktopsync.demo.yuque.book import Book
from desktopsync.demo.yuque.toc import Node
from desktopsync.demo.yuque.wire import Json, refusal, stamp
from desktopsync.demo.yuque.world import World

_PAGE = 100
_DOCS_PER_BOOK = 5000
_OPTIONAL = {"hits", "tags", "latest_version_id"}
_RICH_TEXT = "抱歉\uff0c语雀不允许通过 API 修改富文本格式文档\uff0c请到语雀进行操作。"
_NO_LAKE = "不允许通过 API 修改 Lake 格式文档"
_T = TypeVar("_T")


class _Write(Struct):
    body: str | None = None
    title: str | None = None
    slug: str | None = None
    public: Literal[0, 1, 2] | None = None
    format: Literal["markdown", "html", "lake"] = "markdown"
    force: int = msgspec.field(default=0, name="_force_asl")


class _YfmWrite(Struct):
    doc_id: int
    yfm: str


class _NewBook(Struct):
    name: str
    slug: str
    public: Literal[0, 1, 2] = 0


class _TocAction(Struct):
    action: Literal["appendNode", "prependNode", "editNode", "removeNode"]
    action_mode: Literal["sibling", "child"]
    target_uuid: str | None = None
    node_uuid: str | None = None
    doc_ids: list[int] = []
    type: Literal["DOC", "LINK", "TITLE"] | None = None
    title: str | None = None
    url: str | None = None
    open_window: Literal[0, 1] | None = None
    visible: Literal[0, 1] | None = None


class Call:
    def __init__(
        self, world: World, books: list[Book], login: str, teams: list[str], request: Request
    ) -> None:
        self._world = world
        self._books = books
        self._login = login
        self._teams = teams
        self._request = request

    def answer(self) -> Json:
        line = f"{self._request.method} {self._request.path.removeprefix('/api/v2')}"
        for pattern, method in _ROUTES:
            if found := pattern.fullmatch(line):
                return method(self, *found.groups())
        raise refusal(404)

    def hello(self) -> Json:
        return {"data": {"message": f"Hello {self._world.user(self._login)['name']}"}}

    def user(self) -> Json:
        return {"data": self._world.user(self._login)}

    def groups(self, who: str) -> Json:
        teams = self._teams if self._owner(who) == self._login else []
        return {"data": self._page([self._world.user(team) for team in teams])}

    def books(self, kind: str, who: str) -> Json:
        login = self._book_owner(kind, who)
        wanted = self._request.get("type")
        books = [b for b in self._books if b.login == login and wanted in ("", b.type)]
        return {"data": [book.summary() for book in self._page(books)]}

    def create_book(self, kind: str, who: str) -> Json:
        login, asked = self._book_owner(kind, who), self._body(_NewBook)
        if any((book.login, book.slug) == (login, asked.slug) for book in self._books):
            raise refusal(422, "slug already exists")
        self._world.user(login)["books_count"] += 1
        self._books.append(book := Book(self._world, login, asked.name, asked.slug))
        book.public = asked.public
        return {"data": book.summary()}

    def book(self, book: str) -> Json:
        return {"data": self._book(book).detail()}

    def docs(self, name: str) -> Json:
        book, unverified = self._book(name), self._world.unverified
        docs, tested = list(book.docs.values()), unverified.changed_at
        if self._request.get("deleted") == "true" and unverified.deleted_view != "ignored":
            if unverified.deleted_view == "closed":
                raise refusal(403)
            docs = list(book.deleted.values()) if unverified.deleted_view == "full" else []
        if (since := self._request.get("changed_at_gte")) and tested:
            try:
                since = stamp(datetime.fromisoformat(since).timestamp())
            except ValueError:
                raise refusal(422, "changed_at_gte is invalid") from None
            docs = [
                doc for doc in docs if doc["deleted_at" if "deleted_at" in doc else tested] >= since
            ]
        order = unverified.order
        docs.sort(key=itemgetter(order.lstrip("-"), "id"), reverse=order.startswith("-"))
        hidden = _OPTIONAL - set(self._request.get("optional_properties").split(","))
        hidden |= {"format", "creator"}
        listed = [
            {k: v for k, v in doc.items() if k not in hidden and not k.startswith("body")}
            | {"_serializer": "v2.doc"}
            for doc in self._page(docs)
        ]
        return {"meta": {"total": len(docs)}, "data": listed}

    def doc(self, book: str | None, doc: str) -> Json:
        return self._detail(*self._doc(book, doc))

    def doc_by_id(self, id: str) -> Json:
        return self.doc(None, id)

    def create(self, name: str) -> Json:
        book, write = self._book(name), self._body(_Write)
        if write.body is None:
            raise refusal(422, "body is required")
        if len(book.docs) >= _DOCS_PER_BOOK:
            raise refusal(400, "too many docs in this book")
        fields = self._fields(book, None, write)
        id = book.add_doc(write.title or "无标题", in_toc=False, editor=self._login, **fields)
        return self._written(book, book.docs[id])

    def update(self, name: str, doc_name: str) -> Json:
        (book, doc), write = self._doc(name, doc_name), self._body(_Write)
        if write.body is not None and doc["type"] != "Doc":
            raise refusal(400, f"a {doc['type']} cannot be written")
        if write.body is not None or self._world.unverified.put_resets_format:
            forced = self._is_forced(write) or self._world.unverified.markdown_over_lake
            if doc["format"] == "lake" and write.format != "lake" and not forced:
                raise refusal(400, _RICH_TEXT)
        fields: Json = {"public": 0} if self._world.unverified.put_resets_public else {}
        fields |= self._fields(book, doc, write)
        book.edit(doc["id"], title=write.title, editor=self._login, **fields)
        return self._written(book, doc)

    def update_yfm(self) -> Json:
        if (route := self._world.unverified.yfm_route) == "missing":
            raise refusal(404)
        write = self._body(_YfmWrite)
        book, doc = self._doc(None, str(write.doc_id))
        text = write.yfm.strip().rpartition("\n\n")[0] if route == "lossy" else write.yfm
        lake = bodies.lake_from_html(bodies.of_markdown(text)["body_html"])
        book.edit(doc["id"], lake=lake, editor=self._login)
        named = {"doc_id": doc["id"], "url": book.url(doc["id"])}
        return {"data": named | {name: doc[name] for name in ("title", "updated_at")}}

    def delete(self, name: str, doc_name: str) -> Json:
        book, doc = self._doc(name, doc_name)
        reply = self._detail(book, doc)
        book.delete(doc["id"])
        return reply

    def toc(self, book: str) -> Json:
        return {"data": self._book(book).toc}

    def change_toc(self, name: str) -> Json:
        book, asked = self._book(name), self._body(_TocAction)
        child, first = asked.action_mode == "child", asked.action == "prependNode"
        named = ("title", "url", "open_window", "visible")
        given = {key: value for key in named if (value := getattr(asked, key)) is not None}
        if asked.action in ("editNode", "removeNode"):
            if not asked.node_uuid:
                raise refusal(422, "node_uuid is required")
            node = book.tree.find(asked.node_uuid)
            if asked.action == "removeNode":
                book.tree.remove(node, subtree=child)
            for key, value in given.items():
                setattr(node, key, value)
            if node.doc and asked.title:
                book.edit(node.doc["id"], title=asked.title)
            book.toc_changed()
            return {"data": book.toc}

        target = book.tree.find(asked.target_uuid)
        if asked.node_uuid:
            nodes = [book.tree.find(asked.node_uuid)]
        elif first and not child:
            raise refusal(400, "prependNode cannot create a sibling")
        elif asked.type == "DOC" and asked.doc_ids:
            docs = [self._doc(name, str(id))[1] for id in asked.doc_ids]
            nodes = [Node(type="DOC", doc=doc, **given) for doc in docs]
        elif asked.title and (asked.type == "TITLE" or (asked.type == "LINK" and asked.url)):
            nodes = [Node(type=asked.type, **given)]
        else:
            raise refusal(422, "type with doc_ids, title or url is required")
        for node in nodes if child and not first else reversed(nodes):
            book.place(node, target, child, first)
        return {"data": book.toc}

    def versions(self) -> Json:
        book, doc = self._doc(None, str(self._number("doc_id", 0, least=1)))
        listed = ("id", "doc_id", "slug", "title", "user_id", "user", "created_at", "updated_at")
        versions = [v for v in reversed(book.versions.values()) if v["doc_id"] == doc["id"]]
        return {"data": [{name: v[name] for name in listed} for v in versions[:_PAGE]]}

    def version(self, id: str) -> Json:
        for book in self._books:
            if version := book.versions.get(int(id)):
                self._allow(book.login)
                return {"data": version}
        raise refusal(404, "version not found")

    def _allow(self, owner: str) -> None:
        if owner != self._login and owner not in self._teams:
            raise refusal(403)

    def _book_owner(self, kind: str, who: str) -> str:
        login = self._owner(who)
        if (kind == "groups") != (self._world.user(login)["type"] == "Group"):
            raise refusal(404)
        self._allow(login)
        return login

    def _owner(self, who: str) -> str:
        for login, user in self._world.users.items():
            if who in (login, str(user["id"])):
                return login
        raise refusal(404, "user not found")

    def _book(self, name: str) -> Book:
        for book in self._books:
            if name in (str(book.id), book.namespace):
                self._allow(book.login)
                return book
        raise refusal(404, "book not found")

    def _doc(self, book_name: str | None, name: str) -> tuple[Book, Json]:
        for book in [self._book(book_name)] if book_name else self._books:
            doc = book.docs.get(int(name)) if name.isdecimal() else None
            if book_name and not doc:
                doc = _with_slug(book, name)
            if doc:
                self._allow(book.login)
                return book, doc
        raise refusal(404, "doc not found")

    def _detail(self, book: Book, doc: Json) -> Json:
        data = doc | {"book": book.summary(), "_serializer": "v2.doc_detail"}
        del data["last_editor"]  # only lists name the editor; a detail has just the id
        page, size = self._number("page", 1, least=1), self._number("page_size", _PAGE, 1, 200)
        if table := doc.get("body_table"):
            data["body_table"] = bodies.table_page(table, page, size)
        return {"data": data}

    def _written(self, book: Book, doc: Json) -> Json:
        """A write's reply has milliseconds, which later reads do not."""
        reply, now = self._detail(book, doc), stamp(self._world.clock.now())
        reply["data"]["updated_at"] = now
        if reply["data"]["published_at"] == doc["updated_at"]:
            reply["data"]["published_at"] = now
        return reply

    def _is_forced(self, write: _Write) -> bool:
        return bool(write.force) and self._world.unverified.force_asl

    def _fields(self, book: Book, doc: Json | None, write: _Write) -> Json:
        if write.slug and _with_slug(book, write.slug) not in (None, doc):
            raise refusal(422, "slug already exists")
        rule = self._world.unverified.lake_writes
        is_taken = rule == "taken" or (rule == "forced" and self._is_forced(write))
        if write.body is not None and write.format == "lake" and not is_taken:
            raise refusal(400, _NO_LAKE)
        fields: Json = {"slug": write.slug or None, "public": write.public}
        if write.body is None or write.format == "lake":
            fields["lake"] = write.body
        elif write.format == "html":
            fields["lake"] = bodies.lake_from_html(write.body)
        elif self._world.unverified.markdown_becomes_lake:
            fields["lake"] = bodies.lake_from_html(bodies.of_markdown(write.body)["body_html"])
        else:
            fields["markdown"] = write.body
        return {name: value for name, value in fields.items() if value is not None}

    def _body(self, kind: type[_T]) -> _T:
        if not self._request.headers.get("content-type", "").startswith("application/json"):
            raise refusal(400, "the body must be JSON")
        try:
            return msgspec.json.decode(self._request.body, type=kind)
        except msgspec.DecodeError as error:
            raise refusal(422, str(error)) from None

    def _number(self, name: str, default: int, least: int = 0, most: int = 2**53) -> int:
        text = self._request.get(name, str(default))
        if not text.isdecimal() or not least <= int(text) <= most:
            raise refusal(422, f"{name} is invalid")
        return int(text)

    def _page(self, items: list[_T]) -> list[_T]:
        return items[self._number("offset", 0) :][: self._number("limit", _PAGE, 1, _PAGE)]


def _with_slug(book: Book, slug: str) -> Json | None:
    return next((doc for doc in book.docs.values() if doc["slug"] == slug), None)


_BOOK = r"/repos/(\d+|[^/]+/[^/]+)"
_CALLS: dict[str, Callable[..., Json]] = {
    r"GET /repos/docs/(\d+)": Call.doc_by_id,
    f"GET {_BOOK}/docs/([^/]+)": Call.doc,
    f"PUT {_BOOK}/docs/([^/]+)": Call.update,
    f"DELETE {_BOOK}/docs/([^/]+)": Call.delete,
    f"GET {_BOOK}/docs": Call.docs,
    f"POST {_BOOK}/docs": Call.create,
    f"GET {_BOOK}/toc": Call.toc,
    f"PUT {_BOOK}/toc": Call.change_toc,
    f"GET {_BOOK}": Call.book,
    "PUT /yfm/docs": Call.update_yfm,
    "GET /hello": Call.hello,
    "GET /user": Call.user,
    "GET /users/([^/]+)/groups": Call.groups,
    "GET /(users|groups)/([^/]+)/repos": Call.books,
    "POST /(users|groups)/([^/]+)/repos": Call.create_book,
    "GET /doc_versions": Call.versions,
    r"GET /doc_versions/(\d+)": Call.version,
}
_ROUTES = [(re.compile(pattern), method) for pattern, method in _CALLS.items()]
