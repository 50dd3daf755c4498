"""Who a domain's users are and were. It is a file in the domain's folder, so all workers see it."""

import glob
import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import msgspec
from filelock import FileLock
from msgspec import Meta, Struct
from msgspec.structs import replace

from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core import messages
from desktopsync.core.accounts import Account, Delegation, Domain
from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.messages import msg
from desktopsync.core.status import Fault
from desktopsync.engine.account import folder_path
from desktopsync.mirror.disk import Disk, disk_error
from desktopsync.mirror.folder import DOMAIN_PRIVATE, AccountFolder
from desktopsync.mirror.names import folded, safe_name

_LOCK_WITHIN_S = 60


class Person(Struct, frozen=True):
    """As a listing has them. A list of addresses knows no `google_id`."""

    address: str
    google_id: str = ""
    active: bool = True
    mailbox: bool = True


class Member(Struct, frozen=True):
    identity: str
    """In the marker of their folder. It and the folder never change."""
    folder: Annotated[str, Meta(pattern=r"\A[^./\\\x00][^/\\\x00]*\Z")]
    person: Person
    former: tuple[str, ...] = ()
    """Their earlier addresses, so that `skip` holds across a rename."""


class Roster(Struct, frozen=True):
    members: tuple[Member, ...] = ()
    fault: Fault | None = None
    """Why the last look failed."""


def roster_file(name: str, domain: Domain) -> Path:
    return folder_path(name, domain) / DOMAIN_PRIVATE / "users.json"


def is_present(path: Path) -> bool:
    """Whether its disk is there. The domain's folder is no proof: it may be the mount point."""
    markers = glob.iglob("*/.desktopsync/*", root_dir=path.parents[1])
    return os.path.isdir(path.parent) or any(markers)


def read(path: Path) -> Roster | None:
    try:
        return messages.decode(path.read_bytes(), Roster)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise disk_error(error, path) from error
    except (msgspec.DecodeError, UnicodeError):
        raise SyncError(
            msg("The list of users in {path} is damaged.", path=path),
            remedy=msg("Restore it from a backup, or delete it to have it made again."),
        ) from None


@contextmanager
def locked(path: Path, timeout_s: float = _LOCK_WITHIN_S) -> Iterator[None]:
    """Hold it from reading the roster to writing it."""
    try:
        path.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with FileLock(path.with_name("lock"), timeout=timeout_s, mode=0o600):
            yield
    except TimeoutError:
        raise Busy(
            msg("Another DesktopSync is listing the users in {folder}.", folder=path.parents[1]),
            remedy=msg("Try again."),
        ) from None
    except OSError as error:
        raise disk_error(error, path.parent) from error


class Busy(SyncError):
    """Another process holds the roster's lock."""


def write(path: Path, value: object) -> None:
    temporary = path.with_suffix(".tmp")
    temporary.unlink(missing_ok=True)
    Disk().replace(str(path), str(temporary), [messages.encode(value), b"\n"])


def erase(path: Path) -> None:
    """The domain's folder goes too, if that leaves it empty."""
    shutil.rmtree(path.parent, ignore_errors=True)
    with suppress(OSError):
        path.parents[1].rmdir()


def updated(old: Sequence[Member], people: Sequence[Person], root: Path) -> tuple[Member, ...]:
    """`people` is a complete listing. Whoever it lacks has left, and keeps their folder."""
    members = [replace(m, person=replace(m.person, active=False)) for m in old]
    by_id = {m.person.google_id: n for n, m in enumerate(old) if m.person.google_id}
    # Matching by address is for lists, and for a change between a list and the Directory.
    in_order = sorted(enumerate(old), key=lambda each: each[1].person.active)
    by_address = {m.person.address: n for n, m in in_order}
    taken = {folded(member.folder) for member in old}
    for listed in people:
        person = listed
        place = by_id.get(person.google_id)
        if place is None and (place := by_address.pop(person.address, None)) is not None:
            before = old[place].person
            if not person.google_id:
                person = replace(person, google_id=before.google_id)
            elif before.google_id or not before.active:
                place = None
        if place is not None:
            had = {*old[place].former, old[place].person.address} - {person.address}
            members[place] = replace(old[place], person=person, former=tuple(sorted(had)))
        elif person.active:
            members.append(_newcomer(person, root, taken))
    return tuple(members)


def accounts(name: str, domain: Domain, members: Sequence[Member]) -> dict[str, Account]:
    root = folder_path(name, domain)
    skipped = {each.strip().lower() for each in domain.skip}
    resumed = set(domain.resumed)
    found: dict[str, Account] = {}
    pattern = acting_as(name, domain, "")
    assert pattern.delegation
    # Of those who have had an address, the latest gets the plain name.
    latest_first = members[::-1]
    for member in sorted(latest_first, key=lambda m: (m.person.address, not m.person.active)):
        person = member.person
        mark = _mark(member.identity + member.folder)
        services = tuple(s for s in domain.services if person.mailbox or s != "gmail")
        title, addresses = f"{name}/{person.address}", (person.address, *member.former)
        wanted = domain.enabled and person.active and skipped.isdisjoint(addresses)
        found[f"{title} ({mark[:8]})" if title in found else title] = replace(
            pattern,
            id=f"{domain.id or name}-{mark}",
            folder=str(root / member.folder),
            user=person.address,
            enabled=wanted and bool(services),
            services=services or domain.services,
            delegation=replace(
                pattern.delegation,
                identity=member.identity,
                google_id=person.google_id if domain.admin else "",
                paused=domain.paused and resumed.isdisjoint(addresses),
            ),
        )
    return found


def acting_as(name: str, domain: Domain, address: str, google_id: str = "") -> GoogleAccount:
    return GoogleAccount(
        user=address,
        client_id=domain.client_id,
        project=domain.project,
        api_url=domain.api_url,
        services=domain.services,
        drive=domain.drive,
        review_above=domain.review_above,
        delegation=Delegation(
            domain=name,
            key_id=domain.id or name,
            key_command=domain.key_command,
            services=domain.services,
            admin=domain.admin,
            identity=f"{address} at Google",
            google_id=google_id,
        ),
    )


def _newcomer(person: Person, root: Path, taken: set[str]) -> Member:
    identity = f"{f'user {person.google_id}' if person.google_id else person.address} at Google"
    folder = safe_name(person.address)
    if folded(folder) in taken or _is_anothers(root / folder, identity):
        folder = f"{folder} ({_mark(identity)[:8]})"
    taken.add(folded(folder))
    return Member(identity, folder, person)


def _is_anothers(path: Path, identity: str) -> bool:
    """The markers outlast a roster that was lost."""
    try:
        if path.exists():
            AccountFolder(path, "", identity, Disk()).check_free()
    except BadInput:
        return True
    return False


def _mark(identity: str) -> str:
    return hashlib.sha256(identity.encode()).hexdigest()[:16]
