"""Web addresses and hosts, as people type them and are shown them."""

import re
from contextlib import suppress
from urllib.parse import urlsplit, urlunsplit

from desktopsync.connectors.dav.settings import origin_of
from desktopsync.connectors.mail.autoconfig.address import host_name
from desktopsync.core.errors import BadInput, HostNotAllowed
from desktopsync.core.messages import msg, with_command

_SECURE = re.compile(r"\A(?:cal|card|web)?davs://", re.IGNORECASE)
_LONGEST = 2000


def tidy_url(pasted: str) -> str:
    """Messages do not repeat it, since it may hold a password."""
    text = _SECURE.sub("https://", pasted.strip().strip("<>\"'"))
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"https://{text}")
        if url.scheme in ("webcal", "webcals") or url.path.lower().endswith(".ics"):
            raise BadInput(
                msg("That is the address of a calendar's feed, or of one event."),
                remedy=with_command(
                    msg("For a feed, run: desktopsync add ical NAME"),
                    msg("For a feed, go back and choose Calendar feed."),
                ),
            )
        if "@" in url.netloc:
            raise BadInput(
                msg("The server's address has a user name or a password in it."),
                remedy=msg("Leave out the @ and what comes before it."),
            )
        name = url.hostname or ""
        host = f"[{name}]" if ":" in name else host_name(name)
        if host and url.scheme in ("http", "https") and len(text) <= _LONGEST:
            netloc = f"{host}:{url.port}" if url.port else host
            whole = urlunsplit((url.scheme, netloc, url.path or "/", url.query, ""))
            if origin_of(whole):
                return whole
            if url.scheme == "http":
                raise BadInput(
                    msg(
                        "The address starts with http://, which would show the password to others."
                    ),
                    remedy=msg("Write https:// instead."),
                )
    raise BadInput(
        msg("That is not the address of a server."),
        remedy=msg("Write it as in https://cloud.example.com"),
    )


def tidy_origin(typed: str) -> str:
    """Of an allowed host. One that starts with *. covers a whole domain."""
    plain = typed.replace("*.", "any.", 1)
    origin = origin_of(tidy_url(plain))
    return origin if plain == typed else origin.replace("any.", "*.", 1)


def shown(url: str) -> str:
    """Its host, with the port and the scheme only if they are unusual."""
    return origin_of(url).removeprefix("https://")


def host_of(pasted: str) -> str:
    return re.split("[/:?#]", pasted.strip().split("://", 1)[-1])[0]


def is_plain(host: str) -> bool:
    """It cannot pass for another, nor stand for many."""
    return host.isascii() and "*" not in host


def not_allowed(url: str, named_in: str) -> BadInput:
    host = shown(url)
    if not is_plain(host):
        return BadInput(
            msg("The server points to an address that is not valid, so no login was sent there."),
            remedy=msg("Check the address, or ask whoever runs the server."),
        )
    return HostNotAllowed(
        msg("{host} is named in {place}, and wants your login.", host=host, place=named_in),
        remedy=with_command(
            msg("If it belongs to your provider, add: --allowed-hosts {host}", host=host),
            msg("Allow it only if it belongs to your provider."),
        ),
        host=host,
    )
