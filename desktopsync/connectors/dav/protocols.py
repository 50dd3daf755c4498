"""The few things in which CalDAV and CardDAV differ."""

from msgspec import Struct

from desktopsync.connectors.dav.multistatus import CALDAV, CARDDAV


class Protocol(Struct, frozen=True):
    service: str
    extension: str
    media_type: str
    begins: bytes
    resource_type: str
    home_set: str
    multiget: str
    data: str


CALENDARS = Protocol(
    "caldav",
    ".ics",
    "text/calendar",
    b"BEGIN:VCALENDAR",
    f"{CALDAV}calendar",
    f"{CALDAV}calendar-home-set",
    f"{CALDAV}calendar-multiget",
    f"{CALDAV}calendar-data",
)
ADDRESS_BOOKS = Protocol(
    "carddav",
    ".vcf",
    "text/vcard",
    b"BEGIN:VCARD",
    f"{CARDDAV}addressbook",
    f"{CARDDAV}addressbook-home-set",
    f"{CARDDAV}addressbook-multiget",
    f"{CARDDAV}address-data",
)
BY_SERVICE = {each.service: each for each in (CALENDARS, ADDRESS_BOOKS)}
