"""The parts of Drive's replies that we ask for.

The lists have no default: a reply without one must not pass for an empty Drive.
"""

from msgspec import Struct

ITEM_FIELDS = (
    "id,name,mimeType,parents,driveId,trashed,ownedByMe,sharedWithMeTime,createdTime,modifiedTime,"
    "size,md5Checksum,resourceKey,"
    "capabilities(canDownload,canModifyContent,canRename,canTrash),"
    "shortcutDetails(targetId,targetResourceKey)"
)

BLOB_FIELDS = "etag,headRevisionId,md5Checksum,modifiedDate"

Time = str | None
"""Left as text: files carry dates such as the year 0, and one must not spoil a whole page."""


class _Reply(Struct, frozen=True, rename="camel"):
    pass


class Capabilities(_Reply, frozen=True):
    can_download: bool = True
    can_modify_content: bool = True
    can_rename: bool = True
    can_trash: bool = True


class Shortcut(_Reply, frozen=True):
    target_id: str = ""
    target_resource_key: str = ""


class Item(_Reply, frozen=True):
    id: str
    mime_type: str
    name: str = ""
    parents: tuple[str, ...] = ()
    drive_id: str = ""
    trashed: bool = False
    explicitly_trashed: bool = False
    owned_by_me: bool = False
    shared_with_me_time: str = ""
    created_time: Time = None
    modified_time: Time = None
    size: int = 0
    md5_checksum: str = ""
    resource_key: str = ""
    capabilities: Capabilities = Capabilities()
    shortcut_details: Shortcut = Shortcut()


class Listing(_Reply, frozen=True):
    files: list[Item]
    next_page_token: str = ""
    incomplete_search: bool = False


class Change(_Reply, frozen=True):
    file_id: str = ""
    """Empty if the change is to a shared drive itself."""
    removed: bool = False
    file: Item | None = None


class ChangeList(_Reply, frozen=True):
    changes: list[Change]
    next_page_token: str = ""
    new_start_page_token: str = ""


class Start(_Reply, frozen=True):
    start_page_token: str


class Named(_Reply, frozen=True):
    id: str
    name: str = ""


class DriveList(_Reply, frozen=True):
    drives: list[Named]
    next_page_token: str = ""


class Blob(_Reply, frozen=True):
    """A file as version 2 of the API describes it."""

    etag: str
    head_revision_id: str = ""
    md5_checksum: str = ""
    modified_date: Time = None


class Revision(_Reply, frozen=True):
    id: str
    md5_checksum: str = ""
    size: int = 0
    modified_time: Time = None


class RevisionList(_Reply, frozen=True):
    revisions: list[Revision]
    next_page_token: str = ""


class Links(_Reply, frozen=True):
    export_links: dict[str, str] = {}
