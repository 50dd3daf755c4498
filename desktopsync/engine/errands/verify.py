"""Compares a fresh listing with the copy, and reads every file."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec.structs import replace

from desktopsync.core.plan import Send
from desktopsync.core.source import Source
from desktopsync.core.status import Errand
from desktopsync.core.tasks import Phase
from desktopsync.engine.copy import Copy
from desktopsync.engine.errands.base import Work
from desktopsync.engine.mail.copy import MailCopy
from desktopsync.engine.survey import Survey
from desktopsync.engine.sync import GaveWay, Result
from desktopsync.mirror.disk import digest_of
from desktopsync.state.ledger import Ledger
from desktopsync.state.rows import Item

INTACT, MISSING, DAMAGED, UNLISTED = "intact", "missing", "damaged", "not listed"
CHANGED, LOST = "changed here", "beyond repair"
_BATCH, _BATCH_BYTES, _READERS = 500, 200_000_000, 4
_START = -1, ""


class Verify(Work):
    def __init__(self, run: str, service: str, errand: Errand) -> None:
        super().__init__(run, service, errand)
        self._survey, self._listed = Survey(None), False
        self._removed: list[int] | None = None

    def _slice(self, copy: Copy, source: Source, ledger: Ledger) -> Result:
        copy.use(self._survey.collections)
        if not (self._listed or self._list(copy, source, ledger)):
            return GaveWay()
        store, turn, keys = copy.store, copy.turn, self._survey.chosen
        after = ledger.position(tuple[int, str]) or _START
        left = store.count_after(after)
        with ThreadPoolExecutor(_READERS, "verify") as pool:
            while items := _affordable(store.items_after(after, _BATCH)):
                turn.check_halt()
                after, left = (items[-1].collection, items[-1].id), left - len(items)
                items = [
                    i
                    for i in items
                    if i.name
                    or (i.version is not None and i.collection in keys)
                    or _was_only_copy(copy, i)
                ]
                found = list(pool.map(lambda item: self._read(copy, item), items))
                judged = self._judge(copy, ledger, list(zip(items, found, strict=True)), after)
                turn.report(Phase.PROCESSING, done=judged, left=max(0, left))
                if turn.should_give_way():
                    return GaveWay()
        if not self._read_removed(copy, ledger):
            return GaveWay()
        counts = ledger.counts()
        repairs = sum(counts.get(label, 0) for label in (MISSING, DAMAGED, UNLISTED))
        return self._done(copy, ledger, faults=repairs + counts.get(LOST, 0), sync=bool(repairs))

    def _list(self, copy: Copy, source: Source, ledger: Ledger) -> bool:
        """From scratch, and only once: the change feed may be what went wrong."""
        survey, store, pages = self._survey, copy.store, self._survey.pages
        begun = ledger.position(tuple[int, str]) is not None
        if not begun:
            survey.expire(rewind=True)
        try:
            while not (survey.update(copy, source, copy.turn) and copy.digest_listing()):
                if copy.turn.should_give_way():
                    return False
                survey.expire()
        finally:
            self.progressed = survey.pages > pages
            if survey.collections and not begun:
                ledger.advance(_START)
        if failure := survey.failure:
            survey.expire()
            raise failure
        copy.scan(thorough=True)
        with store.transaction():
            ledger.forget(UNLISTED)
            for trouble in (*store.problems(survey.chosen, 0), *copy.complaints()):
                if not trouble.item:
                    ledger.note(UNLISTED, trouble.collection, trouble.cause)
        self._listed = True
        return True

    def _read_removed(self, copy: Copy, ledger: Ledger) -> bool:
        """These are the only copies. One that is gone was deleted on purpose."""
        if self._removed is None:
            self._removed = copy.store.removed.checkable()
        while self._removed:
            copy.turn.check_halt()
            if filed := copy.store.removed.file(self._removed[-1]):
                path, digest = filed
                found = _digest(whole := f"{copy.root}/{path}")
                if found != digest and os.path.lexists(whole):
                    ledger.note(LOST, path, f"{_harm(found)} The service does not have it.")
            self._removed.pop()
            if self._removed and copy.turn.should_give_way():
                return False
        return True

    def _read(self, copy: Copy, item: Item) -> bytes | None:
        return _digest(f"{copy.root}/{item.path}") if item.name else None

    def _judge(
        self, copy: Copy, ledger: Ledger, read: list[tuple[Item, bytes | None]], after: object
    ) -> int:
        """Returns how many got a verdict. A folder gets none."""
        copy.folder.marker()
        if any(i.name and not os.path.lexists(f"{copy.root}/{i.path}") for i, _ in read):
            copy.scan(thorough=False)  # a mail program may just have renamed it
            afresh = [(copy.store.item(i.collection, i.id) or i, i, found) for i, found in read]
            read = [
                (now, found if now == was else self._read(copy, now)) for now, was, found in afresh
            ]
        damaged, judged = [], 0
        with copy.store.transaction():
            for item, found in read:
                label, detail = self._verdict(copy, item, found)
                judged += bool(label)
                if label == INTACT:
                    ledger.count(label)
                elif label:
                    ledger.note(label, copy.whereabouts(item), detail)
                if label == DAMAGED:  # Removed/ knows a damaged message by what it holds now
                    is_mail = isinstance(copy, MailCopy)
                    damaged.append(replace(item, digest=found or b"") if is_mail else item)
                if label == LOST and not item.name:
                    copy.store.forget([item])  # so that it is named once
            ledger.advance(after)
        copy.set_aside(damaged)
        return judged

    def _verdict(self, copy: Copy, item: Item, found: bytes | None) -> tuple[str, str]:
        if not item.name:
            if _was_only_copy(copy, item):
                return LOST, "Its file is gone, and the service does not have it."
            if item.parked or item.version is None:
                return "", ""
            if Send.DISCARD in copy.step(item).sends:
                return CHANGED, "It was deleted here, and that is yet to be sent."
            why = "Its file is gone." if item.base_version is not None else "It is not downloaded."
            return MISSING, why
        if copy.is_own_work(item, found) and (copy.sending or _may_be_an_edit(copy, item)):
            return CHANGED, "The service does not have it like this."
        if found != item.digest:
            what = _harm(found)
            if item.version is None:
                return LOST, f"{what} The service does not have it."
            return DAMAGED, what
        if item.version not in (None, item.base_version) and not item.parked:
            return MISSING, "The service has a newer version."
        return INTACT, ""


def _digest(path: str) -> bytes | None:
    with suppress(OSError):  # a bad sector is what this is for
        return digest_of(path)
    return None


def _harm(found: bytes | None) -> str:
    return "It cannot be read." if found is None else "It is not as it was stored."


def _was_only_copy(copy: Copy, item: Item) -> bool:
    """Of a kept or imported message. One that we moved to Removed/ has no digest."""
    gone = item.version is None and not item.name and bool(item.digest)
    return gone and isinstance(copy, MailCopy) and copy.policy(item).keeps_absent


def _may_be_an_edit(copy: Copy, item: Item) -> bool:
    """A file that comes with a document, or that is empty now, is nobody's work."""
    with suppress(OSError):
        return not item.owner and os.path.getsize(f"{copy.root}/{item.path}") > 0
    return False


def _affordable(items: list[Item]) -> list[Item]:
    """As many as can be read between two checkpoints."""
    size = 0
    for number, item in enumerate(items):
        if (size := size + item.size) > _BATCH_BYTES:
            return items[: number + 1]
    return items
