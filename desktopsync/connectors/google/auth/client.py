"""An OAuth client's file, and the addresses that may be trusted with its secrets."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from desktopsync.config import built_in
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, term
from desktopsync.net.proxy import is_loopback

# By name, because other hosts under these domains serve what any customer uploads.
_HOSTS = (
    "accounts.google.com",
    "oauth2.googleapis.com",
    "www.googleapis.com",
    "gmail.googleapis.com",
    "admin.googleapis.com",
)
# So plain that every parser, a browser's too, finds the same host in it.
_PLAIN_URL = re.compile(r"https?://[\w.:\[\]-]+(/[\w./~-]*)?", re.ASCII)
_LARGEST_FILE = 100_000
_DOWNLOAD = msg(
    "In the Google Cloud console, create an OAuth client of type Desktop app and download its JSON."
)

_Word = Annotated[str, Meta(pattern=r"\A[!-~]{1,500}\Z")]


class OAuthClient(Struct, frozen=True):
    client_id: _Word
    client_secret: _Word
    auth_uri: str
    token_uri: str
    project: Annotated[str, Meta(pattern=r"\A[!-~]{0,500}\Z")] = msgspec.field(
        default="", name="project_id"
    )

    def __repr__(self) -> str:
        return f"OAuthClient({self.client_id!r})"


def check_url(url: str) -> None:
    """Raise BadInput unless `url` is Google's, over TLS, or on this computer."""
    with suppress(ValueError):
        parts = urlsplit(url)
        port = parts.port
        host = parts.hostname
        at_google = parts.scheme == "https" and host in _HOSTS and port in (None, 443)
        if _PLAIN_URL.fullmatch(url) and (at_google or is_loopback(host)):
            return
    raise BadInput(
        msg(
            "{url!r} is not an address of Google's or of this computer, so it gets no login.",
            url=url[:200],
        ),
        remedy=msg("Use Google's own https:// address, or one such as http://127.0.0.1:8080."),
    )


def read_client_file(path: Path, shown_as: str = "") -> OAuthClient:
    name = shown_as or str(path)
    match read_json(path, name, msg("an OAuth client"), _DOWNLOAD):
        case {"installed": installed}:
            try:
                client = msgspec.convert(installed, OAuthClient)
            except (msgspec.ValidationError, UnicodeError) as error:
                message = msg(
                    "{path} is not a whole OAuth client: {error}.", path=name, error=error
                )
                raise _wrong(message) from None
        case {"web": _}:
            raise _wrong(msg("{path} is for a web application, not a desktop app.", path=name))
        case {"type": "service_account"}:
            raise _wrong(msg("{path} is a service account's key, not an OAuth client.", path=name))
        case _:
            raise _wrong(msg("{path} is not an OAuth client file.", path=name))
    try:
        check_url(client.auth_uri)
        check_url(client.token_uri)
    except BadInput as error:
        raise _wrong(msg("In {path}: {message}", path=name, message=error.message)) from None
    return client


def built_in_client() -> OAuthClient | None:
    file = built_in.google_client_file()
    return read_client_file(file) if file else None


def read_json(path: Path, name: str, what: str, remedy: str) -> object:
    """Messages call the file `name`."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise BadInput(
            msg("Cannot read {path}: {reason}.", path=name, reason=term(error.strerror)),
            remedy=msg("Give the path of the JSON file of {what}.", what=what),
        ) from error
    if len(data) > _LARGEST_FILE:
        message = msg(
            "{path} is over {size} kB, too large for {what}.",
            path=name,
            size=_LARGEST_FILE // 1000,
            what=what,
        )
        raise _wrong(message, remedy)
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        message = msg("{path} is not JSON (line {line}).", path=name, line=error.lineno)
        raise _wrong(message, remedy) from None
    except (ValueError, RecursionError):
        raise _wrong(msg("{path} is not JSON.", path=name), remedy) from None


def _wrong(message: str, remedy: str = _DOWNLOAD) -> BadInput:
    return BadInput(message, remedy=remedy)
