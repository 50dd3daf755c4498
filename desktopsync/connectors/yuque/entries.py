"""Documents and the table of contents as entries."""

from typing import Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from desktopsync.connectors.yuque.replies import PUBLIC, Doc, Node, User, seconds
from desktopsync.core.model import Article, Entry, File

EXTENSION = ".md"
ASSETS, RAW = "assets", ".yuque"
UNTITLED = "Untitled"
_END_OF_TIME = 2**33


class Facts(Struct, frozen=True, omit_defaults=True):
    kind: Literal["page", "fixed", "node", "made", "asset", "own"] = "own"
    """A page can be edited and a fixed document cannot. We make CSV and raw files ourselves."""
    url: str = ""
    needs_login: bool = False

    @property
    def stored(self) -> bytes:
        return msgspec.json.encode(self)


def facts_of(entry: Entry) -> Facts:
    return msgspec.json.decode((entry.file and entry.file.facts) or b"{}", type=Facts)


class Note(Struct, frozen=True, array_like=True, gc=False):
    """What is remembered of a document between listings."""

    version: str
    title: str
    slug: str
    is_page: bool
    created_at: int
    edited_at: int
    editor: str
    login: str
    tags: tuple[str, ...]
    public: bool | None = None
    """It is published, and for everyone. None in a note that was taken without asking."""


def version_of(doc: Doc, known: str = "") -> str:
    """`known` itself, unless what readers see has changed since."""
    number = str(doc.latest_version_id or "")
    published, changed = str(seconds(doc.published_at)), str(seconds(doc.content_updated_at))
    if known:
        old_number, old_published, old_changed = known.split("/")
        # Not every reply has the number, and a draft moves the content's time.
        same = number == old_number if number and old_number else published == old_published
        if same and (changed == old_changed or (doc.has_draft and is_page(doc))):
            return known
    return f"{number}/{published}/{changed}"


def is_page(doc: Doc) -> bool:
    return doc.type in (None, "Doc")


def edited_at(doc: Doc) -> int:
    published_at = doc.published_at if doc.has_draft else None
    return seconds(published_at or doc.content_updated_at or doc.created_at)


def note_of(doc: Doc, people: dict[int, User], known: str = "") -> Note:
    """Only lists name the editor. `people` remembers them for the replies that give just an id."""
    if doc.last_editor:
        people[doc.last_editor.id] = doc.last_editor
    editor = doc.last_editor or people.get(doc.last_editor_id or 0, User())
    tags = doc.tags if isinstance(doc.tags, list) else [doc.tags]
    titles = (tag.get("title") if isinstance(tag, dict) else tag for tag in tags)
    return Note(
        version_of(doc, known),
        doc.title or UNTITLED,
        doc.slug,
        is_page(doc),
        seconds(doc.created_at),
        edited_at(doc),
        editor.name or editor.login or "Yuque",
        editor.login or "yuque",
        tuple(str(title) for title in titles if title),
        doc.public == PUBLIC and doc.published_at is not None,
    )


class BookOrigin(Struct, frozen=True):
    """What a document takes from its book."""

    address: str
    public: bool


def document(
    origin: BookOrigin,
    id: str,
    note: Note,
    parent: str | None,
    above: tuple[str, ...],
    *,
    backlog: bool = False,
) -> Entry:
    address, public = origin.address, origin.public and bool(note.public)
    email = f"{note.login}@{urlsplit(address).hostname}"
    file = File(
        note.title + EXTENSION,
        parent,
        created_at=note.created_at,
        facts=_PAGE if note.is_page else _FIXED,
        url=f"{address}/{note.slug}",
        article=Article(note.editor, email, note.edited_at, note.tags, public, above),
    )
    rank = max(1, _END_OF_TIME - note.edited_at) if backlog else 0
    return Entry(id, version=note.version, rank=rank, file=file)


class Contents:
    """A book's table of contents. A folder's id is its node's."""

    def __init__(self, origin: BookOrigin, nodes: list[Node]) -> None:
        self._origin = origin
        self.nodes = {node.uuid: node for node in nodes}
        self.of_doc = {node.doc: node for node in reversed(nodes) if node.doc}
        self.parents = {node.parent_uuid for node in nodes}

    def parent(self, node: Node | None) -> str | None:
        return node.parent_uuid if node and node.parent_uuid in self.nodes else None

    def document(self, id: str, note: Note, *, backlog: bool = False) -> Entry:
        parent = self.parent(self.of_doc.get(id))
        return document(self._origin, id, note, parent, self._above(parent), backlog=backlog)

    def _above(self, parent: str | None) -> tuple[str, ...]:
        levels: dict[str, str] = {}
        while parent and parent not in levels:
            levels[parent] = self.nodes[parent].doc
            parent = self.parent(self.nodes[parent])
        return tuple(reversed(levels.values()))

    def folders(self, notes: dict[str, Note], opened: list[str]) -> list[Entry]:
        return [
            self.folder(node, notes.get(node.doc))
            for node in self.nodes.values()
            if node.type == "TITLE" or node.uuid in self.parents or node.uuid in opened
        ]

    def folder(self, node: Node, note: Note | None = None) -> Entry:
        title = note.title if note else node.title or UNTITLED
        created_at = note.created_at if note else 1  # our own folders keep their names
        file = File(title, self.parent(node), is_folder=True, created_at=created_at, facts=_NODE)
        return Entry(node.uuid, file=file)


_PAGE, _FIXED, _NODE = Facts("page").stored, Facts("fixed").stored, Facts("node").stored
OWN_FOLDERS = [Entry(name, file=File(name, is_folder=True)) for name in (ASSETS, RAW)]
