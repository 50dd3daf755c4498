"""The parts of Yuque's replies that we use. Real ones have more nulls than it documents."""

from datetime import datetime
from typing import Any

from msgspec import Struct

PUBLIC = 1
"""Of a book's or document's `public`. 0 is private, and 2 is for the members of a space."""


class User(Struct, frozen=True):
    id: int = 0
    login: str = ""
    name: str | None = None
    type: str | None = None


class Book(Struct, frozen=True):
    id: int
    name: str
    namespace: str
    type: str | None = None
    public: int | None = None
    items_count: int | None = None
    updated_at: datetime | None = None
    content_updated_at: datetime | None = None
    toc_yml: str | None = None
    """Only where it is asked for by itself."""


class Doc(Struct, frozen=True):
    id: int
    slug: str
    title: str | None = None
    type: str | None = None
    format: str | None = None
    book_id: int | None = None
    public: int | None = None
    status: int | None = None
    latest_version_id: int | None = None
    created_at: datetime | None = None
    content_updated_at: datetime | None = None
    published_at: datetime | None = None
    deleted_at: datetime | None = None
    last_editor_id: int | None = None
    last_editor: User | None = None
    tags: list[Any] | dict[str, Any] | None = None

    @property
    def has_draft(self) -> bool:
        return self.status == 0


class Node(Struct, frozen=True, omit_defaults=True):
    """A line of the table of contents."""

    uuid: str
    type: str
    title: str | None = None
    url: str | None = None
    doc_id: int | str | None = None
    parent_uuid: str | None = None

    @property
    def doc(self) -> str:
        return str(self.doc_id or "") if self.type == "DOC" else ""


class Version(Struct, frozen=True):
    id: int
    created_at: datetime | None = None


def seconds(when: datetime | None) -> int:
    """Whole ones, as Yuque stores them."""
    return int(when.timestamp()) if when else 0
