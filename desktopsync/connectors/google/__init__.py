"""Gmail, Calendar, Contacts and Drive."""

from desktopsync.connectors.google import settings
from desktopsync.core.registry import Content, Provider, ServiceSpec, Setup

PROVIDER = Provider(
    title="Google",
    icon="letter-g",
    account=settings.GoogleAccount,
    setup=Setup.GOOGLE,
    about="Gmail, Calendar, Contacts and Drive",
    services=(
        ServiceSpec(
            name="gmail",
            title="Gmail",
            content=Content.MAIL,
            source="gmail.source:GmailSource",
            limits=settings.Gmail,
            two_way=True,
            opaque_ids=True,
            codec="gmail.codec:GmailCodec",
            labels=True,
            lists_online=True,
        ),
        ServiceSpec(
            name="calendar",
            title="Calendar",
            content=Content.EVENTS,
            source="calendar.source:CalendarSource",
            limits=settings.Calendar,
            two_way=True,
            opaque_ids=True,
            codec="calendar.codec:EventCodec",
            makes_collections=True,
            making_permission="calendars",
            lists_online=True,
        ),
        ServiceSpec(
            name="contacts",
            title="Contacts",
            content=Content.CONTACTS,
            source="contacts.source:ContactsSource",
            limits=settings.Contacts,
            two_way=True,
            opaque_ids=True,
            codec="contacts.codec:ContactCodec",
        ),
        ServiceSpec(
            name="drive",
            title="Drive",
            content=Content.FILES,
            source="drive.source:DriveSource",
            limits=settings.Drive,
            codec="drive.codec:DriveCodec",
            home="My Drive",
            two_way=True,
            opaque_ids=True,
        ),
    ),
    more_limits={"directory": settings.Directory},
)
