"""The permissions that each Google service needs."""

from collections.abc import Collection

_AUTH = "https://www.googleapis.com/auth/"
SCOPES = {
    "gmail": (f"{_AUTH}gmail.readonly",),
    "calendar": (f"{_AUTH}calendar.events.readonly", f"{_AUTH}calendar.calendarlist.readonly"),
    "contacts": (f"{_AUTH}contacts.readonly",),
    "drive": (f"{_AUTH}drive.readonly",),
}
# Each allows reading too. Gmail's cannot delete for good; drive.file sees only an app's own files.
WRITE_SCOPES = {
    "gmail": (f"{_AUTH}gmail.modify",),
    "calendar": (f"{_AUTH}calendar.events", f"{_AUTH}calendar.calendarlist.readonly"),
    "contacts": (f"{_AUTH}contacts",),
    "drive": (f"{_AUTH}drive",),
}
# By a service's `making_permission`. This one gives no right to the calendars that exist.
MAKING_SCOPES = {"calendars": (f"{_AUTH}calendar.app.created",)}
FULL_MAIL_SCOPE = "https://mail.google.com/"  # IMAP accepts no narrower one
# Contacts alone of the services cannot tell whose they are, and the others may be declined.
ADDRESS_SCOPE = f"{_AUTH}userinfo.email"
_IMPLIED = {  # broader ones, which only other programs ask for
    f"{_AUTH}calendar": (*WRITE_SCOPES["calendar"], *MAKING_SCOPES["calendars"]),
    f"{_AUTH}calendar.readonly": SCOPES["calendar"],
}


def with_implied(scopes: Collection[str]) -> list[str]:
    return sorted(set(scopes).union(*(_IMPLIED.get(scope, ()) for scope in scopes)))


def needed_by_service(fast: bool, two_way: Collection[str]) -> dict[str, tuple[str, ...]]:
    needs = {name: (WRITE_SCOPES if name in two_way else SCOPES)[name] for name in SCOPES}
    needs |= {name: scopes for name, scopes in MAKING_SCOPES.items() if name in two_way}
    return (needs | {"gmail": (FULL_MAIL_SCOPE,)}) if fast else needs
