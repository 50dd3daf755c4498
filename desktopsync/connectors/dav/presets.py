"""What resources/providers.toml knows of calendars and contacts."""

from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from desktopsync.connectors.dav.settings import SERVICES, origin_of
from desktopsync.connectors.mail.autoconfig import presets
from desktopsync.connectors.mail.autoconfig.presets import Preset
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, sentences, term, with_command


def starts(preset: Preset) -> dict[str, str]:
    """By service."""
    return {service: url for service in SERVICES if (url := getattr(preset.dav, service))}


def origins(preset: Preset) -> list[str]:
    """Where the password may go."""
    return [*map(origin_of, starts(preset).values()), *preset.dav.hosts]


def of_url(url: str) -> Preset | None:
    origin = origin_of(url)
    return next(
        (each for each in presets.every() if any(fnmatchcase(origin, o) for o in origins(each))),
        None,
    )


def is_deeper(preset: Preset, url: str) -> bool:
    """It says more than which provider it is."""
    paths = {urlsplit(start).path.strip("/") for start in starts(preset).values()}
    return urlsplit(url).path.strip("/") not in {"", *paths}


def not_offered(preset: Preset) -> BadInput:
    name = term(preset.name)
    elsewhere = msg("If the address is your login at another provider, give that one's server.")
    commands = with_command(msg("See: {command}", command="desktopsync add --help"))
    return BadInput(
        msg("Calendars and contacts at {name} cannot be copied with a password.", name=name)
        if preset.dav.instead
        else msg("No server for calendars or contacts is known at {name}.", name=name),
        remedy=sentences(term(preset.dav.instead), elsewhere, preset.dav.instead and commands),
    )
