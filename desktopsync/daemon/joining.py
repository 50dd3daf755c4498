"""Ties a profile to its fleet's database, by a file beside config.yaml."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from desktopsync.auth.vault import Vault
from desktopsync.config import file
from desktopsync.config.profile import Profile
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, term
from desktopsync.core.settings import Settings

if TYPE_CHECKING:
    from desktopsync.fleet.member import FleetMember


def database_of(profile: Profile) -> str | None:
    """None unless the profile is a fleet's."""
    text = file.read_text(profile.fleet_file)
    return text and text.strip()


def record(profile: Profile, url: str) -> None:
    if database_of(profile) == url:
        return
    try:
        file.write(profile.fleet_file, f"{url}\n")
    except OSError as error:
        raise BadInput(
            msg(
                "{fleet_file} cannot be written: {reason}.",
                fleet_file=profile.fleet_file,
                reason=term(error.strerror),
            ),
            remedy=msg("Write the database's address into it yourself, as given to --database."),
        ) from error


@contextmanager
def joined(url: str, settings: Callable[[], Settings], vault: Vault) -> Iterator["FleetMember"]:
    if not (find_spec("procrastinate") and find_spec("psycopg")):
        raise BadInput(
            msg("A fleet needs Procrastinate and Psycopg, which are not installed."),
            remedy=msg('In the checkout, run: pip install ".[fleet]"'),
        )
    from desktopsync.fleet.database import Database
    from desktopsync.fleet.member import FleetMember

    with closing(Database(url)) as database:
        yield FleetMember(database, settings, vault)
