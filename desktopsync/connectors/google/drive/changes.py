"""What a Drive holds: one listing, and from then on its log of changes.

The log may not report what a folder holds when it is restored or shared, so such a folder causes a
new listing. Documents have no checksum, so their version is their time of last change.
"""

from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from desktopsync.connectors.google.api import Declined, GoogleApi, Refused, Unusable
from desktopsync.connectors.google.drive.forms import FOLDER, export_formats, form_of, seconds
from desktopsync.connectors.google.drive.replies import (
    ITEM_FIELDS,
    ChangeList,
    DriveList,
    Item,
    Listing,
    Named,
    Start,
)
from desktopsync.core.accounts import COMPUTERS, DriveOptions
from desktopsync.core.errors import CursorExpired, ItemRejected, Transient, Unreachable
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Cursor, Entry, File, Page, Part
from desktopsync.core.source import Gap
from desktopsync.net.http import ReplyStream
from desktopsync.net.quota import Meter

T = TypeVar("T")

# No id of Drive's has a colon.
OWN = Collection("drive:user", ())
SHARED = "folder:shared"
BACKUPS = "folder:computers"
NOWHERE = "folder:none"
_MOST_PAGES_OF_DRIVES = 1000
_DAY_S = 86_400
_SHARED_DRIVES = "Shared drives"
_STILL_A_MEMBER = msg("Check that the account is still a member of the shared drive.")


class _Position(Struct, frozen=True):
    options: str
    """Those that shape the entries."""
    root: str
    log: str
    """The token for the next changes."""
    listing: str | None = ""
    """The token for the listing's next page. None once it has ended."""
    read_at: float = 0
    """When the last page was read, by Google's clock."""


class Changes:
    def __init__(self, api: GoogleApi, meter: Meter, options: DriveOptions) -> None:
        self._api, self._meter, self._options = api, meter, options
        self._formats = export_formats(options)
        self.gaps: list[Gap] = []

    def collections(self) -> list[Collection]:
        found, self.gaps = [OWN], []
        try:
            found.extend(self._shared_drives() if self._options.shared_drives else ())
        except Unreachable:
            raise
        except Transient as error:
            self.gaps = [Gap(_SHARED_DRIVES, error)]
        except (Refused, Declined) as error:
            said = msg(
                "They cannot be listed. Those that are copied already are kept. {message}",
                message=error.message,
            )
            self.gaps = [Gap(_SHARED_DRIVES, ItemRejected(said))]
        return found

    def confirm(self, collection: Collection) -> Collection | None:
        if not self._options.shared_drives:
            return None
        try:
            return _shared(
                self._api.call("drives.get", Named, driveId=collection.id, fields="id,name")
            )
        except (Refused, Declined) as error:
            if error.status == 404 and not self.gaps:
                return None
            raise ItemRejected(
                msg(
                    "This shared drive is no longer listed. Its copy is kept. {message}",
                    message=error.message,
                ),
                remedy=_STILL_A_MEMBER,
            ) from error

    def _shared_drives(self) -> Iterator[Collection]:
        token = None
        for _ in range(_MOST_PAGES_OF_DRIVES):
            fields = "nextPageToken,drives(id,name)"
            page = self._api.call(
                "drives.list", DriveList, pageSize=100, pageToken=token, fields=fields
            )
            yield from map(_shared, page.drives)
            if not (token := page.next_page_token):
                return
        raise Unusable(msg("Drive's list of shared drives does not end."))

    def after(self, collection: Collection, cursor: Cursor | None) -> Page:
        drive = drive_of(collection)
        try:
            return self._next(drive, cursor) if cursor else self._list(drive, self._start(drive))
        except (Refused, Declined) as error:
            if cursor and isinstance(error, Refused):
                raise CursorExpired(error.message) from error
            if drive:
                raise ItemRejected(error.message, remedy=_STILL_A_MEMBER) from error
            raise

    def entry(self, collection: Collection, item: Item) -> Entry:
        """As the next delta will report it."""
        drive = drive_of(collection)
        return self._entry(item, drive, _Position("", drive or self._root, "", listing=None))

    @cached_property
    def _root(self) -> str:
        return self._api.call("files.get", Named, fileId="root", fields="id").id

    def _shape(self, drive: str | None) -> str:
        shared = ["shared"] if self._options.shared_with_me and not drive else []
        return " ".join([*self._formats.values(), *shared])

    def _start(self, drive: str | None) -> _Position:
        """The token comes first, so that whatever changes during the listing is replayed."""
        call = self._api.call
        start = call("changes.getStartPageToken", Start, driveId=drive, supportsAllDrives=True)
        return _Position(self._shape(drive), drive or self._root, start.start_page_token)

    def _next(self, drive: str | None, cursor: Cursor) -> Page:
        try:
            at = msgspec.json.decode(cursor, type=_Position)
        except msgspec.DecodeError as error:
            raise CursorExpired(
                msg("The saved place in Drive's changes cannot be read.")
            ) from error
        if at.options != self._shape(drive):
            raise CursorExpired(msg("The account's Drive options have changed."))
        return self._delta(drive, at) if at.listing is None else self._list(drive, at)

    def _list(self, drive: str | None, at: _Position) -> Page:
        reply, now = self._page(
            "files.list",
            Listing,
            drive,
            corpora="drive" if drive else "user",
            q="trashed=false",
            pageToken=at.listing or None,
            fields=f"nextPageToken,incompleteSearch,files({ITEM_FIELDS})",
        )
        if reply.incomplete_search:
            raise Transient(msg("Drive gave only part of its list of files."))
        entries = [self._entry(item, drive, at) for item in reply.files if item.id != at.root]
        entries = _with_computers(entries)
        part = Part.SNAPSHOT if reply.next_page_token else Part.LAST
        if not at.listing:
            part |= Part.OPENS
            entries[:0] = [] if drive else self._top_folders(at.root)
        at = replace(at, listing=reply.next_page_token or None, read_at=now)
        return Page(cursor=_cursor(at), part=part, entries=entries, more=True)

    def _delta(self, drive: str | None, at: _Position) -> Page:
        reply, now = self._page(
            "changes.list",
            ChangeList,
            drive,
            pageToken=at.log,
            fields=f"nextPageToken,newStartPageToken,changes(fileId,removed,file({ITEM_FIELDS}))",
        )
        if not (token := reply.next_page_token or reply.new_start_page_token):
            raise Unusable(msg("Drive did not say where its list of changes goes on."))
        entries, removed = [], []
        latest = {c.file_id: c for c in reply.changes if c.file_id not in ("", at.root)}
        for id, change in latest.items():
            if change.removed or (change.file and change.file.trashed):
                removed.append(id)
            elif change.file:
                entries.append(self._entry(change.file, drive, at))
        cursor = _cursor(replace(at, log=token, read_at=now))
        more = bool(reply.next_page_token)
        return Page(cursor=cursor, entries=_with_computers(entries), removed=removed, more=more)

    def _page(
        self, method: str, kind: type[T], drive: str | None, **params: Any
    ) -> tuple[T, float]:
        """With a time by which Google had sent it."""
        chunks: list[bytes] = []
        now = self._meter.clock.now()

        def read(body: ReplyStream) -> None:
            nonlocal now
            with suppress(ValueError, OverflowError):
                now = parsedate_to_datetime(body.headers.get("Date", "")).timestamp() + 1
            chunks.extend(body)

        self._api.stream(
            method,
            read,
            backlog=False,
            driveId=drive,
            pageSize=self._meter.limits.page_size,
            supportsAllDrives=True,
            # What is shared with the user may lie in a shared drive of which they are no member.
            includeItemsFromAllDrives=bool(drive) or self._options.shared_with_me,
            **params,
        )
        return self._api.decode(method, kind, b"".join(chunks)), now

    def _top_folders(self, root: str) -> list[Entry]:
        titles = {root: "My Drive"}
        if self._options.shared_with_me:
            titles[SHARED] = "Shared with me"
        return [Entry(id, file=File(title, is_folder=True)) for id, title in titles.items()]

    def _entry(self, item: Item, drive: str | None, at: _Position) -> Entry:
        is_news = at.listing is None
        fallback = None if drive else self._fallback(item, at.root)
        parent = item.parents[0] if item.parents else drive or fallback or NOWHERE
        created_at = seconds(item.created_time)
        file = File(item.name, None if parent == drive else parent, fallback, created_at=created_at)
        form = form_of(item, self._formats)
        file = replace(file, title=form.title, facts=msgspec.json.encode(form.facts))
        if item.mime_type == FOLDER:
            # Another person's folder may have been filled before we could see it, however young.
            is_young = at.read_at < created_at < self._meter.clock.now() + _DAY_S
            late = not (is_young and (drive or item.owned_by_me))
            return Entry(item.id, file=replace(file, is_folder=True, late=is_news and late))
        rank = 0 if is_news else 1 + item.size
        return Entry(item.id, version=form.version, rank=rank, size=form.size, file=file)

    def _fallback(self, item: Item, root: str) -> str | None:
        if item.owned_by_me:
            # That is all that marks the top of a backup by Drive for desktop.
            return BACKUPS if item.mime_type == FOLDER and not item.parents else root
        # A member of a shared drive also hears of its files, without anyone sharing them.
        shared = item.shared_with_me_time or not item.drive_id
        return SHARED if shared and self._options.shared_with_me else None


def _with_computers(entries: list[Entry]) -> list[Entry]:
    """Its folder exists only if there is one."""
    if any(entry.file and entry.file.fallback == BACKUPS for entry in entries):
        return [Entry(BACKUPS, file=File(COMPUTERS, is_folder=True)), *entries]
    return entries


def _shared(drive: Named) -> Collection:
    return Collection(drive.id, (_SHARED_DRIVES, drive.name))


def drive_of(collection: Collection) -> str | None:
    return None if collection.id == OWN.id else collection.id


def _cursor(at: _Position) -> Cursor:
    return msgspec.json.encode(at).decode()
