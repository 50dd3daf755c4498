"""What an event's file means that Google has no place for."""

from collections.abc import Iterator

from desktopsync.connectors.google.calendar.bodies import MOST_ATTACHMENTS, is_link
from desktopsync.connectors.google.calendar.reading import (
    EARLIEST_REMINDER_MINUTES,
    MOST_REMINDERS,
    Event,
    address,
)

_UNSENT = "CATEGORIES", "COMMENT", "CONTACT", "GEO", "RESOURCES"


def losses(event: Event) -> Iterator[str]:
    """By the names that they have in the file."""
    source = event.source
    yield from (line.name for line in source.all(*_UNSENT) if line.word)
    if source.word("PRIORITY") not in ("", "0", "5"):
        yield "PRIORITY"
    if source.last("X-GOOGLE-RECURRENCE"):  # a rule that could not be read
        yield "RRULE"
    attached = source.all("ATTACH")
    if len(attached) > MOST_ATTACHMENTS or not all(map(is_link, attached)):
        yield "ATTACH"
    if not source.last("X-GOOGLE-ID") and not all(map(address, source.all("ATTENDEE"))):
        yield "ATTENDEE"
    if source.last("X-ALT-DESC") and not source.word("DESCRIPTION"):
        yield "X-ALT-DESC"
    triggers = {alarm.word("TRIGGER") for alarm in source.within("VALARM")}
    is_late = any(word[:1] in "P+" and word.strip("+PTWDHMS0") for word in triggers)
    minutes = [reminder.minutes for reminder in event.fields.get("reminders", ())]
    is_early = EARLIEST_REMINDER_MINUTES in minutes and not source.last("X-GOOGLE-ID")
    if len(triggers) > MOST_REMINDERS or is_late or is_early:
        yield "VALARM"
