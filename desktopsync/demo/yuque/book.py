"""One knowledge base, and what people do to it in Yuque's editor."""

from collections.abc import Iterable
from typing import Any

from desktopsync.demo.yuque import bodies
from desktopsync.demo.yuque.toc import Node, Toc, as_yaml
from desktopsync.demo.yuque.wire import Json, stamp
from desktopsync.demo.yuque.world import World

_IN_EVENTS = (
    *("id", "slug", "title", "book_id", "user_id", "user", "tags", "word_count"),
    *("format", "body", "body_draft", "body_html", "likes_count", "comments_count"),
    *("created_at", "updated_at", "deleted_at", "content_updated_at"),
    *("published_at", "first_published_at"),
)


class Book:
    """Documents are held as the API gives them. A `parent` is a document's id or a node's uuid."""

    def __init__(self, world: World, login: str, name: str, slug: str | None) -> None:
        self._world = world
        self.id = next(world.ids)
        self.login = login
        self.name = name
        self.slug = slug or f"book{self.id}"
        self.type = "Book"
        self.public = 0
        self.docs: dict[int, Json] = {}
        self.deleted: dict[int, Json] = {}
        self.versions: dict[int, Json] = {}
        """Of all its documents, by the version's id, oldest first."""
        self.tree = Toc()
        self._created_at = self._changed_at = self._toc_at = stamp(world.clock.now())
        self._toc_version = next(world.ids)

    @property
    def namespace(self) -> str:
        return f"{self.login}/{self.slug}"

    @property
    def toc(self) -> list[Json]:
        with self._world.lock:
            return list(self.tree.flat())

    def url(self, id: int) -> str:
        return (
            f"{self._world.url}/{self.namespace}/{(self.docs.get(id) or self.deleted[id])['slug']}"
        )

    def node(self, id: int) -> str:
        return self._nodes(id)[0].uuid

    def add_group(self, title: str, parent: int | str | None = None) -> str:
        with self._world.lock:
            return self.place(Node(title=title), self._find(parent))

    def add_doc(
        self,
        title: str,
        markdown: str | None = None,
        lake: str | None = None,
        parent: int | str | None = None,
        tags: Iterable[str] = (),
        type: str = "Doc",
        in_toc: bool = True,
        *,
        rows: bodies.Rows = (),
        editor: str | None = None,
        at: float | None = None,
        published: bool = True,
        **fields: Any,
    ) -> int:
        """`rows` fill a Sheet or Table, `at` backdates, and `fields` replace those of the reply."""
        with self._world.lock:
            id, owner = next(self._world.ids), self._world.user(self.login)
            doc = self.docs[id] = {
                "id": id,
                "type": type,
                "slug": fields.get("slug") or f"doc{id}",
                "title": title,
                "description": "",
                "cover": None,
                "user_id": owner["id"],
                "book_id": self.id,
                "public": self.public,
                "likes_count": None,
                "comments_count": None,
                "created_at": self._second(at),
                "user": owner,
                "creator": self._world.user(editor or self.login),
                "tags": self._tags(id, tags),
            }
            if type in ("Sheet", "Table"):
                content = (bodies.of_sheet if type == "Sheet" else bodies.of_table)(rows)
            elif type == "Board":
                content = {"format": "lakeboard", "body": "", "body_html": ""}
            else:
                content = self._content(id, markdown, lake)
            self._publish(doc, content | fields, editor, at)
            if not published:
                del self.versions[doc["latest_version_id"]]
                doc |= {"status": 0, "body_draft": doc["body"], "body": "", "body_html": ""}
                doc |= {"published_at": None, "first_published_at": None, "latest_version_id": 0}
                doc |= {"body_lake": ""} if lake else {}
            if in_toc:
                self.place(Node(type="DOC", doc=doc, visible=int(published)), self._find(parent))
            return id

    def edit(
        self,
        id: int,
        markdown: str | None = None,
        lake: str | None = None,
        title: str | None = None,
        tags: Iterable[str] | None = None,
        editor: str | None = None,
        **fields: Any,
    ) -> None:
        """New content is published as a version. Anything else, or nothing, moves `updated_at`."""
        with self._world.lock:
            doc = self.docs[id]
            named = doc["title"], doc["slug"]
            doc |= {"updated_at": self._second(), "title": title or doc["title"], **fields}
            if tags is not None:
                doc["tags"] = self._tags(id, tags)
            if markdown is not None or lake is not None:
                doc.pop("body_lake", None)
                self._publish(doc, self._content(id, markdown, lake) | fields, editor)
            elif any(name.startswith("body") for name in fields):
                self._publish(doc, fields, editor)
            elif tags is not None:
                self._changed()
            if named != (doc["title"], doc["slug"]):
                self.toc_changed()

    def draft(self, id: int, text: str = "Not published yet.\n") -> None:
        """Someone types without publishing. The next `edit` of the content ends it."""
        with self._world.lock:
            now = self._second()
            self.docs[id].update(status=0, body_draft=text, updated_at=now, content_updated_at=now)

    def move(self, id_or_uuid: int | str, parent: int | str | None) -> None:
        """No time of any document moves."""
        with self._world.lock:
            self.place(self._find(id_or_uuid), self._find(parent))

    def delete(self, id: int) -> None:
        with self._world.lock:
            doc = self.deleted[id] = self.docs.pop(id)
            now = self._second()
            doc.update(deleted_at=now, updated_at=now, deleted_slug=doc["slug"])
            for node in self._nodes(id):
                self.tree.remove(node)
            self.toc_changed()

    def webhook_event(self, id: int, action: str) -> Json:
        """The body that Yuque posts for "publish", "update" or "delete"."""
        with self._world.lock:
            doc = self.docs.get(id) or self.deleted[id]
            data = {name: doc.get(name) for name in _IN_EVENTS}
            data |= {
                "body": doc.get("body_sheet", doc["body"]),
                "book": self.summary(),
                "path": f"{self.namespace}/{doc['slug']}",
                "url": self.url(id),
                "publish": action != "delete",
                "actor_id": doc["last_editor_id"],
                "actor": doc["last_editor"],
                "action_type": action,
                "webhook_subject_type": action,
                "_serializer": "webhook.doc_detail",
            }
            return {"data": data}

    def summary(self) -> Json:
        owner = self._world.user(self.login)
        return {
            "id": self.id,
            "type": self.type,
            "slug": self.slug,
            "name": self.name,
            "namespace": self.namespace,
            "user_id": owner["id"],
            "creator_id": owner["id"],
            "description": "",
            "public": self.public,
            "items_count": len(self.docs),
            "content_updated_at": self._changed_at,
            "created_at": self._created_at,
            "updated_at": self._changed_at[:-4] + "000Z",
            "user": owner,
            "_serializer": "v2.book",
        }

    def detail(self) -> Json:
        toc_yml = as_yaml(self.toc, self._toc_version, self._toc_at)
        return self.summary() | {"toc_yml": toc_yml, "_serializer": "v2.book_detail"}

    def place(self, node: Node, target: Node, child: bool = True, first: bool = False) -> str:
        node.uuid = node.uuid or f"node-{next(self._world.ids):011}"
        self.tree.place(node, target, child, first)
        self.toc_changed()
        return node.uuid

    def toc_changed(self) -> None:
        self._toc_version, self._toc_at = next(self._world.ids), stamp(self._world.clock.now())
        self._changed()

    def _changed(self) -> None:
        if self._world.unverified.book_time_moves:
            self._changed_at = stamp(self._world.clock.now())

    def _second(self, at: float | None = None) -> str:
        return stamp(int(self._world.clock.now() if at is None else at))

    def _nodes(self, id: int) -> list[Node]:
        return [node for node in self.tree.nodes.values() if node.doc and node.doc["id"] == id]

    def _find(self, id_or_uuid: int | str | None) -> Node:
        return self.tree.find(self.node(id_or_uuid) if isinstance(id_or_uuid, int) else id_or_uuid)

    def _tags(self, id: int, titles: Iterable[str]) -> list[Json]:
        ids = self._world.ids
        return [{"id": next(ids), "title": t, "doc_id": id, "book_id": self.id} for t in titles]

    def _content(self, id: int, markdown: str | None, lake: str | None) -> Json:
        if lake is None:
            return bodies.of_markdown(markdown or "")
        return bodies.of_lake(lake, self.url(id)) | ({} if markdown is None else {"body": markdown})

    def _publish(
        self, doc: Json, content: Json, editor: str | None, at: float | None = None
    ) -> None:
        now, user = self._second(at), self._world.user(editor or self.login)
        version = next(self._world.ids)
        doc.setdefault("first_published_at", None)
        doc |= {
            "status": 1,
            "last_editor": user,
            "last_editor_id": user["id"],
            "latest_version_id": version,
            "updated_at": now,
            "content_updated_at": now,
            "published_at": now,
            "first_published_at": doc["first_published_at"] or now,
            "body_draft": content.get("body", "") if "body_lake" in content else "",
            "word_count": len((content.get("body") or "").split()),
            **content,
        }
        self.versions[version] = {
            **{name: doc[name] for name in ("slug", "title", "format", "body", "body_html")},
            "id": version,
            "doc_id": doc["id"],
            "user_id": user["id"],
            "user": user,
            "created_at": now,
            "updated_at": now,
            "body_md": doc["body"],
            "body_asl": doc.get("body_lake", ""),
            "diff": "",
        }
        self._changed()
