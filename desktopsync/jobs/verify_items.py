"""Verify's verdicts on items: each file against its digest, and each message against the server."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from desktopsync.core.errors import ItemRejected, Throttled, Transient
from desktopsync.core.model import Failed, Fetched
from desktopsync.core.plan import Send
from desktopsync.core.source import Source
from desktopsync.core.status import Finding
from desktopsync.formats.mail.letter import normal
from desktopsync.formats.mail.titles import mail_title, read_header
from desktopsync.jobs.findings import (
    CHANGED,
    DAMAGED,
    HARMS,
    INTACT,
    MISSING,
    NEW,
    UNCONFIRMED,
    UNLISTED,
)
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import digest_of, stamp_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.copy import CONFIRMING_S, Copy
from desktopsync.sync.layouts.maildir import imported
from desktopsync.sync.layouts.maildir.copy import MailCopy
from desktopsync.sync.layouts.maildir.reused_ids import ReusedIds
from desktopsync.sync.layouts.samples import samples

_MOST_FETCHED_FOR_TITLES, _MOST_WRONG_SIZES, _NEWEST = 100, 20, 50
_WRONG_SIZES = "wrong sizes"
_DIFFERS = "The service has it with other content."

_Verdicts = dict[Item, tuple[str, str]]
"""Each item's label and detail."""


class ItemCheck:
    """For one run of verify, a batch at a time. The items of a batch are of one collection."""

    def __init__(self) -> None:
        self._fetched_for_titles = 0
        self._confirming_s = 0.0
        self._newest: dict[int, set[str]] = {}
        """By collection. Finding them reads all its items."""
        self._damaged: list[Item] = []
        self._reused: list[Item] = []

    def run(
        self, copy: Copy, source: Source | None, pool: ThreadPoolExecutor, items: list[Item]
    ) -> list[Finding]:
        """Without a `source`, the files are checked against what the last sync saw."""
        key, self._damaged, self._reused = items[0].collection, [], []
        listed = source is None or key in copy.selected
        read = _read(copy, pool, [i for i in items if i.name or i.version is None or listed])
        verdicts: _Verdicts = {}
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
            verdicts |= {i: (UNCONFIRMED, "") for i in _intact(verdicts) if _is_stand_in(i)}
            if source and listed:
                self._compare(copy, source, verdicts)
                titles = self._titles(copy, source, verdicts)
        return [
            Finding(label, copy.whereabouts(item), detail, titles.get(item) or _title(copy, item))
            if detail
            else Finding(label, "")
            for item, (label, detail) in verdicts.items()
        ]

    def prepare_repair(self, copy: Copy) -> None:
        """Of the last batch, so that the next sync downloads what was wrong."""
        if not copy.read_only:
            copy.store.doubts.disown(self._reused)
            copy.set_aside(self._damaged)

    def _compare(self, copy: MailCopy, source: Source, verdicts: _Verdicts) -> None:
        try:
            if source.reuses_ids and (stored := _intact(verdicts)):
                self._compare_sizes(copy, source, stored, verdicts)
        except ItemRejected as error:
            verdicts |= {item: (UNLISTED, str(error)) for item in _intact(verdicts)}
        stand_ins = [item for item, (label, _) in verdicts.items() if label == UNCONFIRMED]
        with suppress(Throttled):
            while stand_ins and self._confirming_s < CONFIRMING_S:
                started, size = copy.context.clock.now(), imported.confirming_size(source)
                some, stand_ins = stand_ins[:size], stand_ins[size:]
                with samples(copy, source, some) as found:
                    same = [i for i, o in found if _has(o, i.digest)]
                    self._note_differing(
                        [i for i, o in found if isinstance(o, Fetched) and i not in same], verdicts
                    )
                verdicts |= dict.fromkeys(same, (INTACT, ""))
                if not copy.read_only:
                    copy.mark_confirmed(same)
                self._confirming_s += copy.context.clock.now() - started

    def _compare_sizes(
        self, copy: MailCopy, source: Source, stored: list[Item], verdicts: _Verdicts
    ) -> None:
        """A message whose size or arrival time is not the server's has its header compared, as has
        one whose time the server does not tell. If that is the same, only a download can tell."""
        store, by_id = copy.store, {item.id: item for item in stored}
        key, entries = stored[0].collection, [item.entry() for item in stored]
        exact = (store.memos.get(_WRONG_SIZES, int) or 0) < _MOST_WRONG_SIZES
        if key not in self._newest:
            self._newest[key] = {item.id for item in store.doubts.newest(key, _NEWEST)}
        unlike, sizes = [], {}
        for head in source.describe(copy.collections[key], entries, headers=False):
            item = by_id[head.id]
            if exact and head.size not in (_size(copy, item), item.size):
                sizes[item] = head.size
            named = maildir.parse(item.name or "")
            late = not head.arrived_at or (named and named.arrived_at != head.arrived_at)
            if item in sizes or late or item.id in self._newest[key]:
                unlike.append(item)
        self._reused = ReusedIds(copy, source).others(unlike) if unlike else []
        for item in self._reused:
            verdicts[item] = MISSING, "The service has another message under its id."
        if self._reused:
            store.doubts.doubt(key)
        resized = [item for item in sizes if item not in self._reused]
        while resized and (wrong := store.memos.get(_WRONG_SIZES, int) or 0) < _MOST_WRONG_SIZES:
            some, resized = resized[:_MOST_WRONG_SIZES], resized[_MOST_WRONG_SIZES:]
            with samples(copy, source, some) as found:
                for item, outcome in found:
                    if isinstance(outcome, Failed):
                        verdicts[item] = MISSING, f"{_DIFFERS} {outcome.error}"
                    elif isinstance(outcome, Fetched):
                        wrong += outcome.body.size != sizes[item]  # Exchange guesses at sizes
                        if _says_the_same(copy, item, outcome):
                            store.doubts.accept_size(item, sizes[item])
                        else:
                            self._note_differing([item], verdicts)
            store.memos.put(_WRONG_SIZES, wrong)

    def _note_differing(self, items: list[Item], verdicts: _Verdicts) -> None:
        verdicts |= dict.fromkeys(items, (DAMAGED, _DIFFERS))
        self._damaged += items

    def _titles(self, copy: MailCopy, source: Source, verdicts: _Verdicts) -> dict[Item, str]:
        """Of the messages that only the server can name."""
        faulty = (MISSING, DAMAGED)
        items = [item for item, (label, _) in verdicts.items() if label in faulty]
        titles = {}
        with suppress(ItemRejected, Transient, Throttled):
            if items and source.reuses_ids:
                collection, by_id = copy.collections[items[0].collection], {i.id: i for i in items}
                for head in source.describe(collection, [i.entry() for i in items], headers=True):
                    titles[by_id[head.id]] = mail_title(head.header, head.arrived_at)
                return titles
            most = _MOST_FETCHED_FOR_TITLES - self._fetched_for_titles
            items = [item for item in items if not item.name and not item.attempts][:most]
            self._fetched_for_titles += len(items)
            with samples(copy, source, items) as found:
                for item, outcome in found:
                    if isinstance(outcome, Fetched):
                        titles[item] = mail_title(
                            read_header(outcome.body.path), outcome.arrived_at
                        )
        return titles


def _read(
    copy: Copy, pool: ThreadPoolExecutor, items: list[Item]
) -> list[tuple[Item, bytes | None]]:
    """Each with its file's digest. Kept mail is read with the other only copies."""

    def digest(item: Item) -> bytes | None:
        with suppress(OSError):  # a bad sector is what this is for
            return digest_of(f"{copy.root}/{item.path}") if item.name else None
        return None

    items = [i for i in items if not (i.name and i.version is None and i.base_version is None)]
    read = list(zip(items, pool.map(digest, items), strict=True))
    copy.folder.marker()
    if any(found is None and i.name and not copy.executor.exists(i.path) for i, found in read):
        if copy.collections:  # a mail program may just have renamed it
            copy.scan(thorough=False)
        afresh = [(copy.store.item(i.collection, i.id) or i, i, found) for i, found in read]
        read = [(now, found if now == was else digest(now)) for now, was, found in afresh]
    return read


def _check_absent(copy: Copy, item: Item, found: bytes | None, verdicts: _Verdicts) -> None:
    """The service no longer has it, so any harm is for the record of only copies."""
    if not item.name:
        if isinstance(copy, MailCopy) and not item.lost_at:
            copy.forget([item])
    elif found == item.digest:
        verdicts[item] = INTACT, ""
    elif _is_edit(copy, item, found):
        verdicts[item] = CHANGED, "The service does not have it like this."
    else:
        copy.store.only_copies.enter_unknown([item.path], item.digest)


def _verdict(copy: Copy, item: Item, found: bytes | None) -> tuple[str, str]:
    if not item.name:
        if item.lost_at and (not copy.collections or Send.DISCARD in copy.step(item).sends):
            return CHANGED, "It was deleted here, and that is yet to be sent."
        if item.digest:
            return MISSING, HARMS["gone"]
        return (MISSING, "It is not downloaded.") if _is_overdue(copy, item) else (NEW, "")
    if _is_edit(copy, item, found):
        return CHANGED, "The service does not have it like this."
    if found is None:
        return DAMAGED, HARMS["unreadable" if copy.executor.exists(item.path) else "gone"]
    if found != item.digest:
        return DAMAGED, HARMS["damaged"]
    if item.version != item.base_version and item.base_version is not None and not item.parked:
        newer = "The service has a newer version."
        return (MISSING, newer) if _is_overdue(copy, item) else (NEW, "")
    return INTACT, ""


def _is_overdue(copy: Copy, item: Item) -> bool:
    return bool(item.attempts) or copy.store.overdue.has(item)


def _is_edit(copy: Copy, item: Item, found: bytes | None) -> bool:
    """In a copy that only downloads, an attachment or a file that is empty now is nobody's work."""
    return copy.is_own_work(item, found) and bool(
        copy.sending or (not item.owner and _size(copy, item))
    )


def _refresh_stamps(copy: Copy, intact: list[Item]) -> None:
    """Copying a folder gives its files new times, after which damage would pass for an edit."""
    stamps = []
    for item in intact:
        with suppress(OSError):
            if item.place and not copy.sending:
                stamps.append((item, stamp_of(os.lstat(f"{copy.root}/{item.path}"))))
    copy.store.set_stamps([(item, stamp) for item, stamp in stamps if stamp != item.stamp])


def _intact(verdicts: _Verdicts) -> list[Item]:
    return [i for i, (label, _) in verdicts.items() if label == INTACT and i.version is not None]


def _is_stand_in(item: Item) -> bool:
    return maildir.is_unconfirmed(item.name)


def _has(outcome: object, digest: bytes) -> bool:
    return isinstance(outcome, Fetched) and outcome.body.digest == digest


def _says_the_same(copy: Copy, item: Item, fetched: Fetched) -> bool:
    """A message that was sent from here may have other line ends than the server gave it."""
    if fetched.body.digest == item.digest:
        return True
    ours, theirs = Path(copy.root, item.path), Path(fetched.body.path)
    return normal(ours.read_bytes()) == normal(theirs.read_bytes())


def _size(copy: Copy, item: Item) -> int:
    with suppress(OSError):
        return os.path.getsize(f"{copy.root}/{item.path}")
    return 0


def _title(copy: Copy, item: Item) -> str:
    return copy.title(item.path) if item.name else ""
