"""A calendar's feed: one iCalendar file at a secret address."""

from desktopsync.connectors.ical import settings
from desktopsync.core.registry import Content, Field, Provider, ServiceSpec

PROVIDER = Provider(
    title="Calendar feed",
    icon="event",
    account=settings.FeedAccount,
    about="One calendar at Google, Outlook or iCloud, by its secret address",
    layout="The calendar becomes a folder, with a file for each event.",
    heading="Paste the calendar's secret address",
    fields=(
        Field(
            "url",
            "Secret address",
            "Google Calendar: Settings, your calendar, Integrate calendar, Secret address in iCal "
            "format.\n"
            "Outlook: Settings, Calendar, Shared calendars, Publish a calendar, the ICS link.\n"
            "iCloud: share the calendar as a Public Calendar, and copy its link.",
            secret=True,
            noun="secret address",
            link=("Google's settings", "https://calendar.google.com/calendar/r/settings"),
        ),
    ),
    login="login:log_in",
    one_way=(
        "A calendar's feed can only be read.",
        "To sync both ways, add the calendar's own account.",
    ),
    services=(
        ServiceSpec(
            name="ical",
            title="Calendar",
            content=Content.EVENTS,
            source="source:FeedSource",
            limits=settings.FeedLimits,
            codec="codec:FeedCodec",
        ),
    ),
)
