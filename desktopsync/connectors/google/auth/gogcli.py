"""Taking over a login from what `gog auth tokens export` writes."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from desktopsync.connectors.google.auth.client import read_json
from desktopsync.connectors.google.auth.login import Grant, Login
from desktopsync.connectors.google.auth.scopes import with_implied
from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core.clock import Clock
from desktopsync.core.errors import BadInput, NeedsLogin
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg
from desktopsync.net.http import Http

_EXPORT = msg("Export the token with: gog auth tokens export ADDRESS --out FILE")


class Export(Struct, frozen=True):
    refresh_token: Annotated[str, Meta(pattern=r"\A[!-~]{1,2000}\Z")]
    scopes: list[str] | None = None

    def __repr__(self) -> str:
        return "Export()"


def read_export(path: Path) -> Export:
    try:
        return msgspec.convert(
            read_json(path, str(path), msg("a gogcli token export"), _EXPORT), Export
        )
    except (msgspec.ValidationError, UnicodeError):
        raise BadInput(
            msg("{path} is not a gogcli token export.", path=path), remedy=_EXPORT
        ) from None


def take_over(export: Export, account: GoogleAccount, client_secret: str, clock: Clock) -> str:
    """The string to keep in the vault, once Google has accepted the token from this client."""

    def secret(scopes: list[str], life_s: float | None = None) -> str:
        since = clock.now() if life_s else 0
        grant = Grant(client_secret, export.refresh_token, with_implied(scopes), since, life_s)
        return msgspec.json.encode(grant).decode()

    with closing(Http(Limits)) as http:
        try:
            tokens = Login("", account, lambda: secret([]), http, clock).refresh()
        except NeedsLogin:
            raise BadInput(
                msg("Google does not accept gogcli's token with this OAuth client."),
                remedy=msg(
                    "Give the client file that gogcli signed in with, and a fresh export. Or "
                    "leave the token out, and sign in with the browser."
                ),
            ) from None
    scopes = export.scopes or [] if tokens.scope is None else tokens.scope.split()
    return secret(scopes, tokens.refresh_token_expires_in)
