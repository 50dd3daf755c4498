"""Where a domain's users come from: the Directory, the settings or a file."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from desktopsync.config.file import read_text
from desktopsync.core.accounts import Domain
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.daemon.roster import Person, acting_as
from desktopsync.net.quota import Governor

_LARGEST_FILE = 10_000_000
_ADDRESS = re.compile(r"[\w.'+=&%-]{1,64}@[\w-]{1,63}(\.[\w-]{1,63}){1,8}")
_ONE_A_LINE = msg("Write one address on each line, and nothing else. A # starts a comment.")


def listed(
    name: str, domain: Domain, secret: Callable[[], str], governor: Governor
) -> list[Person]:
    """Everyone, or an error."""
    if sum(map(bool, (domain.admin, domain.users, domain.users_file))) != 1:
        raise BadInput(
            msg("The users of {name} must come from exactly one place.", name=name),
            remedy=msg(
                "Give an administrator (--admin), addresses (--user) or a file of addresses "
                "(--users-file)."
            ),
        )
    if path := users_file(domain):
        return _people(_lines(path))
    if not domain.admin:
        return _people(checked_address(text) for text in domain.users)
    from desktopsync.connectors.google.directory import Directory

    admin = replace(acting_as(name, domain, checked_address(domain.admin)), services=())
    meter = governor.meter("directory", user=admin.identity, project=domain.project)
    with closing(Directory(name, admin, secret, meter)) as directory:
        return [
            Person(
                u.primary_email.lower(), u.id, not (u.suspended or u.archived), u.is_mailbox_setup
            )
            for u in directory.users()
        ]


def users_file(domain: Domain) -> Path | None:
    return Path.home() / os.path.expanduser(domain.users_file) if domain.users_file else None


def _people(addresses: Iterable[str]) -> list[Person]:
    return [Person(address) for address in dict.fromkeys(addresses)]


def _lines(path: Path) -> list[str]:
    if (text := read_text(path, _LARGEST_FILE)) is None:
        raise BadInput(
            msg("There is no file {path}.", path=path),
            remedy=msg("Check the path of the users' file."),
        )
    # Spreadsheets and people leave quotes and separators around a single column.
    lines = (line.partition("#")[0].strip().strip('",; \t') for line in text.splitlines())
    found = [
        checked_address(line, msg("{path}, line {line}", path=path, line=n))
        for n, line in enumerate(lines, 1)
        if line
    ]
    if not found:  # as it is for a moment while it is saved
        raise BadInput(msg("{path} names no user.", path=path), remedy=_ONE_A_LINE)
    return found


def checked_address(text: str, where: str = "") -> str:
    if _ADDRESS.fullmatch(address := text.strip().lower()):
        return address
    if where:  # the wrong file may have been named, and hold a secret
        raise BadInput(
            msg("{where}: this is not one mail address.", where=where), remedy=_ONE_A_LINE
        )
    raise BadInput(
        msg("{text!r} is not a mail address.", text=text[:80]),
        remedy=msg("Write it as user@example.com"),
    )
