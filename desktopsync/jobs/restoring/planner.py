"""Compares the picture that is wanted with the account's present one, a batch at a time.

The wanted picture is the files of a copy, with some lines of its log reversed.
"""

import json
import os
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.status import Errand
from desktopsync.jobs.restoring.history import ASKED, GONE, History, Keys, stable
from desktopsync.jobs.restoring.old_bytes import OldBytes
from desktopsync.jobs.restoring.restorer import (
    LEFT_OUT,
    REFUSED,
    THERE,
    TWICE,
    UNREAD,
    Restorer,
    Skipped,
)
from desktopsync.mirror import maildir
from desktopsync.mirror.folder import REMOVED
from desktopsync.state.restore_past import Trace, Wanted
from desktopsync.state.restore_plan import Stage, partner_of
from desktopsync.state.rows import NEW, Item
from desktopsync.sync.layouts.body import unreadable

TAKEN = "taken"
"""The set of the files in Removed/ that are part of the picture."""
_FOUND = "found"
_BATCH = 1000
_FILED_AT = re.compile(r" \(\d{4}-\d\d-\d\d \d{6}(?: \d+)?\)(?=(?:\.[^.]*)?\Z)")
"""What later versions of a name get in Removed/."""


class Planner:
    """For one slice."""

    def __init__(self, restorer: Restorer, errand: Errand, walk: Iterator[str] | None) -> None:
        """`walk` is that of the last slice, if it ended well."""
        self.walk = walk
        self._restorer = restorer
        self._errand = errand
        self._plan = restorer.restore.plan
        self._past = self._plan.past
        self._origin = restorer.restore.origin
        self._copy = restorer.restore.copy
        self._workspace = workspace = self._copy.workspace
        labelled = self._origin.own and any(c.routes for c in workspace.collections.values())
        self._keys = Keys(workspace.top, labelled=labelled)
        self._history = History(errand, self._origin, self._past, self._keys, restorer.is_rewritten)
        self._old_bytes = OldBytes(restorer)

    def step(self) -> bool:
        """False once the plan is made."""
        stage, after = self._plan.position()
        with self._plan.transaction():
            match stage:
                case Stage.LOG:
                    self._read_log()
                case Stage.REVERSING:
                    self._reverse()
                case Stage.MATCHING:
                    self._match(after)
                case Stage.ORIGIN:
                    self._read_origin()
                case Stage.PAST:
                    self._read_past(after[0])
                case Stage.HELD:
                    self._read_held(after)
                case _:
                    return False
        return True

    def _read_log(self) -> None:
        origin = self._origin
        self._past.add((ASKED, path) for path in origin.asked(self._workspace.top))
        if self._errand.selection:
            with open(self._errand.selection, encoding="utf-8") as file:
                self._past.add((_FOUND, stable(json.loads(line))) for line in file)
        if log := origin.log(self._workspace.service):
            self._history.read(log, self._copy.context.check_halt)
        self._plan.keep_hints(self._restorer.hints())
        self._plan.advance(Stage.REVERSING)

    def _reverse(self) -> None:
        for role, line in (lines := self._past.take_newest_lines(_BATCH)):
            self._history.reverse(line, role)
        if not lines:
            matches = self._origin.own and self._past.any_present()
            self._plan.advance(Stage.MATCHING if matches else Stage.ORIGIN)

    def _match(self, after: tuple[int, str]) -> None:
        """Finds the items that the log has followed to the present."""
        keys = self._keys
        items = self._copy.store.items_after(after, _BATCH)
        self._past.match(
            (
                keys.of(i.path, i.digest.hex(), i.collection, i.id),
                partner_of(i.collection, i.id),
                keys.of_file(i.path),
            )
            for i in items
            if i.name and i.version is not None
        )
        self._advance(items, Stage.MATCHING, Stage.ORIGIN)

    def _read_origin(self) -> None:
        origin = self._origin
        if origin.narrowed:
            self._read_asked()
            return
        self.walk = self.walk or origin.walk(self._workspace.top)
        exact = self._errand.as_of is not None and not origin.own
        read = False
        for path in islice((path for path in self.walk if not self._plan.has(path)), _BATCH):
            self._copy.context.check_halt()
            read = True
            wanted = Wanted(path, "", None, exact, exact, None if exact else frozenset())
            if path.endswith("/"):
                if not (origin.own or self._errand.selection):
                    self._plan.want(path, wanted)
            elif self._is_left_to_log(path) or not self._is_found(path):
                continue
            elif origin.own and self._is_synced(path):
                self._plan.want(path, wanted, verdict=THERE)
            else:
                self._want(path, wanted)
            if self._copy.context.should_yield():
                break
        if not read:
            origin.check()  # a disk that was just unplugged looks empty
            self._plan.advance(Stage.PAST)

    def _is_left_to_log(self, path: str) -> bool:
        past = self._past
        return self._has_log and (
            past.has(GONE, stable(path)) or past.overrides(self._keys.of_file(path), path)
        )

    @cached_property
    def _has_log(self) -> bool:
        return self._past.has_traces() or any(self._past.members(GONE, 1))

    def _read_asked(self) -> None:
        """The files to put back that the log says nothing of."""
        for file in (files := list(self._past.members(ASKED, _BATCH))):
            self._past.take(ASKED, file)
            path = file.removeprefix(f"{REMOVED}/")
            self._want(file, Wanted(path if self._keys.mail else _FILED_AT.sub("", path), file))
        if not files:
            self._plan.advance(Stage.PAST)

    def _read_past(self, after: int) -> None:
        for trace, partner, walked in (traces := self._past.traces_after(after, _BATCH)):
            self._copy.context.check_halt()
            if trace.wanted:
                self._want_traced(trace, trace.wanted, partner, walked)
        if traces:
            self._plan.advance(Stage.PAST, (traces[-1][0].number or 0, ""))
        elif self._plan.any_to_pair():
            self._plan.advance(Stage.HELD)
        else:
            self._pair()

    def _want_traced(
        self, trace: Trace, wanted: Wanted, partner: str | None, walked: str | None
    ) -> None:
        key = f"{wanted.path}\n{trace.number}"
        if wanted.path.endswith("/"):
            if not self._errand.selection:
                self._plan.want(key, wanted)
            return
        if partner and self._has_stand_in(trace, wanted):
            partner = None
        lost = None
        if not partner or (wanted.overwrites and not self._keys.mail):
            try:
                wanted = self._old_bytes.find(wanted)
            except ItemRejected as error:
                lost = error
        if not self._is_found(wanted.file, walked):
            return
        if wanted.file.startswith(f"{REMOVED}/"):
            self._past.add([(TAKEN, wanted.file)])
        if partner and int(partner.partition(" ")[0]) not in self._workspace.selected:
            detail = msg("Its folder is not chosen for syncing.")
            self._plan.want(key, wanted, verdict=LEFT_OUT, detail=detail)
        elif lost:
            self._plan.want(key, wanted, verdict=REFUSED, detail=lost.message)
        elif partner:
            self._plan.want(key, wanted, partner=partner)
        else:
            self._want(key, wanted)

    def _has_stand_in(self, trace: Trace, wanted: Wanted) -> bool:
        """Whether an equal message has since come to the folder that this one is to go back to.

        A sync cannot tell which of two equal messages has moved, so that may be this very one.
        """
        if self._restorer.pairs_across_folders or not (self._keys.mail and wanted.moves):
            return False
        home = self._keys.of_filed(wanted.before) if wanted.before else None
        if not (home and trace.now) or home == (here := self._keys.of_filed(trace.now)):
            return False

        def stands_in(twin: Trace) -> bool:
            if not twin.wanted:
                return twin.arrival is not None
            was = twin.wanted.before  # the two would only change places
            return bool(was and twin.wanted.moves and self._keys.of_filed(was) == here)

        return any(map(stands_in, self._past.present_at(home)))

    def _want(self, key: str, wanted: Wanted) -> None:
        try:
            if not (self._restorer.body(wanted).size or self._restorer.may_be_empty(wanted)):
                raise Skipped("skipped as empty", msg("An empty file cannot be uploaded."))
            like = self._restorer.fingerprint(wanted)
            if wanted.change and not self._restorer.pairs_across_folders:
                # Equal messages that left one folder together were there side by side.
                group = f"twins {wanted.change} {like.id}"
                like = replace(like, twins=self._past.count(group))
                self._past.add([(group, key)])
            self._plan.want(key, wanted, like)
        except Skipped as error:
            self._plan.want(key, wanted, verdict=error.label, detail=error.detail)
        except ItemRejected as error:
            self._plan.want(key, wanted, verdict=REFUSED, detail=error.message)
        except OSError:
            self._plan.want(key, wanted, verdict=REFUSED, detail=unreadable().message)

    def _is_found(self, *paths: str | None) -> bool:
        """By the search, if there is one."""
        return not self._errand.selection or any(
            self._past.has(_FOUND, stable(path)) for path in paths if path
        )

    def _is_synced(self, path: str) -> bool:
        """Whether the account's own file is neither imported nor kept."""
        store = self._copy.store
        if self._keys.mail:
            named = maildir.parse("/".join(path.split("/")[-2:]))
            items = [named and store.item(named.collection, named.id)]
        else:
            items = [*store.named_like(*os.path.split(path))]
        return any(i and (i.version is not None or i.collection == NEW) for i in items)

    def _read_held(self, after: tuple[int, str]) -> None:
        workspace = self._workspace
        for item in (items := self._copy.store.items_after(after, _BATCH)):
            self._copy.context.check_halt()
            collection = workspace.collections.get(item.collection)
            if not collection or item.collection not in workspace.selected:
                continue  # what is known of it may be old
            if item.version is not None or (collection.keeps_absent and not self._origin.own):
                try:
                    if fingerprint := self._restorer.held(item):
                        self._plan.hold(partner_of(item.collection, item.id), fingerprint)
                except (OSError, ItemRejected, Skipped):
                    self._plan.keep_hints([(UNREAD, [item.id])])
        self._advance(items, Stage.HELD, Stage.HELD)
        if not items:
            self._pair()

    def _pair(self) -> None:
        self._plan.pair(TWICE, THERE, by_print=self._restorer.pairs_across_folders)
        for item in self._plan.unlike():
            held = item.partner and self._copy.store.item(*item.partner)
            if held and self._restorer.is_damaged(held, item.wanted):
                self._plan.reopen(item)
            elif held and self._restorer.is_rewritten(
                self._restorer.file(item.wanted), os.path.join(self._workspace.root, held.path)
            ):
                self._plan.set_verdict(item, THERE)
        self._plan.reopen_to_correct(THERE)
        self._restorer.after_pairing()
        self._plan.advance(Stage.SENDING)

    def _advance(self, items: list[Item], stage: Stage, following: Stage) -> None:
        if items:
            self._plan.advance(stage, (items[-1].collection, items[-1].id))
        else:
            self._plan.advance(following)
