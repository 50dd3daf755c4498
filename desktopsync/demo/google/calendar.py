"""The calls of the Calendar API on calendars and events."""

import itertools
import re
from collections.abc import Callable, Collection
from functools import partial
from itertools import islice
from zoneinfo import ZoneInfo

from desktopsync.core.clock import Clock
from desktopsync.demo.google import calendar_writes as writes
from desktopsync.demo.google.api import Call, json_body
from desktopsync.demo.google.calendar_store import Calendar, Json, moment
from desktopsync.demo.google.errors import api_error, invalid, not_found
from desktopsync.demo.google.quota import Limits
from desktopsync.demo.server import Refusal, Reply, Request


def _scopes(*endings: str) -> frozenset[str]:
    return frozenset(f"https://www.googleapis.com/auth/calendar{end}" for end in endings)


LIST_SCOPES = _scopes("", ".readonly", ".calendarlist", ".calendarlist.readonly")
EVENT_SCOPES = _scopes("", ".readonly", ".events", ".events.readonly")
WRITE_SCOPES = _scopes("", ".events")
MAKE_SCOPES = _scopes("", ".app.created", ".calendars")
NOT_WITH_SYNC_TOKEN = frozenset(
    {"iCalUID", "orderBy", "q", "timeMin", "timeMax", "updatedMin"}
    | {"privateExtendedProperty", "sharedExtendedProperty"}
)
_EVENTS_PATH = re.compile(r"/calendar/v3/calendars/(.+)/events")
_EVENT_PATH = re.compile(r"/calendar/v3/calendars/(.+)/events/([^/]+)(/move|/instances)?")
_EVENT_CALLS = {
    ("GET", None): "get",
    ("GET", "/instances"): "instances",
    ("POST", None): "import",
    ("PATCH", None): "patch",
    ("DELETE", None): "delete",
    ("POST", "/move"): "move",
}
_SURE_FIELDS = {"id", "etag", "status", "recurringEventId", "originalStartTime"}
_BUSY_FIELDS = _SURE_FIELDS | {"iCalUID", "updated", "start", "end", "recurrence", "visibility"}


class CalendarApi:
    def __init__(self, clock: Clock) -> None:
        self.limits = Limits(units_per_minute=600, prices={})
        self.enabled = True
        self.ragged_pages = False
        """Every other page is empty, and the rest are half full."""
        self.talkative = False
        """Cancelled events keep their details in listings, though not in deltas."""
        self.mails: list[tuple[str, str]] = []
        """The call, and the guest whom Google would have told of it."""
        self._clock = clock
        self._numbers = itertools.count(1)
        self._calendars: dict[str, dict[str, Calendar]] = {}

    def calendars(self, address: str) -> dict[str, Calendar]:
        """By id. The main calendar's id is the address."""
        main = Calendar(address, address, self._clock)
        return self._calendars.setdefault(address, {address: main})

    def add_calendar(self, address: str, name: str) -> Calendar:
        calendars = self.calendars(address)
        id = f"{next(self._numbers):016x}#sample@group.calendar.example.com"
        return calendars.setdefault(id, Calendar(id, name, self._clock))

    def route(self, request: Request) -> Call | None:
        if match := _EVENT_PATH.fullmatch(request.path):
            verb = _EVENT_CALLS.get((request.method, match[3]))
            if not verb or (verb == "import") != (match[2] == "import"):
                return None
            scopes = EVENT_SCOPES if request.method == "GET" else WRITE_SCOPES
            answer = partial(self._event_call, verb, match[1], match[2])
            return Call(f"events.{verb}", scopes, answer, match[2])
        if (request.method, request.path) == ("POST", "/calendar/v3/calendars"):
            return Call("calendars.insert", MAKE_SCOPES, self._insert)
        if request.method != "GET":
            return None
        if request.path == "/calendar/v3/users/me/calendarList":
            return Call("calendarList.list", LIST_SCOPES, self._list)
        if (id := request.path.removeprefix("/calendar/v3/users/me/calendarList/")) != request.path:
            return Call("calendarList.get", LIST_SCOPES, partial(self._listed, id))
        if match := _EVENTS_PATH.fullmatch(request.path):
            return Call("events.list", EVENT_SCOPES, partial(self._events, match[1]), match[1])
        return None

    def _insert(self, address: str, request: Request) -> Reply:
        given = json_body(request.body, "calendar", "v3", "Calendar")
        if not given.get("summary"):
            raise invalid("Missing summary.")
        calendar = self.add_calendar(address, given["summary"])
        calendar.zone, calendar.default_reminders = given.get("timeZone", "UTC"), []
        made = {"id": calendar.id, "summary": calendar.name, "timeZone": calendar.zone}
        return Reply.json({"kind": "calendar#calendar"} | made)

    def _listed(self, id: str, address: str, request: Request) -> Reply:
        if not (calendar := self.calendars(address).get(address if id == "primary" else id)):
            raise not_found()
        return Reply.json(_entry(calendar, address))

    def _list(self, address: str, request: Request) -> Reply:
        if request.get("syncToken"):
            raise _gone()
        calendars = list(self.calendars(address).values())
        hidden_too = request.get("showHidden") == "true"
        page, _, more = self._page(
            request,
            generation=0,
            size=_page_size(request, 100, 250),
            span=range(len(calendars)),
            wanted=lambda place: hidden_too or not calendars[place].hidden,
        )
        items = [_entry(calendars[place], address) for place in page]
        end = more or {"nextSyncToken": "list"}
        return Reply.json({"kind": "calendar#calendarList", "items": items} | end)

    def _calendar(self, address: str, id: str) -> Calendar:
        calendar = self.calendars(address).get(address if id == "primary" else id)
        if calendar is None or not calendar.readable:
            raise not_found()
        return calendar

    def _event_call(self, verb: str, owner: str, id: str, address: str, request: Request) -> Reply:
        calendar, etag = self._calendar(address, owner), request.headers.get("if-match")
        body, zone = json_body(request.body, "calendar", "v3", "Event"), ZoneInfo(calendar.zone)
        if request.get("supportsAttachments") != "true":
            body.pop("attachments", None)
        with calendar.lock:
            if verb == "import":
                event = writes.import_event(calendar, body)
            elif verb == "patch":
                event = writes.patch_event(calendar, id, body, etag)
            elif verb == "delete":
                event = writes.delete_event(calendar, id, etag)
            elif verb == "move":
                to = self._calendar(address, request.get("destination"))
                event = writes.move_event(calendar, id, to)
            elif not (event := writes.find(calendar, id) or {}):
                raise not_found()
            elif verb == "instances":
                date = writes.instance(calendar, id, request.get("originalStart"))
                shown = date and (date["status"] != "cancelled" or request.get("showDeleted"))
                items = [_event(date, calendar.role, zone, True)] if date and shown else []
                return Reply.json(_listing(calendar, items))
        # "Some emails might still be sent", says Google of the default.
        if verb in ("patch", "delete", "move") and request.get("sendUpdates") != "none":
            self.mails += [(verb, guest["email"]) for guest in event.get("attendees", [])]
        if verb == "delete":
            return Reply(204)
        return Reply.json(_event(event, calendar.role, zone, terse=False))

    def _events(self, id: str, address: str, request: Request) -> Reply:
        calendar = self._calendar(address, id)
        with calendar.lock:
            since = _since(calendar, request)
            ids = _matching(calendar, request) if since is None else calendar.log

            def wanted(place: int) -> bool:
                if since is not None:
                    return calendar.changed_at[ids[place]] == place
                event = calendar.events[ids[place]]
                is_deleted = event["status"] == "cancelled" and "recurringEventId" not in event
                return not is_deleted or request.get("showDeleted") == "true"

            page, began, more = self._page(
                request,
                generation=calendar.generation,
                size=_page_size(request, 250, 2500),
                span=range(since or 0, len(ids)),
                wanted=wanted,
                now=len(calendar.log),
            )
            zone = ZoneInfo(request.get("timeZone", calendar.zone))
            terse = since is not None or not self.talkative
            items = [_event(calendar.events[ids[i]], calendar.role, zone, terse) for i in page]
            reply = _listing(calendar, items)
            # What changes while the pages are being read comes in the next delta.
            return Reply.json(reply | (more or {"nextSyncToken": f"{calendar.generation}:{began}"}))

    def _page(
        self,
        request: Request,
        *,
        generation: int,
        size: int,
        span: range,
        wanted: Callable[[int], bool],
        now: int = 0,
    ) -> tuple[list[int], int, Json]:
        """The places on this page, `now` as it was at the first page, and the way to the next."""
        start, number = span.start, 0
        if token := request.get("pageToken"):
            if not (match := re.fullmatch(rf"{generation}:(\d+):(\d+):(\d+)", token)):
                raise invalid("Invalid page token value.")
            start, number, now = map(int, match.groups())
        if self.ragged_pages:
            size = (size + 1) // 2 if number % 2 else 0
        found = filter(wanted, range(start, span.stop))
        page, following = list(islice(found, size)), next(found, None)
        if following is None:
            return page, now, {}
        return page, now, {"nextPageToken": f"{generation}:{following}:{number + 1}:{now}"}


def _since(calendar: Calendar, request: Request) -> int | None:
    token, filters = request.get("syncToken"), NOT_WITH_SYNC_TOKEN & request.params.keys()
    if token and (filters or request.get("showDeleted") == "false"):
        raise invalid("Sync token cannot be used with other request restrictions.")
    if filters - {"iCalUID", "privateExtendedProperty"} or request.get("singleEvents") == "true":
        raise invalid("The simulator neither has this filter nor expands series.")
    if not token:
        return None
    if not (match := re.fullmatch(rf"{calendar.generation}:(\d+)", token)):
        raise _gone()
    return int(match[1])


def _matching(calendar: Calendar, request: Request) -> list[str]:
    ids = calendar.order
    if uid := request.get("iCalUID"):
        ids = [event["id"] for event in calendar.with_uid(uid)]
    if mark := request.get("privateExtendedProperty"):
        name, _, value = mark.partition("=")
        marks = {id: calendar.events[id].get("extendedProperties", {}) for id in ids}
        ids = [id for id in ids if marks[id].get("private", {}).get(name) == value]
    return ids


def _listing(calendar: Calendar, items: list[Json]) -> Json:
    return {"kind": "calendar#events", **_settings(calendar), "items": items}


def _gone() -> Refusal:
    message = "Sync token is no longer valid, a full sync is required."
    return Refusal(api_error(410, "fullSyncRequired", message))


def _page_size(request: Request, usual: int, most: int) -> int:
    size = request.get("maxResults", str(usual))
    if not size.isdecimal() or not int(size):
        raise invalid("Invalid value for maxResults.")
    return min(int(size), most)


def _settings(calendar: Calendar) -> Json:
    return {
        "summary": calendar.name,
        "timeZone": calendar.zone,
        "accessRole": calendar.role,
        "defaultReminders": calendar.default_reminders,
    }


def _entry(calendar: Calendar, address: str) -> Json:
    optional = {
        "summaryOverride": calendar.own_name,
        "hidden": calendar.hidden,
        "primary": calendar.id == address,
    }
    entry = {"kind": "calendar#calendarListEntry", "id": calendar.id, **_settings(calendar)}
    return entry | {field: value for field, value in optional.items() if value}


def _event(event: Json, role: str, zone: ZoneInfo, terse: bool) -> Json:
    private = event.get("visibility") in ("private", "confidential")
    shown: Collection[str] = event.keys()
    if event["status"] == "cancelled" and terse:
        shown = _SURE_FIELDS
    elif role == "freeBusyReader" or (private and role not in ("writer", "owner")):
        shown = _BUSY_FIELDS
    reply: Json = {"kind": "calendar#event"} | {k: v for k, v in event.items() if k in shown}
    for field in ("start", "end", "originalStartTime"):
        if "dateTime" in (time := reply.get(field, {})):
            local = moment(time).astimezone(zone).isoformat().replace("+00:00", "Z")
            reply[field] = time | {"dateTime": local}
    return reply
