"""Google's contact groups, which its apps call labels and vCard calls categories."""

from msgspec import Struct

from desktopsync.connectors.google.api import GoogleApi, Unusable
from desktopsync.core.messages import msg

LARGEST_PAGE = 1000
_STARRED = "contactGroups/starred"


class Group(Struct, frozen=True, rename="camel"):
    resource_name: str
    name: str = ""
    formatted_name: str = ""
    """In the account's language, if it is the system's."""
    group_type: str = ""

    @property
    def takes_members(self) -> bool:
        return self.group_type != "SYSTEM_CONTACT_GROUP" or self.resource_name == _STARRED


class _Groups(Struct, frozen=True, rename="camel"):
    contact_groups: list[Group] = []
    next_page_token: str | None = None


def list_groups(api: GoogleApi) -> dict[str, Group]:
    groups: dict[str, Group] = {}
    page = None
    while True:
        reply = api.call("contactGroups.list", _Groups, pageSize=LARGEST_PAGE, pageToken=page)
        found = {group.resource_name: group for group in reply.contact_groups}
        # Every account has the system's groups, and a page with nothing new would loop.
        if found.keys() <= groups.keys() and (reply.next_page_token or not groups):
            raise Unusable(msg("Google Contacts sent an unusable list of labels."))
        groups |= found
        if not (page := reply.next_page_token):
            return groups
