"""Which sources an undo or a put-back writes to, and what it asks of each."""

import os
from collections import defaultdict
from pathlib import Path, PurePosixPath

from msgspec import Struct

from desktopsync.core import registry
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, term, with_command
from desktopsync.core.status import Errand
from desktopsync.daemon.history.logs import FoundChange, Logs
from desktopsync.engine.account import LiveAccount
from desktopsync.jobs.restoring.origin import Origin, takers
from desktopsync.mirror.folder import REMOVED


class Write(Struct, frozen=True):
    account: LiveAccount
    service: str
    errand: Errand
    makes_collections: bool = False
    """It is known only for a service that needs a permission for that."""

    @property
    def permissions(self) -> list[str]:
        making = registry.service(self.service).making_permission
        return [self.service, making] if self.makes_collections else [self.service]


def to_undo(logs: Logs, ids: list[str], items: list[int] | None = None) -> list[Write]:
    by_source: dict[tuple[LiveAccount, str], list[FoundChange]] = defaultdict(list)
    for change in logs.find(ids):
        if change.summary.purged:
            raise BadInput(
                msg("The change {id} was purged, so it cannot be undone.", id=change.summary.id)
            )
        by_source[change.account, change.service].append(change)
    writes = []
    chosen = set(items or ())
    for (account, service), changes in by_source.items():
        starts = (start for c in changes for start, _ in c.index.every_line(c.summary))
        lines = tuple(sorted(chosen.intersection(starts))) if chosen else ()
        own = tuple(change.summary.id for change in changes)
        errand = Errand("restore", str(account.path), changes=own, lines=lines)
        makes = bool(registry.service(service).making_permission) and any(
            line.before and _lacks_collection(account, line.before.path)
            for change in changes
            for _, line in change.index.every_line(change.summary)
        )
        if lines or items is None:
            writes.append(Write(account, service, errand, makes))
    if not writes or chosen.difference(*(write.errand.lines for write in writes)):
        raise BadInput(
            msg("Those are not items of that change."), remedy=msg("Choose from its items.")
        )
    return writes


def to_put_back(logs: Logs, paths: list[str]) -> list[Write]:
    by_source: dict[tuple[LiveAccount, str], list[str]] = defaultdict(list)
    for path in dict.fromkeys(paths):
        account, inside = _removed(logs, path)
        below = [inside]
        if inside == REMOVED:
            tops = Origin(str(account.path / REMOVED), account.path).tops()
            below = [f"{REMOVED}/{top}" for top in tops]
        for each in below:
            top = each.split("/")[1]
            if not (service := takers(account.config.services).get(top)):
                raise BadInput(
                    msg("{service} is off for {name}.", service=term(top), name=account.name),
                    remedy=msg("Turn it on first."),
                )
            by_source[account, service].append(each)
    if not by_source:
        raise BadInput(msg("There is nothing to put back."))
    return [
        Write(
            account,
            service,
            Errand("restore", str(account.path), paths=tuple(own)),
            bool(registry.service(service).making_permission)
            and any(_lacks_collection(account, each) for each in _collections(account, own)),
        )
        for (account, service), own in by_source.items()
    ]


def _removed(logs: Logs, path: str) -> tuple[LiveAccount, str]:
    """Its path from the copy's root. What is gone may also be named by the path that it had."""
    account, inside = logs.owner(path) or (None, Path())
    if account and (trouble := logs.trouble(account)):
        raise trouble
    if account and not os.path.lexists(path) and os.path.exists(account.path / REMOVED / inside):
        inside = REMOVED / inside
    if not account or inside.parts[:1] != (REMOVED,):
        raise BadInput(
            msg("{path} is not in the Removed folder of any account.", path=path),
            remedy=msg("Only what was removed can be put back."),
        )
    origin = Origin(str(account.path / inside), account.path)
    if not any(any(origin.asked(content.value)) for content in registry.Content):
        raise BadInput(
            msg("{path} is or holds no removed message, event, contact, file or page.", path=path),
            remedy=with_command(msg("To see what was removed, run: desktopsync changes")),
        )
    return account, inside.as_posix()


def _collections(account: LiveAccount, paths: list[str]) -> list[str]:
    """Paths that name each collection which `paths` of Removed/ reach, as outside it."""
    whole = [account.path / path for path in paths]
    below = [child for top in whole if top.parent.name == REMOVED for child in top.glob("*")]
    return [each.relative_to(account.path / REMOVED).as_posix() for each in (*whole, *below)]


def _lacks_collection(account: LiveAccount, path: str) -> bool:
    return not account.path.joinpath(*PurePosixPath(path).parts[:2]).exists()
