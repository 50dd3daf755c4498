"""A person, and an error, as the People API sends them."""

from typing import Self

from msgspec import Struct

from desktopsync.demo.google.errors import invalid
from desktopsync.demo.google.people_book import MY_CONTACTS, AddressBook, Json, Person
from desktopsync.demo.server import Refusal, Reply

_MASK = (
    "addresses ageRanges biographies birthdays calendarUrls clientData coverPhotos emailAddresses "
    "events externalIds fileAses genders imClients interests locales locations memberships "
    "metadata miscKeywords names nicknames occupations organizations phoneNumbers photos relations "
    "sipAddresses skills urls userDefined"
)
FIELDS = frozenset(_MASK.split())
PLACEHOLDER = "initial"


class View(Struct, frozen=True):
    book: AddressBook
    root: str
    mask: set[str]
    merged: bool
    """With what people's own profiles say."""

    @classmethod
    def of(cls, book: AddressBook, root: str, mask: str, asked: Json) -> Self:
        if not (fields := set(mask.split(","))) <= FIELDS:
            raise invalid("personFields mask is required, and must name valid paths.")
        sources = asked.get("sources")
        return cls(book, root, fields, not sources or "READ_SOURCE_TYPE_PROFILE" in sources)

    def show(self, id: str, person: Person, syncing: bool = False) -> Json:
        head = {"resourceName": id, "etag": f"%{person.revision}"}
        if person.deleted:
            return head | ({"metadata": {"deleted": True}} if "metadata" in self.mask else {})
        photo: Json = {"url": f"{self.root}/contacts/{person.photo or PLACEHOLDER}=s100"}
        groups = [group for group in (*person.groups, MY_CONTACTS) if group in self.book.groups]
        fields = {
            "photos": [photo if person.photo else photo | {"default": True}],
            "memberships": [
                {"contactGroupMembership": {"contactGroupResourceName": group}} for group in groups
            ],
            **(person.profile if self.merged else {}),
            **person.fields,
        }
        source = {"type": "CONTACT", "id": id.partition("/")[2]}
        first = {"metadata": {"primary": True, "source": source}}
        others = {"metadata": {"source": source}}
        shown: Json = {
            field: [(others if index else first) | item for index, item in enumerate(items)]
            for field, items in fields.items()
            if field in self.mask
        }
        if "metadata" in self.mask:
            stamp = {"etag": f"#{person.revision}", "updateTime": person.updated}
            shown["metadata"] = {"sources": [source | stamp], "objectType": "PERSON"}
            if syncing and person.previous_names:
                shown["metadata"]["previousResourceNames"] = person.previous_names
        return head | shown


def refusal(code: int, status: str, message: str, reason: str = "") -> Refusal:
    """This API gives its reason as a detail, where the older ones have a list of errors."""
    error: Json = {"code": code, "message": message, "status": status}
    if reason:
        kind = "type.googleapis.com/google.rpc.ErrorInfo"
        error["details"] = [{"@type": kind, "reason": reason, "domain": "people.googleapis.com"}]
    return Refusal(Reply.json({"error": error}, code))
