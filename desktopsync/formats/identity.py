"""What makes two files the same event or contact, going by the standards alone."""

from contextlib import suppress

from desktopsync.core.codec import Identity
from desktopsync.formats.ical.components import Component, Unreadable, parse, unfolded
from desktopsync.formats.vcard import cards_in

_REWRITTEN = {"VERSION", "PRODID", "REV", "UID", "PHOTO"}
"""What a service may change in a card that it stores."""


def calendar_in(content: bytes) -> Component:
    """As much as can be read. Whether it can be sent is for the service to say."""
    with suppress(Unreadable):
        return parse(content, lenient=True)
    return Component("VCALENDAR")


def event_identity(content: bytes, calendar: Component | None = None) -> Identity:
    """`calendar` spares parsing it again."""
    events = [part for top in (calendar or calendar_in(content)).parts for part in top.walk()]
    uid = next((line.value for event in events for line in event.all("UID")), "")
    if not uid:
        return Identity(unfolded(content))
    # Two calendars may have different events under one UID.
    titles = [line.source.encode() for event in events for line in event.all("SUMMARY")]
    return Identity(unfolded(content), (uid.encode(), titles[:1]), uid)


def contact_identity(content: bytes) -> Identity:
    lines = [line for card in cards_in(content) for line in card]
    said = sorted((line.name, line.text) for line in lines if line.name not in _REWRITTEN)
    return Identity(said, uid=next((line.text for line in lines if line.name == "UID"), None))
