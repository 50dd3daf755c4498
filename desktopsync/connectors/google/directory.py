"""The users of a Workspace organization, from the Directory API."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct

from desktopsync.connectors.google.api import Denied, GoogleApi, Unusable
from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core.errors import SyncError, Transient
from desktopsync.core.messages import msg
from desktopsync.net.quota import Meter

_FIELDS = "nextPageToken,users(id,primaryEmail,suspended,archived,isMailboxSetup)"
_Text = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f\x7f-\x9f]{1,320}\Z")]


class User(Struct, frozen=True, rename="camel"):
    id: _Text
    primary_email: _Text
    suspended: bool = False
    archived: bool = False
    is_mailbox_setup: bool = False


class _Page(Struct, frozen=True, rename="camel"):
    users: list[User] = []
    next_page_token: str | None = None


class Directory:
    def __init__(
        self, name: str, admin: GoogleAccount, secret: Callable[[], str], meter: Meter
    ) -> None:
        self._admin, self._meter = admin.user, meter
        self._api = GoogleApi("Admin SDK", ("admin", "directory_v1"), name, admin, secret, meter)

    def users(self) -> list[User]:
        """All of them, or an error."""
        users: dict[str, User] = {}
        token, seen = None, set[str | None]()
        while token not in seen:
            seen.add(token)
            page = self._page(token)
            users |= {user.id: user for user in page.users}
            if not (token := page.next_page_token) and users:  # there is always the administrator
                return list(users.values())
        raise Unusable(msg("The Directory gave an incomplete list of users."))

    def close(self) -> None:
        self._api.close()

    def _page(self, token: str | None) -> _Page:
        try:
            return self._api.call(
                "users.list",
                _Page,
                customer="my_customer",
                maxResults=self._meter.limits.page_size,
                pageToken=token,
                fields=_FIELDS,
            )
        except Denied as error:
            if error.reason == "quotaExceeded":
                raise Transient(error.message) from None
            if error.status != 403:
                raise
            raise SyncError(
                msg(
                    "{admin} may not list the users. {message}",
                    admin=self._admin,
                    message=error.message,
                ),
                remedy=msg("Name an administrator whose role can read users."),
            ) from None
