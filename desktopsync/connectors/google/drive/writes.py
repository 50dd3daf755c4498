"""Makes one change in Drive."""

import hashlib
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote, urlencode

from msgspec.structs import replace

from desktopsync.connectors.google.api import Denied, GoogleApi, Unusable
from desktopsync.connectors.google.drive.changes import Changes, drive_of
from desktopsync.connectors.google.drive.forms import (
    FOLDER,
    POINTER,
    facts_of,
    key_header,
    name_of,
    seconds,
    stamp,
)
from desktopsync.connectors.google.drive.replies import (
    BLOB_FIELDS,
    ITEM_FIELDS,
    Blob,
    Item,
    Listing,
)
from desktopsync.connectors.google.drive.revisions import RevisionBody, slipped_in
from desktopsync.connectors.google.drive.rules import ASK_FOR_ACCESS
from desktopsync.connectors.google.drive.upload import LARGEST_IN_ONE_CALL, ResumableUpload, Target
from desktopsync.core.change import (
    Body,
    Change,
    Create,
    Discard,
    Pushed,
    Receipt,
    Relocate,
    Stale,
    Unconfirmed,
    Update,
    lost,
    unanswered,
)
from desktopsync.core.errors import ItemRejected, Throttled, Transient, Unreachable
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Entry, Failed, Gone
from desktopsync.net.quota import Meter

_FILE_TIME_S = 2  # some disks keep times no more exactly
_MARK = "desktopsync"
_MOST_PAGES = 1000
_EXPLAINED = {
    "storageQuotaExceeded": (
        msg("The account's storage at Google is full."),
        msg("Free some space, as by emptying Drive's trash, or buy more."),
    ),
    "teamDriveFileLimitExceeded": (
        msg("The shared drive holds as many items as Google allows."),
        msg("Empty its trash, or use another shared drive."),
    ),
    "insufficientFilePermissions": (
        msg("This account may not change it in Drive."),
        ASK_FOR_ACCESS,
    ),
    "insufficientParentPermissions": (
        msg("This account may not add to that folder in Drive."),
        ASK_FOR_ACCESS,
    ),
    "notFound": (msg("Its folder is no longer in Drive."), msg("Move it to another folder.")),
}


class _Finished(Exception):
    """Ends a change early, with this receipt."""

    def __init__(self, receipt: Receipt) -> None:
        self.receipt = receipt


def _is_cut(found: Item, body: Body) -> bool:
    """It is shorter, and still bears the time that the upload gave it."""
    return found.size < body.size and abs(seconds(found.modified_time) - body.modified_at) < 0.002


def _holds(item: Item, body: Body) -> bool:
    if item.size != body.size:
        return False
    md5 = hashlib.md5(usedforsecurity=False)
    for offset in range(0, body.size, LARGEST_IN_ONE_CALL):
        md5.update(body.read(offset, LARGEST_IN_ONE_CALL))
    return md5.hexdigest() == item.md5_checksum


def _damaged() -> ItemRejected:
    return ItemRejected(
        msg("Drive stored other content than was sent."),
        remedy=msg("The file stays in place, and is tried again later."),
    )


class Writes:
    def __init__(self, api: GoogleApi, meter: Meter, changes: Changes) -> None:
        self._api, self._meter, self._entry = api, meter, changes.entry

    def push(self, collection: Collection, change: Change) -> Receipt:
        try:
            if isinstance(change, Create):
                return self._create(collection, change)
            if isinstance(change, Update):
                return self._update(collection, change)
            if isinstance(change, Relocate):
                return self._relocate(collection, change)
            assert isinstance(change, Discard)
            return self._discard(collection, change.entry)
        except _Finished as finished:
            return finished.receipt
        except (ItemRejected, Unconfirmed) as error:
            return Failed(change.id, error)
        except Denied as error:
            message, remedy = _EXPLAINED.get(error.reason, (error.message, ""))
            return Failed(change.id, ItemRejected(message, remedy=remedy))

    def _create(self, collection: Collection, change: Create) -> Pushed:
        assert change.file
        found = self._made_by(collection, change.id) if change.again else None
        if found and change.body and _is_cut(found, change.body):
            self._trash(found)
            found = None
        if not found and change.was and (back := self._out_of_trash(collection, change)):
            return back
        # A session that is resumed makes one file, however often its end is sent.
        if change.under_way and not (found or (change.body and change.body.note)):
            raise unanswered()
        metadata = {
            "name": change.file.title,
            "parents": [change.file.parent or collection.id],
            "appProperties": {_MARK: change.id},
        }
        item = found or self._make(metadata, change.body)
        return Pushed(change.id, item.id, bool(found), [self._entry(collection, item)])

    def _out_of_trash(self, collection: Collection, change: Create) -> Pushed | None:
        """It keeps its address, sharing and revisions, and a Google document stays one."""
        assert change.file
        assert change.body
        body, title, parent = change.body, change.file.title, change.file.parent or collection.id
        try:
            item = self._call("files.get", Entry(change.was))
            entry = self._entry(collection, item)
            facts = facts_of(entry)
            if facts.export or facts.pointer or _holds(item, body):
                edited = bool(facts.export) and facts.modified_at > body.modified_at + _FILE_TIME_S
                if not item.trashed:  # as after a reply that was lost
                    return Pushed(change.id, item.id, True, edited=edited)
                move = {}
                if parent not in item.parents:
                    move = {"addParents": parent, "removeParents": ",".join(item.parents) or None}
                metadata = {"trashed": False, "name": name_of(title, facts)}
                self._call("files.update", entry, body=metadata, **move)
                if not (item := self._call("files.get", entry)).trashed:
                    entries = [self._entry(collection, item)]
                    return Pushed(change.id, item.id, False, entries, edited=edited)
        except Denied:
            pass  # it is gone for good, or is someone else's
        if title.endswith(".url") and body.read(0, len(POINTER)) == POINTER.encode():
            raise ItemRejected(
                msg("It is not in Drive's trash, and Drive lets no program copy such an item.")
            )
        return None

    def _made_by(self, collection: Collection, mark: str) -> Item | None:
        search = f"appProperties has {{ key='{_MARK}' and value='{mark}' }} and trashed=false"
        # A copy that someone has made of it may bear the mark too.
        items = self._search(collection, search, ITEM_FIELDS)
        return min(items, key=lambda item: seconds(item.created_time), default=None)

    def _make(self, metadata: dict[str, Any], body: Body | None) -> Item:
        if body is None:
            return self._read_back(self._call("files.create", body=metadata | {"mimeType": FOLDER}))
        metadata = metadata | {"modifiedTime": stamp(body.modified_at)}
        target = Target("files.create", "POST", "drive/v3/files", {"fields": ITEM_FIELDS}, metadata)
        upload = ResumableUpload(self._api, self._meter, target, body)
        made = self._api.decode(target.call, Item, upload.run())
        md5, item = upload.md5(), self._read_back(made)
        if item.modified_time != made.modified_time:  # someone has edited it already
            item = made
        if item.size != body.size or item.md5_checksum not in (md5, ""):
            self._trash(item)
            raise _damaged()
        return item

    def _read_back(self, made: Item) -> Item:
        try:
            return self._call("files.get", Entry(made.id))
        except Denied as error:
            raise lost() from error
        except (Throttled, Unreachable) as error:  # they would say that the upload never left
            raise Transient(error.message) from error

    def _trash(self, damaged: Item) -> None:
        """Or the next download would take it for an edit, and put it in the whole file's place."""
        self._call("files.update", Entry(damaged.id), body={"trashed": True})

    def _update(self, collection: Collection, change: Update) -> Pushed:
        """A version that arrives damaged is covered at once by another try."""
        for _ in range(2):
            stored, is_whole = self._replace(collection, change)
            if is_whole:
                return Pushed(change.id, entries=[stored])
            change = Update(stored, change.body)
        raise _damaged()

    def _replace(self, collection: Collection, change: Update) -> tuple[Entry, bool]:
        """Through version 2 of the API, because version 3 has no conditional write."""
        entry, body = change.entry, change.body
        path, headers = f"drive/v2/files/{quote(entry.id, safe='')}", key_header(entry)
        params = {"fields": BLOB_FIELDS, "supportsAllDrives": "true", "updateViewedDate": "false"}
        try:
            reply = self._api.request("files.get", "GET", f"/{path}?{urlencode(params)}", headers)
            seen = self._api.decode("files.get", Blob, reply.body)
            # After the etag was read, so that the etag is no newer than the version checked.
            item = self._unchanged(collection, entry)
            target = Target(
                "files.update",
                "PUT",
                path,
                params | {"setModifiedDate": "true"},
                {"modifiedDate": stamp(body.modified_at)},
                headers | {"if-match": seen.etag},
                item.mime_type,
            )
            upload = ResumableUpload(self._api, self._meter, target, body)
            sent = upload.run(before_last=lambda: self._unchanged(collection, entry))
        except Denied as error:
            if error.status in (404, 412):
                self._unchanged(collection, entry)
                raise Transient(
                    msg("A file's details changed in Drive while it was sent.")
                ) from error
            raise
        ours = self._api.decode(target.call, Blob, sent)
        if body.size > LARGEST_IN_ONE_CALL:  # Drive may check the etag only as a session begins
            try:
                self._rescue(item, headers, seen, ours)
            except (Denied, ItemRejected) as error:
                raise ItemRejected(
                    msg(
                        "The file was sent, but may have covered a version saved at the same "
                        "moment."
                    ),
                    remedy=msg("Look under Manage versions in Drive."),
                ) from error
        md5, now = upload.md5(), self._current(entry)
        if now.md5_checksum == seen.md5_checksum != md5 and now.modified_time == item.modified_time:
            raise _Finished(Failed(entry.id, Transient(lost().message)))
        if seconds(now.modified_time) != seconds(
            ours.modified_date
        ):  # someone has edited it already
            facts = {"md5_checksum": ours.md5_checksum, "modified_time": ours.modified_date}
            now = replace(item, size=body.size, **facts)
        return self._entry(collection, now), now.md5_checksum in (md5, "")

    def _rescue(self, item: Item, headers: dict[str, str], seen: Blob, ours: Blob) -> None:
        """What was saved during an upload's last chunk becomes a file beside this one."""
        path = PurePosixPath(item.name.replace("/", "_"))
        for revision in slipped_in(
            self._api, item.id, headers, seen=seen.head_revision_id, ours=ours.head_revision_id
        ):
            if revision.size and revision.md5_checksum not in (
                seen.md5_checksum,
                ours.md5_checksum,
            ):
                body = RevisionBody(self._api, item.id, headers, revision)
                body.pin()
                name = f"{path.stem} (other version){path.suffix}"
                self._make({"name": name, "parents": item.parents}, body)

    def _relocate(self, collection: Collection, change: Relocate) -> Pushed:
        """Sends only what differs, so that another's rename or move is not undone."""
        entry, old, new = change.entry, change.entry.file, change.file
        assert old
        assert new
        item, stays = self._current(entry), change.to.id == collection.id
        metadata = {"name": name_of(new.title, facts_of(entry))} if new.title != old.title else {}
        parent, move = new.parent or change.to.id, {}
        if (new.parent != old.parent or not stays) and parent not in item.parents:
            move = {"addParents": parent, "removeParents": ",".join(item.parents) or None}
        if metadata or move:
            item = self._call("files.update", entry, body=metadata, **move)
        return Pushed(entry.id, entries=[self._entry(collection, item)] if stays else [])

    def _discard(self, collection: Collection, entry: Entry) -> Receipt:
        """There is no condition for this, so it looks before and after, and may undo it."""
        if self._is_spare(collection, entry, self._current(entry)):
            item = self._call("files.update", entry, body={"trashed": True})
            if self._is_spare(collection, entry, item):
                return Pushed(entry.id)
            self._call("files.update", entry, body={"trashed": False})
        return Stale(entry.id)

    def _is_spare(self, collection: Collection, entry: Entry, item: Item) -> bool:
        if item.mime_type != FOLDER:
            return self._entry(collection, item).version == entry.version
        held = self._search(collection, f"'{item.id}' in parents", "id,mimeType,explicitlyTrashed")
        return all(child.explicitly_trashed for child in held)

    def _unchanged(self, collection: Collection, entry: Entry) -> Item:
        item = self._current(entry)
        if self._entry(collection, item).version != entry.version:
            raise _Finished(Stale(entry.id))
        return item

    def _current(self, entry: Entry) -> Item:
        try:
            item = self._call("files.get", entry)
        except Denied as error:
            if error.reason == "notFound":
                raise _Finished(Gone(entry.id)) from error
            raise
        if item.trashed:
            raise _Finished(Gone(entry.id))
        return item

    def _call(self, method: str, entry: Entry | None = None, **params: Any) -> Item:
        if entry:
            params |= {"fileId": entry.id, "headers": key_header(entry)}
        return self._api.call(method, Item, fields=ITEM_FIELDS, supportsAllDrives=True, **params)

    def _search(self, collection: Collection, search: str, fields: str) -> list[Item]:
        items: list[Item] = []
        drive, token = drive_of(collection), None
        for _ in range(_MOST_PAGES):
            page = self._api.call(
                "files.list",
                Listing,
                q=search,
                corpora="drive" if drive else "user",
                driveId=drive,
                pageSize=1000,
                pageToken=token,
                fields=f"nextPageToken,incompleteSearch,files({fields})",
                supportsAllDrives=True,
                includeItemsFromAllDrives=True,
            )
            if page.incomplete_search:
                break
            items += page.files
            if not (token := page.next_page_token):
                return items
        raise Unusable(msg("Drive gave only part of its list of files."))
