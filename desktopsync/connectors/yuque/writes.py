"""Makes, edits, moves and discards documents and groups."""

import threading

from desktopsync.connectors.yuque.api import Api, NotFound, read
from desktopsync.connectors.yuque.bodies import Bodies, Data
from desktopsync.connectors.yuque.books import BookList
from desktopsync.connectors.yuque.changes import Changes, find, table_of_contents
from desktopsync.connectors.yuque.edits import PageEdit, check_whole, visibility
from desktopsync.connectors.yuque.entries import (
    EXTENSION,
    Contents,
    document,
    facts_of,
    note_of,
    version_of,
)
from desktopsync.connectors.yuque.originals import Original
from desktopsync.connectors.yuque.replies import Doc, Node
from desktopsync.connectors.yuque.routes import Routes, write
from desktopsync.connectors.yuque.rules import text_of
from desktopsync.core.change import (
    Change,
    Create,
    Discard,
    Pushed,
    Receipt,
    Relocate,
    Stale,
    Unconfirmed,
    Update,
    unanswered,
)
from desktopsync.core.errors import FileChanged, ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, Failed, File, Gone

Order = tuple[str, ...]


class _Held(Transient):
    """Nothing is wrong with the service, so other changes go on."""


class _Gone(Exception):
    pass


class Writes:
    def __init__(self, api: Api, books: BookList, changes: Changes, bodies: Bodies) -> None:
        self._api, self._books, self._changes, self._bodies = api, books, changes, bodies
        self._routes = Routes(api)
        self._toc_lock = threading.RLock()  # each write to it is decided on what was just read
        self._slug_locks = [threading.Lock() for _ in range(16)]
        self._below: dict[str, set[str]] = {}
        """What held up each deletion last time. While that shrinks, it is tried again at once."""

    def push(self, book: str, change: Change) -> Receipt:
        try:
            match change:
                case Create(file=File() as file, body=None):
                    return self._make_group(book, change, file)
                case Create(file=File() as file, body=body) if body:
                    return self._create(book, change, file, text_of(body))
                case Update(entry=entry, body=body, original=original):
                    return self._update(book, entry, text_of(body), original)
                case Relocate(entry=Entry(file=File() as old) as entry, file=File() as new):
                    return self._relocate(book, entry, old, new, change.order)
                case Discard(entry=entry):
                    return self._discard(book, entry)
            raise AssertionError(change)
        except _Gone:
            return Gone(change.id)
        except FileChanged:
            raise
        except NotFound:
            return Failed(change.id, Transient(msg("Its book or group has just changed on Yuque.")))
        except (ItemRejected, _Held, Unconfirmed) as error:
            return Failed(change.id, error)

    def _update(self, book: str, entry: Entry, edited: str, original: bytes) -> Receipt:
        data = self._read(book, entry.id)
        doc = read(data, Doc)
        if version_of(doc, entry.version) != entry.version:
            self._books.poke(book)
            return Stale(entry.id)
        _hold_for_draft(doc)
        parent = entry.file.parent if entry.file else None

        def set_aside(fields: Data) -> None:
            self._place(book, self._post(book, fields), parent, (), look=False)
            self._books.poke(book)

        edit = PageEdit(self._api, self._routes, f"/repos/{book}/docs/{entry.id}", set_aside)
        data = edit.send(data, edited, self._source(book, Original(original)) if original else None)
        self._bodies.keep(entry.id, data)
        return Pushed(entry.id, entries=[self._entry(book, read(data, Doc), parent, entry)])

    def _create(self, book: str, change: Create, file: File, text: str) -> Pushed:
        slug = f"d{change.id[:15]}"  # digits alone would be taken for an id
        earlier = find(self._api, book, slug) if change.again else None
        if earlier or not change.original:
            fields = {"slug": slug, "format": "markdown", "body": text}
            return self._make_page(book, change, file, fields, earlier)
        # With the slug that it had, the links to it work again.
        was = (original := Original(change.original)).doc
        with self._slug_locks[hash(was.slug) % len(self._slug_locks)]:
            if not (holder := find(self._api, book, was.slug)):
                slug = was.slug
            elif holder.title == _title(file) and holder.id != was.id:
                contents = self._contents(book)
                node = contents.of_doc.get(str(holder.id))
                earlier = holder if not node or contents.parent(node) == file.parent else None
            fields = {"slug": slug} | self._source(book, original)
            return self._make_page(book, change, file, fields, earlier)

    def _make_page(
        self, book: str, change: Create, file: File, fields: Data, earlier: Doc | None
    ) -> Pushed:
        if not (doc := earlier):
            if change.under_way:
                raise unanswered()
            self._api.meter.check(calls=3)
            # It may be a draft, or the copy of a private page, in a book that anyone can read.
            doc = self._post(book, fields | {"title": _title(file), "public": 0})
        id = str(doc.id)
        parent = self._place(book, doc, file.parent, change.order, look=bool(earlier))
        if not earlier:  # a write's reply has other times than every later one
            self._bodies.keep(id, data := self._read(book, id))
            doc = read(data, Doc)
            check_whole(data, fields["body"])
        self._changes.expect(book, id)
        return Pushed(change.id, id, bool(earlier), [self._entry(book, doc, parent)])

    def _source(self, book: str, original: Original) -> Data:
        return original.fields(self._books.book(book).namespace)

    def _make_group(self, book: str, change: Create, file: File) -> Pushed:
        def groups(contents: Contents) -> list[Node]:
            return [node for node in named(contents) if node.type == "TITLE"]

        def named(contents: Contents) -> list[Node]:
            alike = contents.nodes.values()
            return [n for n in alike if (n.title, contents.parent(n)) == (file.title, file.parent)]

        contents = self._contents(book)
        found = groups(contents) if change.again else []
        # Beside a document of its name, the folder is that document's own.
        namesakes = [node for node in named(contents) if node.doc]
        if not change.again:  # one with children has a folder already
            namesakes = [node for node in namesakes if node.uuid not in contents.parents]
        if not (made := found or namesakes[:1]):
            if change.under_way:
                raise unanswered()
            contents = self._insert(
                book, file.parent, {"type": "TITLE", "title": file.title}, file.title, change.order
            )
            if not (made := groups(contents)):
                raise Transient(msg("Yuque did not add the group to the table of contents."))
        self._changes.expect(book, made[-1].uuid)
        return Pushed(change.id, made[-1].uuid, bool(found), [contents.folder(made[-1])])

    def _relocate(self, book: str, entry: Entry, old: File, new: File, order: Order) -> Pushed:
        """A document's file and its folder are one node, so each takes the other along."""
        with self._toc_lock:
            contents = self._contents(book)
            node = (contents.nodes if old.is_folder else contents.of_doc).get(entry.id)
            if old.is_folder and not node:
                raise _Gone
            id = node.doc if node else entry.id
            doc = read(self._read(book, id), Doc) if id else None
            if new.title != old.title:
                if doc:
                    doc = self._rename(book, doc, _title(new))
                elif node:
                    edit = {"node_uuid": node.uuid, "title": new.title}
                    contents = self._change_toc(book, "editNode", "sibling", edit)
            if new.parent != old.parent:
                if node and _lies_in(contents, new.parent, node):
                    raise ItemRejected(
                        msg("A document cannot be moved below itself."), remedy=msg("Put it back.")
                    )
                what: Data = {"node_uuid": node.uuid} if node else _reference(id)
                contents = self._insert(book, new.parent, what, _title(new), order)
        known = "" if old.is_folder else entry.version
        note = note_of(doc, self._books.people, known) if doc else None
        entries = [contents.document(id, note)] if note and not old.is_folder else []
        if node and (old.is_folder or node.uuid in contents.parents):
            entries.append(contents.folder(contents.nodes.get(node.uuid, node), note))
        self._books.poke(book)
        return Pushed(entry.id, entries=entries)

    def _rename(self, book: str, doc: Doc, title: str) -> Doc:
        if doc.title == title:
            return doc
        _hold_for_draft(doc)
        fields = {"title": title} | visibility(doc)
        if doc.format in ("lake", "html"):  # left out, it means Markdown
            fields["format"] = doc.format
        self._api.call("PUT", f"/repos/{book}/docs/{doc.id}", fields)
        return read(self._read(book, str(doc.id)), Doc)

    def _discard(self, book: str, entry: Entry) -> Receipt:
        is_group = facts_of(entry).kind == "node"
        contents = self._contents(book)
        node = (contents.nodes if is_group else contents.of_doc).get(entry.id)
        if node and node.uuid in contents.parents:  # Yuque might take them along
            below = {n.uuid for n in contents.nodes.values() if _lies_in(contents, n.uuid, node)}
            stuck, self._below[entry.id] = self._below.get(entry.id) == below, below
            held = msg("It is not deleted on Yuque while there are documents below it.")
            raise ItemRejected(held, soon=True) if stuck else _Held(held)
        if is_group:
            if node and node.type == "TITLE":
                self._change_toc(book, "removeNode", "sibling", {"node_uuid": node.uuid})
            return Pushed(entry.id)
        doc = read(self._read(book, entry.id), Doc)
        if version_of(doc, entry.version) != entry.version:
            self._books.poke(book)
            return Stale(entry.id)
        _hold_for_draft(doc)
        self._api.call("DELETE", f"/repos/{book}/docs/{entry.id}")
        return Pushed(entry.id)

    def _read(self, book: str, id: str) -> Data:
        try:
            return read(self._api.get(f"/repos/{book}/docs/{id}").data, Data)
        except NotFound:
            raise _Gone from None

    def _post(self, book: str, fields: Data) -> Doc:
        return read(write(self._api, "POST", f"/repos/{book}/docs", fields), Doc)

    def _place(
        self, book: str, doc: Doc, parent: str | None, order: Order, *, look: bool
    ) -> str | None:
        """Returns its parent. Yuque puts no new document into the table of contents."""
        id = str(doc.id)
        if not (look and id in (contents := self._contents(book)).of_doc):
            contents = self._insert(book, parent, _reference(id), doc.title or "", order)
        if id not in contents.of_doc:
            raise Transient(msg("Yuque did not add the document to the table of contents."))
        return contents.parent(contents.of_doc[id])

    def _insert(
        self, book: str, parent: str | None, what: Data, title: str, order: Order
    ) -> Contents:
        """Behind the nearest that `order` has before it. Last, if that does not name it."""
        target = {"target_uuid": parent} if parent else {}
        if title not in order or len(order) == 1:
            return self._change_toc(book, "appendNode", "child", what | target)
        with self._toc_lock:
            contents = self._contents(book)
            beside = {
                n.title: n.uuid for n in contents.nodes.values() if contents.parent(n) == parent
            }
            if uuid := next(filter(None, map(beside.get, order[: order.index(title)][::-1])), None):
                return self._change_toc(book, "appendNode", "sibling", what | {"target_uuid": uuid})
            return self._change_toc(book, "prependNode", "child", what | target)

    def _change_toc(self, book: str, action: str, mode: str, fields: Data) -> Contents:
        fields = fields | {"action": action, "action_mode": mode}
        with self._toc_lock:
            nodes = read(self._api.call("PUT", f"/repos/{book}/toc", fields).data, list[Node])
        return Contents(self._books.origin(book), nodes)

    def _contents(self, book: str) -> Contents:
        return Contents(self._books.origin(book), table_of_contents(self._api, book))

    def _entry(self, book: str, doc: Doc, parent: str | None, old: Entry | None = None) -> Entry:
        note = note_of(doc, self._books.people, old.version if old else "")
        above = old.file.article.above if old and old.file and old.file.article else ()
        return document(self._books.origin(book), str(doc.id), note, parent, above)


def _hold_for_draft(doc: Doc) -> None:
    if doc.has_draft:
        raise ItemRejected(
            msg(
                "Someone has an unpublished draft of this document on Yuque, so your change waits."
            ),
            remedy=msg("It is sent once the draft is published."),
            soon=True,
        )


def _title(file: File) -> str:
    named = not file.is_folder and file.title.lower().endswith(EXTENSION)
    return file.title[: -len(EXTENSION)] if named else file.title


def _reference(id: str) -> Data:
    return {"type": "DOC", "doc_ids": [int(id)]}


def _lies_in(contents: Contents, uuid: str | None, node: Node) -> bool:
    for _ in contents.nodes:
        if uuid in (None, node.uuid):
            break
        uuid = contents.parent(contents.nodes.get(uuid or ""))
    return uuid == node.uuid
