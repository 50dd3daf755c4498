"""Drive's calls that change files, the two of version 2 with an etag, and revisions."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial

from desktopsync.demo.google import drive_media as media
from desktopsync.demo.google.api import Call, json_body
from desktopsync.demo.google.drive_media import forbidden
from desktopsync.demo.google.drive_resource import Json, find, method_of, resource, shaped, time_of
from desktopsync.demo.google.drive_store import FOLDER, GOOGLE, DriveStore, Item
from desktopsync.demo.google.drive_uploads import Finish, Uploads
from desktopsync.demo.google.errors import api_error, invalid, not_found
from desktopsync.demo.server import Refusal, Reply, Request

_PATH = re.compile(r"(?:/upload)?/drive/(v[23])/files(?:/([^/]+)(/revisions(?:/([^/]+))?)?)?")
_WRITING = frozenset({"https://www.googleapis.com/auth/drive"})


class DriveWrites:
    """Its attributes may be changed at any time."""

    def __init__(self, stores: Mapping[str, DriveStore]) -> None:
        self.uploads = Uploads()
        self.checks_etag_at_end = False
        """Of a session too, and not only at its start."""
        self._stores = stores

    def route(self, request: Request) -> Call | None:
        if not (match := _PATH.fullmatch(request.path)):
            return None
        version, id, revisions, number = match.groups(default="")
        answer: Callable[[DriveStore, Request], Reply]
        match request.method, version, bool(id), bool(revisions), bool(number):
            case "PUT" | "POST", *_ if request.get("upload_id"):
                name, answer = "upload", lambda _, request: self.uploads.go_on(request)
            case "POST", "v3", False, False, False:
                name, answer = "files.create", partial(self._upload, _create)
            case "PATCH", "v3", True, False, False:
                name, answer = "files.update", partial(self._upload, partial(_update, id))
            case "PUT", "v2", True, False, False:
                name, answer = "files.update", partial(self._upload, partial(self._overwrite, id))
            case "GET", "v2", True, False, False:
                name, answer = "files.get", partial(_blob, id)
            case "GET", "v3", True, True, False:
                name, answer = "revisions.list", partial(_revisions, id)
            case "GET", "v3", True, True, True if request.get("alt") == "media":
                name, answer = "revisions.get_media", partial(_old_content, id, number)
            case "PATCH", "v3", True, True, True:
                name, answer = "revisions.update", partial(_pin, id, number)
            case _:
                return None
        scopes = frozenset(method_of(name)["scopes"]) if request.method == "GET" else _WRITING
        return Call(name, scopes, partial(self._locked, answer), id)

    def _locked(
        self, answer: Callable[[DriveStore, Request], Reply], user: str, request: Request
    ) -> Reply:
        with (store := self._stores[user]).lock:
            return answer(store, request)

    def _upload(
        self,
        prepare: Callable[[DriveStore, Request, bytes], Finish],
        store: DriveStore,
        request: Request,
    ) -> Reply:
        return self.uploads.begin(request, partial(prepare, store, request))

    def _overwrite(self, id: str, store: DriveStore, request: Request, metadata: bytes) -> Finish:
        given = json_body(metadata, "drive", "v2", "File")

        def check() -> None:
            etag = _etag(_editable(store, id, request))
            if request.headers.get("if-match", etag) != etag:
                raise Refusal(api_error(412, "conditionNotMet", "Precondition Failed"))

        def finish(content: bytes | None) -> Reply:
            if self.checks_etag_at_end:
                check()
            _write(store, _editable(store, id, request), content)
            if request.get("setModifiedDate") == "true":
                store.update(id, **_traits({"modifiedTime": given.get("modifiedDate")}))
            return _blob(id, store, request)

        check()
        return finish


def _create(store: DriveStore, request: Request, metadata: bytes) -> Finish:
    given = json_body(metadata, "drive", "v3", "File")
    (parent,) = given.get("parents") or ["root"]
    _folder(store, parent, request)

    def finish(content: bytes | None) -> Reply:
        _check_room(store, content)
        traits = {"name": "Untitled", **_traits(given)}
        if kind := given.get("mimeType"):
            traits["mime_type"] = kind
        id = store.add_file(
            content=content or b"", parent=_folder(store, parent, request), **traits
        )
        return shaped("files.create", request, resource(store, store.items[id], request))

    return finish


def _update(id: str, store: DriveStore, request: Request, metadata: bytes) -> Finish:
    given = json_body(metadata, "drive", "v3", "File")
    if given.keys() & {"id", "parents"}:
        raise forbidden("fieldNotWritable", "The resource body includes fields not writable.")

    def finish(content: bytes | None) -> Reply:
        item = _editable(store, id, request)
        if "trashed" in given and not (item.owned or store.drive_of(id)):
            raise _no_right()
        if to := request.get("addParents"):
            if request.get("removeParents") != (item.parent or ""):
                raise forbidden(
                    "cannotAddParent", "Increasing the number of parents is not allowed"
                )
            to = _folder(store, to, request)
            if to in (id, *(below.id for below in store.descendants(id))):
                raise invalid("Bad Request")
            store.move(id, to)
        _write(store, item, content)
        if name := given.get("name"):
            store.rename(id, name)
        store.update(id, **_traits(given))
        return shaped("files.update", request, resource(store, item, request))

    return finish


def _traits(given: Json) -> Json:
    names = {"name": "name", "trashed": "trashed", "appProperties": "app_properties"}
    traits = {trait: given[name] for name, trait in names.items() if name in given}
    if when := given.get("modifiedTime"):
        traits["modified_at"] = datetime.fromisoformat(when).timestamp()
    return traits


def _write(store: DriveStore, item: Item, content: bytes | None) -> None:
    if content is not None:
        _check_room(store, content)
        store.write(item.id, content)


def _check_room(store: DriveStore, content: bytes | None) -> None:
    if content and store.room_bytes is not None and store.used + len(content) > store.room_bytes:
        raise forbidden("storageQuotaExceeded", "The user's Drive storage quota has been exceeded.")


def _no_right() -> Refusal:
    message = "The user does not have sufficient permissions for this file."
    return forbidden("insufficientFilePermissions", message)


def _editable(store: DriveStore, id: str, request: Request) -> Item:
    if not (item := find(store, id, request)).can_edit or store.is_root(item.id):
        raise _no_right()
    return item


def _folder(store: DriveStore, id: str, request: Request) -> str:
    folder = find(store, id, request)
    if folder.mime_type != FOLDER:
        raise forbidden("parentNotAFolder", "The specified parent is not a folder.")
    if not folder.can_edit:
        message = "Insufficient permissions for the specified parent."
        raise forbidden("insufficientParentPermissions", message)
    return folder.id


def _etag(item: Item) -> str:
    return f'"{item.id}/{item.version}"'


def _blob(id: str, store: DriveStore, request: Request) -> Reply:
    item = find(store, id, request)
    now = resource(store, item, request)
    blob = {
        "id": id,
        "etag": _etag(item),
        "headRevisionId": None if GOOGLE in item.mime_type else f"r{len(item.history)}",
        "md5Checksum": now["md5Checksum"],
        "modifiedDate": now["modifiedTime"],
    }
    return shaped("files.get", request, blob, "v2")


def _history(store: DriveStore, id: str, request: Request) -> dict[str, Item]:
    item = find(store, id, request, any_drive=True)
    return {f"r{number}": each for number, each in enumerate([*item.history, item])}


def _revisions(id: str, store: DriveStore, request: Request) -> Reply:
    revisions = [
        {
            "id": number,
            "md5Checksum": item.content.md5,
            "size": str(item.content.size),
            "modifiedTime": time_of(item.modified_at),
            "keepForever": item.pinned,
        }
        for number, item in _history(store, id, request).items()
    ]
    return shaped("revisions.list", request, {"revisions": revisions})


def _revision(store: DriveStore, id: str, number: str, request: Request) -> Item:
    if not (item := _history(store, id, request).get(number)):
        raise not_found()
    return item


def _pin(id: str, number: str, store: DriveStore, request: Request) -> Reply:
    item = _revision(store, id, number, request)
    item.pinned = json_body(request.body, "drive", "v3", "Revision").get("keepForever", item.pinned)
    return shaped("revisions.update", request, {"id": number, "keepForever": item.pinned})


def _old_content(id: str, number: str, store: DriveStore, request: Request) -> Reply:
    if not (item := _revision(store, id, number, request)).pinned:
        raise forbidden("cannotDownloadRevision", "This revision cannot be downloaded.")
    return media.download(store, item, request, ranges=True)
