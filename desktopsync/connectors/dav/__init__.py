"""Calendars and address books, over CalDAV and CardDAV."""

from desktopsync.connectors.dav import settings
from desktopsync.core.registry import Content, Field, Provider, ServiceSpec

PROVIDER = Provider(
    title="CalDAV and CardDAV",
    icon="event",
    account=settings.DavAccount,
    tile="Calendars and contacts",
    about="At iCloud, Fastmail, Nextcloud or any other CalDAV or CardDAV server",
    layout="Each calendar and address book becomes a folder, with a file for each entry.",
    heading="Where are they kept?",
    fields=(
        Field("user", "Mail address or user name", metavar="USER"),
        Field(
            "url",
            "Server's address",
            "Leave it out to look it up from the mail address. The address of a calendar will do.",
            folded=False,
            metavar="URL",
        ),
        Field(
            "services",
            "What to copy",
            among=(("caldav", "Calendars"), ("carddav", "Address books")),
            metavar="S,…",
        ),
        Field("password", "Password", secret=True),
        Field(
            "ca_file",
            "CA file",
            "Only for a private certificate.",
            files="Certificates (*.pem *.crt);;All files (*)",
        ),
        Field(
            "allowed_hosts",
            "Further hosts that may get the password",
            "A terminal asks about each instead.",
            metavar="HOST,…",
        ),
    ),
    prepare="login:prepare",
    login="login:log_in",
    offer="login:offer",
    services=(
        ServiceSpec(
            name="caldav",
            title="Calendars",
            content=Content.EVENTS,
            source="source:CalendarSource",
            two_way=True,
            has_trash=False,
            makes_collections=True,
            codec="codec:EventCodec",
            limits=settings.Dav,
            lists_online=True,
        ),
        ServiceSpec(
            name="carddav",
            title="Address books",
            content=Content.CONTACTS,
            source="source:ContactSource",
            two_way=True,
            has_trash=False,
            makes_collections=True,
            codec="codec:ContactCodec",
            limits=settings.Dav,
            lists_online=True,
        ),
    ),
    more_limits={"dav_paced": settings.DavPaced},
)
