"""Verify's verdicts on items, from comparing each file with its digest."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec.structs import replace

from desktopsync.core.messages import msg
from desktopsync.core.plan import Send
from desktopsync.core.source import Source
from desktopsync.core.status import Finding
from desktopsync.jobs.findings import (
    CHANGED,
    DAMAGED,
    DISMISSED,
    HARMS,
    INTACT,
    MISSING,
    NEW,
    Verdicts,
)
from desktopsync.jobs.verify_mail import MailCheck
from desktopsync.mirror.disk import digest_of, stamp_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.maildir.copy import MailCopy


class ItemCheck:
    """For one run of verify, a batch at a time. The items of a batch are of one collection."""

    def __init__(self) -> None:
        self.dismissed: dict[tuple[int, str], str] = {}
        """The causes of the dismissed problems, by collection and id."""
        self._mail = MailCheck()
        self._damaged: list[Item] = []

    def run(
        self, copy: Copy, source: Source | None, pool: ThreadPoolExecutor, items: list[Item]
    ) -> list[Finding]:
        """Without a `source`, the files are checked against what the last sync saw."""
        self._damaged = []
        listed = source is None or items[0].collection in copy.workspace.selected
        read = _read(copy, pool, [i for i in items if i.name or i.version is None or listed])
        verdicts: Verdicts = {}
        for item, found in read:
            if item.version is None:
                _check_absent(copy, item, found, verdicts)
            elif item.name or not item.parked:
                verdicts[item] = _verdict(copy, item, found)
                if verdicts[item][0] == DAMAGED and source:
                    # Removed/ knows a damaged file by what it holds now.
                    self._damaged.append(replace(item, digest=found or b""))
        _refresh_stamps(copy, [item for item, (label, _) in verdicts.items() if label == INTACT])
        titles = {}
        if isinstance(copy, MailCopy):
            titles = self._mail.run(copy, source if listed else None, verdicts)
        for item, (label, _) in verdicts.items():
            if label == MISSING and (cause := self.dismissed.get((item.collection, item.id))):
                verdicts[item] = DISMISSED, cause
        return [
            Finding(
                label, copy.layout.shown_path(item), detail, titles.get(item) or _title(copy, item)
            )
            if detail
            else Finding(label, "")
            for item, (label, detail) in verdicts.items()
        ]

    def prepare_repair(self, copy: Copy) -> None:
        """Of the last batch, so that the next sync downloads what was wrong."""
        if not copy.workspace.read_only:
            copy.store.doubts.disown(self._mail.reused)
            copy.layout.set_aside(self._damaged + self._mail.differing)


def _read(
    copy: Copy, pool: ThreadPoolExecutor, items: list[Item]
) -> list[tuple[Item, bytes | None]]:
    """Each with its file's digest. Kept mail is read with the other only copies."""

    def digest(item: Item) -> bytes | None:
        with suppress(OSError):  # a bad sector is what this is for
            return digest_of(copy.workspace.at(item.path)) if item.name else None
        return None

    items = [i for i in items if not (i.name and i.version is None and i.base_version is None)]
    read = list(zip(items, pool.map(digest, items), strict=True))
    copy.workspace.folder.marker()
    if any(
        found is None and i.name and not copy.workspace.executor.exists(i.path) for i, found in read
    ):
        if copy.workspace.collections:  # a mail program may just have renamed it
            copy.layout.scan(thorough=False)
        afresh = [(copy.store.item(i.collection, i.id) or i, i, found) for i, found in read]
        read = [(now, found if now == was else digest(now)) for now, was, found in afresh]
    return read


def _check_absent(copy: Copy, item: Item, found: bytes | None, verdicts: Verdicts) -> None:
    """The service no longer has it, so any harm is for the record of only copies."""
    if not item.name:
        if isinstance(copy, MailCopy) and not item.lost_at:
            copy.layout.forget([item])
    elif found == item.digest:
        verdicts[item] = INTACT, ""
    elif _is_edit(copy, item, found):
        verdicts[item] = CHANGED, msg("The service does not have it like this.")
    else:
        copy.store.only_copies.enter_unknown([item.path], item.digest)


def _verdict(copy: Copy, item: Item, found: bytes | None) -> tuple[str, str]:
    if not item.name:
        if item.lost_at and (
            not copy.workspace.collections or Send.DISCARD in copy.layout.step(item).sends
        ):
            return CHANGED, msg("It was deleted here, and that is yet to be sent.")
        if item.digest:
            return MISSING, HARMS["gone"]
        return (MISSING, msg("It is not downloaded.")) if _is_overdue(copy, item) else (NEW, "")
    if _is_edit(copy, item, found):
        return CHANGED, msg("The service does not have it like this.")
    if found is None:
        return DAMAGED, HARMS["unreadable" if copy.workspace.executor.exists(item.path) else "gone"]
    if found != item.digest:
        return DAMAGED, HARMS["damaged"]
    if item.version != item.base_version and item.base_version is not None and not item.parked:
        newer = msg("The service has a newer version.")
        return (MISSING, newer) if _is_overdue(copy, item) else (NEW, "")
    return INTACT, ""


def _is_overdue(copy: Copy, item: Item) -> bool:
    return bool(item.attempts) or copy.store.overdue.has(item)


def _is_edit(copy: Copy, item: Item, found: bytes | None) -> bool:
    """In a copy that only downloads, an attachment or a file that is empty now is nobody's work."""
    if not copy.layout.is_own_work(item, found):
        return False
    with suppress(OSError):
        return bool(
            copy.workspace.sending
            or (not item.owner and os.path.getsize(copy.workspace.at(item.path)))
        )
    return False


def _refresh_stamps(copy: Copy, intact: list[Item]) -> None:
    """Copying a folder gives its files new times, after which damage would pass for an edit."""
    stamps = []
    for item in intact:
        with suppress(OSError):
            if item.place and not copy.workspace.sending:
                stamps.append((item, stamp_of(os.lstat(copy.workspace.at(item.path)))))
    copy.store.set_stamps([(item, stamp) for item, stamp in stamps if stamp != item.stamp])


def _title(copy: Copy, item: Item) -> str:
    return copy.workspace.title(item.path) if item.name else ""
