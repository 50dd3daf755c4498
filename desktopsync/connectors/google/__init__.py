"""Gmail, Calendar, Contacts and Drive."""

from desktopsync.connectors.google import settings
from desktopsync.core.registry import Content, Provider, ServiceSpec

PROVIDER = Provider(
    title="Google",
    icon="letter-g",
    account=settings.GoogleAccount,
    services=(
        ServiceSpec(
            name="gmail",
            title="Gmail",
            content=Content.MAIL,
            source="gmail.source:GmailSource",
            limits=settings.Gmail,
            two_way=True,
            labels=True,
        ),
        ServiceSpec(
            name="calendar",
            title="Calendar",
            content=Content.EVENTS,
            source="calendar.source:CalendarSource",
            limits=settings.Calendar,
            two_way=True,
            codec="calendar.codec:EventCodec",
        ),
        ServiceSpec(
            name="contacts",
            title="Contacts",
            content=Content.CONTACTS,
            source="contacts.source:ContactsSource",
            limits=settings.Contacts,
            two_way=True,
            codec="contacts.codec:ContactCodec",
        ),
        ServiceSpec(
            name="drive",
            title="Drive",
            content=Content.FILES,
            source="drive.source:DriveSource",
            limits=settings.Drive,
            two_way=True,
        ),
    ),
    more_limits={"directory": settings.Directory},
)
