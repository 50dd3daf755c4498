"""Pairs imported mail with the service's, so that it is not downloaded."""

import hashlib
import math
from collections.abc import Iterator

from desktopsync.core.errors import Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Claim, Failed, Fetched
from desktopsync.core.source import Source
from desktopsync.core.tasks import Phase
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.damage import BodyVerdict, check_body
from desktopsync.mirror import maildir
from desktopsync.state.rows import IMPORTED, Item
from desktopsync.sync.layouts.maildir.arrivals import MailArrivals
from desktopsync.sync.layouts.maildir.directories import Directories
from desktopsync.sync.layouts.maildir.imported import (
    IMPORT_ID,
    content_of_file,
    head_of,
    index_heads,
)
from desktopsync.sync.layouts.maildir.recognise import heads_of
from desktopsync.sync.layouts.maildir.renames import Renames
from desktopsync.sync.layouts.samples import samples
from desktopsync.sync.layouts.workspace import Workspace

_BATCH = 2000
_Pairs = list[tuple[Item, Item, float]]


class ImportPairing:
    def __init__(
        self,
        workspace: Workspace,
        directories: Directories,
        renames: Renames,
        arrivals: MailArrivals,
    ) -> None:
        self._workspace = workspace
        self._directories = directories
        self._renames = renames
        self._arrivals = arrivals

    def pair(self, source: Source, keys: list[int]) -> bool:
        """False if it had to yield. Nothing is asked about twice."""
        store = self._workspace.store
        context = self._workspace.context
        if any(store.wanted(keys, math.inf, 1)):  # a download may take an import's place
            for _ in index_heads(self._workspace, imported=True):
                if context.should_yield():
                    return False
        if source.identifies:
            rounds = self._by_id(source, keys)
        elif source.renumbers:
            rounds = self._by_header(source, keys)
        else:
            return True
        for compared, pairs in rounds:
            bodies = {
                twin: check_body(content_of_file(self._workspace, twin)) for _, twin, _ in pairs
            }
            # A signature covers the body. Only pairing by header has compared the rest.
            proof = BodyVerdict.SIGNED if not source.identifies else None
            unproved = {twin for twin, body in bodies.items() if body is not proof}
            done = self._arrivals.inherit(
                [p for p in pairs if bodies[p[1]] is not BodyVerdict.DAMAGED], unproved
            )
            store.outgoing.set(compared, compared=1)
            context.report(Phase.PROCESSING, done=done)
            context.check_halt()
            if context.should_yield():
                return False
        return True

    def confirm(self, source: Source, keys: list[int]) -> bool:
        """Download a few of the messages that imports stand in for. False if none is due."""
        now = self._workspace.context.clock.now()
        size = confirming_size(source)
        items = next(
            filter(None, (self._workspace.store.doubts.unproved(key, now, size) for key in keys)),
            None,
        )
        if not items:
            return False
        with samples(self._workspace, source, items) as found:
            fetched = {item: outcome for item, outcome in found if isinstance(outcome, Fetched)}
            differing = [item for item in fetched if fetched[item].body.digest != item.digest]
            self._renames.mark_confirmed([item for item in fetched if item not in differing])
            self._renames.retire(differing)
            afresh = [
                (self._workspace.store.item(item.collection, item.id), item) for item in differing
            ]
            self._arrivals.receive(
                [(now, fetched[was]) for now, was in afresh if now and not now.name]
            )
        errors = {item: outcome.error for item, outcome in found if isinstance(outcome, Failed)}
        for item in items:
            if (
                left := self._workspace.store.item(item.collection, item.id)
            ) and left.name == item.name:
                self._workspace.postpone(
                    left, errors.get(item, Transient(msg("It could not be confirmed.")))
                )
        return True

    def _by_id(self, source: Source, keys: list[int]) -> Iterator[tuple[list[Item], _Pairs]]:
        store = self._workspace.store

        def wanted(id: str) -> Item | None:
            found = (store.item(key, form) for key in keys for form in (id, id.zfill(16)))
            return next((i for i in found if i and i.version is not None and not i.name), None)

        if any(at.paging or not at.cursor for at in store.remote.positions().values()):
            return  # the listing has failed, so an id that it lacks may yet come
        for items in store.imports.uncompared(_BATCH):
            if not self._has_backlog(keys):
                return
            # With no id each takes a search, which does not pay for the sake of a few downloads.
            searching = store.local.count_of(IMPORTED) <= 10 * store.remaining(keys, math.inf).items
            claims = {}
            idle = []
            for item in items:
                named = IMPORT_ID.fullmatch(item.id)
                listed = wanted(named[1]) if named else None
                header, size = (
                    head_of(self._workspace, item)
                    if listed or (searching and not named)
                    else (b"", 0)
                )
                exact = not named or bool(named[2])
                claim = Claim(
                    listed.id if listed else "", saved_mail.message_id(header), size, exact
                )
                if (claim.id or claim.message_id) and claim not in claims:
                    claims[claim] = item
                else:
                    idle.append(item)
            yield idle, []
            for answers in source.identify(list(claims)):
                pairs = {
                    listed.id: (listed, claims[claim], _arrival(claims[claim]))
                    for claim, id in answers.items()
                    if id and (listed := wanted(id))
                }
                yield [claims[claim] for claim in answers], list(pairs.values())

    def _by_header(self, source: Source, keys: list[int]) -> Iterator[tuple[list[Item], _Pairs]]:
        imports = self._workspace.store.imports
        if not self._has_backlog(keys):
            return
        for items in imports.uncompared(_BATCH):
            marks = [
                (mark, item.id)
                for item in items
                if (mark := _mark(*head_of(self._workspace, item)))
            ]
            with self._workspace.store.transaction():
                imports.mark(marks)
            yield items, []
        for key in keys:
            for items in imports.uncompared_backlog(key, 500):
                by_id = {item.id: item for item in items}
                pairs = {}
                for head in heads_of(source, self._workspace.collections[key], items):
                    item = by_id[head.id]
                    mark = _mark(head.header, head.size)
                    twins = [i for i in imports.marked(mark) if i.id not in pairs] if mark else []
                    if twins:
                        home = self._directories.home(item)
                        twin = max(twins, key=lambda twin: twin.directory == home)
                        pairs[twin.id] = item, twin, head.arrived_at
                yield items, list(pairs.values())

    def _has_backlog(self, keys: list[int]) -> bool:
        """New arrivals do not wait for pairing."""
        return any(any(self._workspace.store.imports.uncompared_backlog(key, 1)) for key in keys)


def confirming_size(source: Source) -> int:
    return min(max(source.fetch_size, 20), 200)


def _mark(header: bytes, size: int) -> bytes | None:
    """With no time in it: few programs keep the server's."""
    return (
        hashlib.sha256(b"%d %b" % (size, header)).digest()
        if saved_mail.message_id(header)
        else None
    )


def _arrival(item: Item) -> float:
    return parsed.arrived_at if (parsed := maildir.parse(item.name or "")) else 0
