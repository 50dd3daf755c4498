"""The parts of the Gmail API's replies that we read."""

from typing import Annotated

from msgspec import Meta, Struct

_Id = Annotated[str, Meta(pattern=r"\A[!-~]{1,200}\Z")]
_Number = Annotated[str, Meta(pattern=r"\A[0-9]{1,30}\Z")]


class _Json(Struct, frozen=True, rename="camel"):
    pass


class GmailProfile(_Json, frozen=True):
    email_address: _Id
    history_id: _Number
    messages_total: int = 0


class _Label(_Json, frozen=True):
    id: _Id
    name: str


class Labels(_Json, frozen=True):
    labels: Annotated[list[_Label], Meta(min_length=1)]
    """Every mailbox has Gmail's own."""


class _Stub(_Json, frozen=True):
    id: _Id
    label_ids: list[_Id] | None = None
    thread_id: _Id | None = None


class Made(_Json, frozen=True):
    id: _Id
    thread_id: _Id | None = None


class Draft(_Json, frozen=True):
    message: Made


class Listing(_Json, frozen=True):
    messages: list[_Stub] = []
    next_page_token: str | None = None
    result_size_estimate: int | None = None

    def __post_init__(self) -> None:
        if not self.messages and not self.next_page_token and self.result_size_estimate is None:
            raise ValueError("any JSON object would pass for an empty mailbox")


class GmailMessage(_Json, frozen=True):
    id: str
    history_id: _Number
    internal_date: Annotated[int, Meta(gt=-(10**15), lt=10**15)]
    label_ids: list[_Id] = []


class RawMessage(GmailMessage, frozen=True):
    raw: Annotated[str, Meta(pattern=r"\A={0,2}\Z")] | None = None
    """Only its padding: the rest has gone to the sink."""


class _Header(_Json, frozen=True):
    name: str
    value: str = ""


class PartBody(_Json, frozen=True):
    data: str = ""
    attachment_id: str = ""


class Part(_Json, frozen=True):
    mime_type: str = ""
    filename: str = ""
    headers: list[_Header] = []
    body: PartBody = PartBody()
    parts: list["Part"] = []


class Chat(GmailMessage, frozen=True, kw_only=True):
    payload: Part
    snippet: str = ""
    """The start of its text, escaped for HTML."""


class Summary(_Json, frozen=True):
    size_estimate: int = -1
    thread_id: _Id | None = None
    payload: Part = Part()


class _Change(_Json, frozen=True):
    message: _Stub
    label_ids: list[_Id] = []


class Record(_Json, frozen=True):
    id: _Number
    messages_added: list[_Change] = []
    messages_deleted: list[_Change] = []
    labels_added: list[_Change] = []
    labels_removed: list[_Change] = []


class History(_Json, frozen=True):
    history_id: _Number
    history: list[Record] = []
    next_page_token: str | None = None
