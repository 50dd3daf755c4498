"""How a request names a file of Drive's, and how a reply describes it."""

from datetime import UTC, datetime
from typing import Any

from desktopsync.demo.google import drive_media as media
from desktopsync.demo.google.api import discovery
from desktopsync.demo.google.drive_store import FOLDER, GOOGLE, ROOT, SHORTCUT, DriveStore, Item
from desktopsync.demo.google.drive_syntax import check_mask, masked, parse_mask
from desktopsync.demo.google.errors import not_found
from desktopsync.demo.server import Reply, Request

Json = dict[str, Any]

_BRIEF = "kind,id,name,mimeType,resourceKey"
_DEFAULT_FIELDS = {
    **dict.fromkeys(("files.get", "files.create", "files.update"), _BRIEF),
    "files.list": f"kind,nextPageToken,incompleteSearch,files({_BRIEF})",
    "changes.list": "kind,nextPageToken,newStartPageToken,"
    f"changes(kind,changeType,time,removed,fileId,driveId,drive,file({_BRIEF}))",
}


def method_of(name: str, version: str = "v3") -> Any:
    group, method = name.removesuffix("_media").split(".")
    return discovery("drive", version)["resources"][group]["methods"][method]


def shaped(name: str, request: Request, whole: Json, version: str = "v3") -> Reply:
    """The reply to a call, with the fields that were asked for."""
    mask = parse_mask(request.get("fields", _DEFAULT_FIELDS.get(name, "")))
    check_mask(mask, method_of(name, version)["response"], discovery("drive", version)["schemas"])
    return Reply.json(masked(whole, mask))


def find(store: DriveStore, id: str, request: Request, *, any_drive: bool = False) -> Item:
    item = store.items.get(ROOT if id == "root" else id)
    keys = request.headers.get("x-goog-drive-resource-keys", "").split(",")
    if not item or (item.resource_key and f"{id}/{item.resource_key}" not in keys):
        raise not_found()
    if store.drive_of(id) and not any_drive and request.get("supportsAllDrives") != "true":
        raise not_found()
    return item


def time_of(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def resource(store: DriveStore, item: Item, request: Request) -> Json:
    drive, summed = store.drive_of(item.id), item.has_checksum
    return {
        "kind": "drive#file",
        "id": item.id,
        "name": item.name,
        "mimeType": item.mime_type,
        "parents": [item.parent] if item.parent else None,
        "driveId": drive or None,
        "trashed": store.is_trashed(item.id),
        "explicitlyTrashed": item.trashed,
        "ownedByMe": None if drive else item.owned,
        "sharedWithMeTime": time_of(item.created_at) if item.shared_with_me else None,
        "createdTime": item.listed_time or time_of(item.created_at),
        "modifiedTime": item.listed_time or time_of(item.modified_at),
        "version": str(item.version),
        "size": None if item.mime_type in (FOLDER, SHORTCUT) else str(item.content.size),
        "md5Checksum": (item.listed_md5 or item.content.md5)
        if summed and GOOGLE not in item.mime_type
        else None,
        "resourceKey": item.resource_key or None,
        "capabilities": {
            "canDownload": item.can_download,
            "canModifyContent": item.can_edit,
            "canRename": item.can_edit,
            "canTrash": item.can_edit and bool(drive or item.owned),
        },
        "appProperties": item.app_properties or None,
        "shortcutDetails": {"targetId": item.target} if item.target else None,
        "exportLinks": media.export_links(item, request.headers.get("host", "")),
    }
