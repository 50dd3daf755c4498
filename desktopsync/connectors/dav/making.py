"""New calendars and address books."""

import uuid
from xml.etree.ElementTree import Element, SubElement, tostring

from desktopsync.connectors.dav.client import XML, Client
from desktopsync.connectors.dav.errors import Refused, error_of
from desktopsync.connectors.dav.multistatus import APPLE, CALDAV, DAV
from desktopsync.connectors.dav.protocols import CALENDARS, Protocol
from desktopsync.formats.valid_events import ITEMS


def make_collection(client: Client, protocol: Protocol, home: str, name: str) -> None:
    """Its path is a UUID: iCloud refuses short ones, and Nextcloud those of deleted calendars.

    A calendar takes tasks and journal entries too, unless the server refuses that.
    """
    is_calendar = protocol is CALENDARS
    for components in (ITEMS, ITEMS[:2], ITEMS[:1]) if is_calendar else [()]:
        url = f"{home.rstrip('/')}/{uuid.uuid4()}/"
        body = _request(protocol, name, components)
        answer = client.request("MKCALENDAR" if is_calendar else "MKCOL", url, body, XML)
        if answer.ok and answer.status != 207:  # which lists the properties that were refused
            return
        if not isinstance(error := error_of(answer), Refused):
            break
    raise error


def set_colour(client: Client, url: str, colour: str) -> None:
    """A server that refuses it still has the calendar."""
    root = Element(f"{DAV}propertyupdate")
    props = SubElement(SubElement(root, f"{DAV}set"), f"{DAV}prop")
    SubElement(props, f"{APPLE}calendar-color").text = colour
    client.request("PROPPATCH", url, bytes(tostring(root, "utf-8", xml_declaration=True)), XML)


def _request(protocol: Protocol, name: str, components: tuple[str, ...]) -> bytes:
    root = Element(f"{CALDAV}mkcalendar" if components else f"{DAV}mkcol")
    props = SubElement(SubElement(root, f"{DAV}set"), f"{DAV}prop")
    if components:
        taken = SubElement(props, f"{CALDAV}supported-calendar-component-set")
        taken.extend(Element(f"{CALDAV}comp", name=each) for each in components)
    else:
        types = SubElement(props, f"{DAV}resourcetype")
        types.extend([Element(f"{DAV}collection"), Element(protocol.resource_type)])
    SubElement(props, f"{DAV}displayname").text = "".join(c if c >= " " else " " for c in name)
    return bytes(tostring(root, "utf-8", xml_declaration=True))
