"""An event is only a reason to look at one book. Nothing else in it is read or kept."""

from typing import Annotated

import msgspec

_Id = Annotated[int, msgspec.Meta(gt=0, lt=2**63 - 1)]
_CHANGES = ("publish", "update", "delete")


class _Book(msgspec.Struct):
    id: _Id


class _Data(msgspec.Struct):
    action_type: str = ""
    webhook_subject_type: str = ""
    book_id: _Id | None = None
    book: _Book | None = None
    status: int | str | None = None


class _Event(msgspec.Struct):
    data: _Data


def changed_book(body: bytes) -> str | None:
    """None for a draft, a comment or a review. Raises ValueError unless it is an event."""
    try:
        data = msgspec.json.decode(body, type=_Event).data
    except (msgspec.DecodeError, RecursionError):
        raise ValueError from None
    action = data.action_type or data.webhook_subject_type
    is_draft = data.status in (0, "0") and action != "delete"
    book = data.book_id or (data.book and data.book.id)
    return str(book) if book and action in _CHANGES and not is_draft else None
