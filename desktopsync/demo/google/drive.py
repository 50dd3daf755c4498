"""The Drive API, version 3."""

import math
import re
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from urllib.parse import urlencode

from desktopsync.core.clock import Clock
from desktopsync.demo.google import drive_media as media
from desktopsync.demo.google.api import Call
from desktopsync.demo.google.drive_resource import Json, find, method_of, resource, shaped, time_of
from desktopsync.demo.google.drive_store import ROOT, DriveStore, Item
from desktopsync.demo.google.drive_syntax import parse_search
from desktopsync.demo.google.drive_writes import DriveWrites
from desktopsync.demo.google.errors import api_error, invalid, not_found
from desktopsync.demo.google.quota import Limits
from desktopsync.demo.server import Reply, Request

_PATH = re.compile(
    r"/drive/v3/(?:(about|drives|files|changes|changes/startPageToken)|files/([^/]+)(/export)?)"
)
_DRIVE_PATH = re.compile(r"/drive/v3/drives/([^/]+)")
_READING = frozenset(f"https://www.googleapis.com/auth/{s}" for s in ("drive", "drive.readonly"))
_PRICES = {
    **dict.fromkeys(("about.get", "files.get", "changes.getStartPageToken"), 5),
    **dict.fromkeys(("files.create", "files.update", "revisions.update"), 50),
    **dict.fromkeys(("files.list", "changes.list", "drives.list", "revisions.list"), 100),
    "revisions.get_media": 200,
    **dict.fromkeys(("files.get_media", "files.export_media", "export link"), 200),
}


class DriveApi:
    """Its attributes may be changed at any time."""

    def __init__(self, clock: Clock) -> None:
        self.limits = Limits(units_per_minute=325_000, prices=dict(_PRICES))
        self.enabled = True
        self.stores: defaultdict[str, DriveStore] = defaultdict(lambda: DriveStore(clock))
        """By the user's address."""
        self.writes = DriveWrites(self.stores)
        self.export_limit_bytes = 10 * 2**20
        self.links_ask_to_sign_in = False
        self.honours_ranges = True
        self.redirects_downloads = False
        self.incomplete_search = False
        """Every page of a listing then leaves out half of its files, and says so."""
        self._clock = clock
        self._era = 0
        self._listings: dict[str, list[str]] = {}

    def expire_tokens(self) -> None:
        """Google does that to a listing's, and promises not to do it to those for changes."""
        self._era += 1
        self._listings.clear()

    def _about(self, store: DriveStore, request: Request) -> Json:
        address = next(a for a, each in list(self.stores.items()) if each is store)
        return _about(store, request) | {"user": {"emailAddress": address}}

    def route(self, request: Request) -> Call | None:
        if request.path in (media.LINK_PATH, media.CONTENT_PATH):
            name = "export link" if request.path == media.LINK_PATH else "export content"
            return Call(name, _READING, self._follow_link, request.get("id"))
        if request.method == "GET" and (match := _DRIVE_PATH.fullmatch(request.path)):
            answer_one = partial(self._json, "drives.get", partial(_one_drive, match[1]))
            return Call("drives.get", frozenset(method_of("drives.get")["scopes"]), answer_one)
        if request.method != "GET" or not (match := _PATH.fullmatch(request.path)):
            return self.writes.route(request)
        path, id, export = match.groups(default="")
        if export or (id and request.get("alt") == "media"):
            name = "files.export_media" if export else "files.get_media"
            return Call(name, _READING, partial(self._media, id, bool(export)), id)
        answers: dict[str, tuple[str, Callable[[DriveStore, Request], Json]]] = {
            "": ("files.get", lambda store, r: resource(store, find(store, id, r), r)),
            "about": ("about.get", self._about),
            "drives": ("drives.list", _drives),
            "files": ("files.list", self._files),
            "changes": ("changes.list", self._changes),
            "changes/startPageToken": ("changes.getStartPageToken", self._start),
        }
        name, answer = answers[path]
        return Call(
            name, frozenset(method_of(name)["scopes"]), partial(self._json, name, answer), id
        )

    def _json(
        self, name: str, answer: Callable[[DriveStore, Request], Json], user: str, request: Request
    ) -> Reply:
        with (store := self.stores[user]).lock:
            return shaped(name, request, answer(store, request))

    def _media(self, id: str, export: bool, user: str, request: Request) -> Reply:
        store = self.stores[user]
        item = find(store, id, request, any_drive=export)
        if export and item.export_status:
            self._keep_silent(item)
            return api_error(item.export_status)
        if not export and self.redirects_downloads and not request.get("redirected"):
            query = urlencode({**request.params, "redirected": "yes"}, doseq=True)
            return Reply(302, headers={"Location": f"{request.path}?{query}"})
        with store.lock:
            if export:
                return media.export(store, item, request, self.export_limit_bytes)
            return media.download(store, item, request, ranges=self.honours_ranges)

    def _follow_link(self, user: str, request: Request) -> Reply:
        if self.links_ask_to_sign_in:
            return Reply.html("<!doctype html><title>Sign in</title>")
        if request.path == media.LINK_PATH:
            query = urlencode(request.params, doseq=True)
            return Reply(307, headers={"Location": f"{media.CONTENT_PATH}?{query}"})
        store = self.stores[user]
        self._keep_silent(item := find(store, request.get("id"), request, any_drive=True))
        with store.lock:
            return media.export(store, item, request, math.inf)

    def _keep_silent(self, item: Item) -> None:
        if item.silent_s:
            self._clock.wait(threading.Event(), item.silent_s)

    def _files(self, store: DriveStore, request: Request) -> Json:
        drive, search = _drive(store, request), parse_search(request.get("q"), store)
        if bool(drive) != (request.get("corpora") == "drive"):
            raise invalid(
                "The driveId parameter must be specified if and only if corpora is drive."
            )
        key, _, offset = request.get("pageToken").partition(".")
        if not key:
            key, offset, items = secrets.token_hex(8), "0", list[Item]()
            for parent in search.parents or ():
                items += store.children[parent].values()
            self._listings[key] = [
                item.id
                for item in (items if search.parents else store.items.values())
                if _is_listed(store, item.id, drive, request) and search.matches(item)
            ]
        if key not in self._listings or not offset.isdecimal():
            raise invalid("Invalid Value")
        ids, end = self._listings[key], int(offset) + _page_size(request, 100, 1000)
        page = ids[int(offset) : end : 2 if self.incomplete_search else 1]
        return {
            "kind": "drive#fileList",
            "nextPageToken": f"{key}.{end}" if end < len(ids) else None,
            "incompleteSearch": self.incomplete_search,
            "files": [
                resource(store, item, request)
                for item in map(store.items.get, page)
                if item and search.matches(item)
            ],
        }

    def _start(self, store: DriveStore, request: Request) -> Json:
        token = f"{self._era}.{len(store.logs[_drive(store, request)])}"
        return {"kind": "drive#startPageToken", "startPageToken": token}

    def _changes(self, store: DriveStore, request: Request) -> Json:
        drive = _drive(store, request)
        era, _, start = request.get("pageToken").partition(".")
        if era != str(self._era) or not start.isdecimal():
            raise invalid("Invalid Value")
        log = store.logs[drive]
        end = min(len(log), int(start) + _page_size(request, 100, 1000))
        changes = []
        for id in dict.fromkeys(log[int(start) : end]):
            change: Json = {"kind": "drive#change", "time": time_of(self._clock.now())}
            if id != ROOT and store.is_root(id):
                change |= {"changeType": "drive", "driveId": id}
                change["removed"] = id not in store.shared_drives
            else:
                listed = _is_listed(store, id, drive, request)
                change |= {"changeType": "file", "fileId": id, "removed": not listed}
                change["file"] = resource(store, store.items[id], request) if listed else None
            changes.append(change)
        token = "nextPageToken" if end < len(log) else "newStartPageToken"
        return {"kind": "drive#changeList", token: f"{era}.{end}", "changes": changes}


def _page_size(request: Request, usual: int, most: int) -> int:
    size = request.get("pageSize", str(usual))
    if not size.isdecimal() or not int(size):
        raise invalid("Invalid Value")
    return min(int(size), most)


def _drive(store: DriveStore, request: Request) -> str:
    drive = request.get("driveId")
    if drive and (drive not in store.shared_drives or request.get("supportsAllDrives") != "true"):
        raise not_found()
    return drive


def _is_listed(store: DriveStore, id: str, drive: str, request: Request) -> bool:
    if id not in store.items or store.is_root(id):
        return False
    if not (home := store.drive_of(id)):
        return not drive
    wanted = request.get("includeItemsFromAllDrives") == "true"
    return wanted and (home == drive if drive else store.is_shared(id))


def _about(store: DriveStore, request: Request) -> Json:
    if not request.get("fields"):
        raise invalid("The 'fields' parameter is required for this method.")
    used = store.used
    return {
        "kind": "drive#about",
        "storageQuota": {"usage": str(used), "usageInDrive": str(used)},
        "exportFormats": {kind: list(formats) for kind, formats in media.EXPORTS.items()},
        "importFormats": {},
    }


def _one_drive(id: str, store: DriveStore, request: Request) -> Json:
    if id not in store.shared_drives:
        raise not_found()
    return {"kind": "drive#drive", "id": id, "name": store.shared_drives[id]}


def _drives(store: DriveStore, request: Request) -> Json:
    drives = [{"kind": "drive#drive", "id": i, "name": n} for i, n in store.shared_drives.items()]
    if not (start := request.get("pageToken", "0")).isdecimal():
        raise invalid("Invalid Value")
    end = int(start) + _page_size(request, 10, 100)
    token = str(end) if end < len(drives) else None
    return {"kind": "drive#driveList", "nextPageToken": token, "drives": drives[int(start) : end]}
