"""Compares stored messages with the service's, where a digest alone cannot tell."""

import os
from contextlib import suppress
from pathlib import Path

from desktopsync.core.errors import ItemRejected, Throttled, Transient
from desktopsync.core.messages import msg, sentences
from desktopsync.core.model import Failed, Fetched
from desktopsync.core.source import Source
from desktopsync.formats.mail.marks import normal
from desktopsync.formats.mail.titles import mail_title, read_header
from desktopsync.jobs.findings import (
    DAMAGED,
    INTACT,
    MISSING,
    UNCONFIRMED,
    UNLISTED,
    Verdicts,
)
from desktopsync.mirror import maildir
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.layout import CONFIRMING_S
from desktopsync.sync.layouts.maildir.copy import MailCopy
from desktopsync.sync.layouts.maildir.import_pairing import confirming_size
from desktopsync.sync.layouts.maildir.reused_ids import find_reused
from desktopsync.sync.layouts.samples import samples

_MOST_FETCHED_FOR_TITLES = 100
_MOST_WRONG_SIZES = 20
_NEWEST = 50
_WRONG_SIZES = "wrong sizes"
_DIFFERS = msg("The service has it with other content.")


class MailCheck:
    """For one run of verify, a batch at a time."""

    def __init__(self) -> None:
        self.differing: list[Item] = []
        """Of the last batch: those that the service has with other content."""
        self.reused: list[Item] = []
        """Of the last batch: those whose ids stand for other messages now."""
        self._fetched_for_titles = 0
        self._confirming_s = 0.0
        self._newest: dict[int, set[str]] = {}
        """By collection. Finding them reads all its items."""

    def run(self, copy: MailCopy, source: Source | None, verdicts: Verdicts) -> dict[Item, str]:
        """Corrects the verdicts, and returns the titles that only the service could give."""
        self.differing = []
        self.reused = []
        unconfirmed = (item for item in _intact(verdicts) if maildir.is_unconfirmed(item.name))
        verdicts |= dict.fromkeys(unconfirmed, (UNCONFIRMED, ""))
        if not source:
            return {}
        self._compare(copy, source, verdicts)
        return self._titles(copy, source, verdicts)

    def _compare(self, copy: MailCopy, source: Source, verdicts: Verdicts) -> None:
        try:
            if source.reuses_ids and (stored := _intact(verdicts)):
                self._compare_sizes(copy, source, stored, verdicts)
        except ItemRejected as error:
            verdicts |= {item: (UNLISTED, str(error)) for item in _intact(verdicts)}
        imports = [item for item, (label, _) in verdicts.items() if label == UNCONFIRMED]
        with suppress(Throttled):
            while imports and self._confirming_s < CONFIRMING_S:
                started = copy.context.clock.now()
                size = confirming_size(source)
                some = imports[:size]
                imports = imports[size:]
                with samples(copy.workspace, source, some) as found:
                    same = [i for i, o in found if _has(o, i.digest)]
                    self._note_differing(
                        [i for i, o in found if isinstance(o, Fetched) and i not in same], verdicts
                    )
                verdicts |= dict.fromkeys(same, (INTACT, ""))
                if not copy.workspace.read_only:
                    copy.layout.renames.mark_confirmed(same)
                self._confirming_s += copy.context.clock.now() - started

    def _compare_sizes(
        self, copy: MailCopy, source: Source, stored: list[Item], verdicts: Verdicts
    ) -> None:
        """A message whose size or arrival time is not the server's has its header compared, as has
        one whose time the server does not tell. If that is the same, only a download can tell."""
        store = copy.store
        by_id = {item.id: item for item in stored}
        key = stored[0].collection
        entries = [item.entry() for item in stored]
        exact = (store.facts.get(_WRONG_SIZES, int) or 0) < _MOST_WRONG_SIZES
        if key not in self._newest:
            self._newest[key] = {item.id for item in store.doubts.newest(key, _NEWEST)}
        unlike = []
        sizes = {}
        for head in source.describe(copy.workspace.collections[key], entries, headers=False):
            item = by_id[head.id]
            if exact and head.size not in (_size(copy, item), item.size):
                sizes[item] = head.size
            named = maildir.parse(item.name or "")
            late = not head.arrived_at or (named and named.arrived_at != head.arrived_at)
            if item in sizes or late or item.id in self._newest[key]:
                unlike.append(item)
        self.reused = find_reused(copy.workspace, source, unlike) if unlike else []
        for item in self.reused:
            verdicts[item] = MISSING, msg("The service has another message under its id.")
        if self.reused:
            store.doubts.doubt(key)
        resized = [item for item in sizes if item not in self.reused]
        while resized and (wrong := store.facts.get(_WRONG_SIZES, int) or 0) < _MOST_WRONG_SIZES:
            some = resized[:_MOST_WRONG_SIZES]
            resized = resized[_MOST_WRONG_SIZES:]
            with samples(copy.workspace, source, some) as found:
                for item, outcome in found:
                    if isinstance(outcome, Failed):
                        verdicts[item] = MISSING, sentences(_DIFFERS, str(outcome.error))
                    elif isinstance(outcome, Fetched):
                        wrong += outcome.body.size != sizes[item]  # Exchange guesses at sizes
                        if _says_the_same(copy, item, outcome):
                            store.doubts.accept_size(item, sizes[item])
                        else:
                            self._note_differing([item], verdicts)
            store.facts.put(_WRONG_SIZES, wrong)

    def _note_differing(self, items: list[Item], verdicts: Verdicts) -> None:
        verdicts |= dict.fromkeys(items, (DAMAGED, _DIFFERS))
        self.differing += items

    def _titles(self, copy: MailCopy, source: Source, verdicts: Verdicts) -> dict[Item, str]:
        """Of the messages that only the server can name."""
        faulty = (MISSING, DAMAGED)
        items = [item for item, (label, _) in verdicts.items() if label in faulty]
        titles = {}
        with suppress(ItemRejected, Transient, Throttled):
            if items and source.reuses_ids:
                collection = copy.workspace.collections[items[0].collection]
                by_id = {i.id: i for i in items}
                for head in source.describe(collection, [i.entry() for i in items], headers=True):
                    titles[by_id[head.id]] = mail_title(head.header, head.arrived_at)
                return titles
            most = _MOST_FETCHED_FOR_TITLES - self._fetched_for_titles
            items = [item for item in items if not item.name and not item.attempts][:most]
            self._fetched_for_titles += len(items)
            with samples(copy.workspace, source, items) as found:
                for item, outcome in found:
                    if isinstance(outcome, Fetched):
                        titles[item] = mail_title(
                            read_header(outcome.body.path), outcome.arrived_at
                        )
        return titles


def _intact(verdicts: Verdicts) -> list[Item]:
    return [i for i, (label, _) in verdicts.items() if label == INTACT and i.version is not None]


def _size(copy: Copy, item: Item) -> int:
    with suppress(OSError):
        return os.path.getsize(f"{copy.workspace.root}/{item.path}")
    return 0


def _has(outcome: object, digest: bytes) -> bool:
    return isinstance(outcome, Fetched) and outcome.body.digest == digest


def _says_the_same(copy: Copy, item: Item, fetched: Fetched) -> bool:
    """A message that was sent from here may have other line ends than the server gave it."""
    if fetched.body.digest == item.digest:
        return True
    ours = Path(copy.workspace.root, item.path)
    theirs = Path(fetched.body.path)
    return normal(ours.read_bytes()) == normal(theirs.read_bytes())
