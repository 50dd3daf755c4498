"""Reverses lines of the log, newest first, to learn how items used to be."""

from collections.abc import Callable, Iterator
from itertools import takewhile

from msgspec.structs import replace

from desktopsync.core.change_log import CHANGE_KINDS, SETTLING, Filed, Line
from desktopsync.core.status import Errand
from desktopsync.formats.mail.folder_roles import SPAM, TRASH, role_of
from desktopsync.jobs.restoring.origin import Origin
from desktopsync.mirror import maildir
from desktopsync.mirror.change_log import ChangeLog
from desktopsync.state.restore_past import RestorePast, Role, Trace, Wanted

ASKED = "asked"
"""The set of the files to put back that no line has accounted for yet."""
UNDONE = "undone"
"""The set of the changes that the restore reverses whole, and that are not marked so yet."""
GONE = "gone"
"""The set of the files, by `stable`, that stayed in place when their items left the service, and
that only the log may speak for."""


def stable(path: str) -> str:
    """What stays of a path when a message's flags change."""
    named = maildir.parse("/".join(path.split("/")[-2:]))
    return named.stem if named else path


class Keys:
    """What an item is followed by. A message's id changes as it moves, so its content serves."""

    def __init__(self, top: str, *, labelled: bool) -> None:
        """`labelled` mail is in one folder only."""
        self.mail = top == maildir.TOP
        self._labelled = labelled

    def of(self, path: str, sha256: str, collection: int, id: str) -> str:
        if not self.mail:
            return f"{collection} {id}"
        return sha256[:16] + ("" if self._labelled else path.rsplit("/", 2)[0])

    def of_filed(self, filed: Filed) -> str:
        return self.of(filed.path, filed.sha256, filed.collection, filed.id)

    def of_file(self, path: str) -> str:
        """By its name alone. A mail program may have changed that since the log saw it."""
        named = self.mail and maildir.parse("/".join(path.split("/")[-2:]))
        return self.of(path, named.digest_start.hex(), 0, "") if named else path


class History:
    def __init__(
        self,
        errand: Errand,
        origin: Origin,
        past: RestorePast,
        keys: Keys,
        is_rewritten: Callable[[str, str], bool],
    ) -> None:
        self._is_rewritten = is_rewritten
        self._errand = errand
        self._origin = origin
        self._past = past
        self._keys = keys

    def read(self, log: ChangeLog, check_halt: Callable[[], None]) -> None:
        """Keep the oldest line that is to be reversed, and all after it."""

        def lines() -> Iterator[tuple[int, Line]]:
            for number, (offset, _, line) in enumerate(log.forwards()):
                if not number % 1000:
                    check_halt()
                yield offset, line

        errand = self._errand
        offsets = set(errand.lines)
        if self._origin.paths:
            changes, whole = set[str](), dict[str, bool]()
            for _, line in lines():
                if line.kind == "emptied" and self._past.has(ASKED, line.kept):
                    changes.add(line.change)
                elif line.kind == "replaced" and line.what == "item":
                    # A service rewrites an event, so a sync cannot tell that it is back.
                    is_asked = line.kept in self._origin.paths
                    whole[line.change] = whole.get(line.change, True) and is_asked
            self._past.add((UNDONE, change) for change, is_whole in whole.items() if is_whole)
        else:
            changes = set(errand.changes) or self._to_review(lines())
            self._past.add((UNDONE, change) for change in changes if not offsets)

        def is_selected(offset: int, line: Line) -> bool:
            """For a put-back, whether it may be."""
            if errand.as_of is not None:
                return line.at > errand.as_of
            if line.kind in CHANGE_KINDS and line.change in changes:
                return not offsets or offset in offsets
            return bool(self._origin.paths and line.kept and self._past.has(ASKED, line.kept))

        first = None
        any_left = may_be_back = False

        def judged() -> Iterator[tuple[int, Role, Line]]:
            nonlocal first, any_left, may_be_back
            any_gone = False
            for offset, line in lines():
                selected = is_selected(offset, line)
                if line.kind == "undone":
                    self._past.take(UNDONE, line.change)
                elif line.kind == "review" and line.change in changes and not offsets:
                    self._past.add([(UNDONE, line.change)])
                elif self._leaves_file(line, selected):
                    any_gone = True
                    self._past.add([(GONE, stable(line.kept))])
                if any_gone and line.after:
                    self._past.take(GONE, stable(line.after.path))
                if selected and first is None:
                    first = offset
                if first is not None:
                    any_left |= line.kind == "deleted"
                    may_be_back |= any_left and line.kind == "arrived"
                    yield offset, Role(selected), line

        self._past.keep_lines(judged())
        if may_be_back:
            earlier = takewhile(lambda each: each[0] != first, lines())
            self._past.keep_lines(
                (offset, Role.EARLIER, line)
                for offset, line in earlier
                if line.kind in ("moved", "replaced") and line.what == "item"
            )

    def _leaves_file(self, line: Line, selected: bool) -> bool:
        """Mail that a server only stops showing stays part of the picture of every later moment."""
        if not (line.before and line.kept) or line.kept != line.before.path:
            return False
        if line.after:
            return stable(line.after.path) != stable(line.kept)
        hidden = line.routine and role_of(line.before.folder) not in (TRASH, SPAM)
        return selected or (self._errand.as_of is not None and not hidden)

    def _to_review(self, lines: Iterator[tuple[int, Line]]) -> set[str]:
        """With a moment, only those that began after it."""
        as_of = self._errand.as_of
        changes = set[str]()
        older = set[str]()
        for _, line in lines:
            if line.kind == "review":
                changes.add(line.change)
            elif line.kind in SETTLING:
                changes.discard(line.change)
            elif as_of is not None and line.at <= as_of:
                older.add(line.change)
        return changes - older

    def reverse(self, line: Line, role: Role) -> None:
        """Every line moves its item's trace back. A selected one also says what is wanted."""
        selected = role is Role.SELECTED
        if not (filed := line.before or line.after):
            return
        if line.what != "item":
            if selected and line.before and line.what != "attachment" and not self._origin.paths:
                self._want_folder(line.before)
            return
        trace = self._trace(line)
        if role is Role.EARLIER and not trace.left_at:
            return
        if line.kept or trace.sha256 != filed.sha256:
            trace.file = line.kept
        trace.id = filed.id
        trace.sha256 = filed.sha256
        trace.arrival = None if line.before else line.reverses
        if not line.before:
            trace.arrived_at = line.at
        elif not (line.after or trace.now):
            trace.left_at = line.at
        if line.before and not trace.now:
            self._join_return(trace, line.before)
        if self._origin.paths and role is not Role.EARLIER:
            selected = self._is_put_back(trace, line)
        if selected and line.before:
            trace.wanted = self._wanted(trace, line, line.before)
        elif selected:
            trace.wanted = None  # it came later
        overrides = bool(trace.wanted) or selected
        now = trace.now
        self._past.save(
            trace,
            self._keys.of_filed(filed),
            filed.path,
            self._keys.of_filed(now) if now else None,
            self._keys.of_file(now.path) if now and overrides else None,
        )

    def _want_folder(self, before: Filed) -> None:
        directory = before.path.rstrip("/") or "/".join((maildir.TOP, *before.folder))
        self._past.save(Trace(wanted=Wanted(f"{directory}/", before=before)), "", "", None, None)

    def _trace(self, line: Line) -> Trace:
        if after := line.after:
            found = self._past.traces_at(self._keys.of_filed(after))
            traces = [trace for trace in found if trace.arrival is None]
            if not traces and (lost := self._left_over(after, found)):
                return lost
            new = Trace(after, after.id, after.sha256, after.path)
            return min(traces, key=lambda trace: trace.id != after.id, default=new)
        assert line.before
        for trace in self._past.traces_at(self._keys.of_filed(line.before), line.before.path):
            alike = trace.sha256 == line.before.sha256 or trace.id == line.before.id
            if trace.arrival is not None and (alike or "" != trace.arrival == line.change):
                return trace  # it came back
        return Trace()

    def _left_over(self, was: Filed, arrivals: list[Trace]) -> Trace | None:
        """After a loss of state, what had gone meanwhile is known by its path alone.

        What then arrived with its id is the same item, with another path and other content.
        """
        lost = next((t for t in self._past.traces_at(None, was.path) if not t.id), None)
        if lost and not lost.now and (back := next((t for t in arrivals if not t.wanted), None)):
            lost.now = back.now
            self._past.drop(back)
        return lost

    def _join_return(self, gone: Trace, was: Filed) -> None:
        """A restore as of an earlier moment brings an item back as it was then, with a new id."""
        for back in self._past.traces_at(self._keys.of_filed(was), was.path):
            is_return = back.arrival is not None and back.arrived_at >= gone.left_at
            if not (is_return and back.now) or back.wanted:
                continue
            if back.sha256 == was.sha256 or self._is_rewritten(gone.file, back.file):
                gone.now = back.now
                self._past.drop(back)
                return

    def _is_put_back(self, trace: Trace, line: Line) -> bool:
        """Of several versions of an item, the newest is taken."""
        if line.kept and self._past.take(ASKED, line.kept):
            if trace.wanted:
                return False
            if line.sent and line.kind == "replaced" and line.kept not in self._origin.paths:
                # Putting its folder back has written over this, and must not swap them again.
                trace.wanted = Wanted(line.after.path, before=line.after) if line.after else None
                return False
            trace.from_trash = line.kind == "emptied"
            return True
        if trace.from_trash and line.kind == "deleted":
            trace.from_trash = False
            return True
        return False

    def _wanted(self, trace: Trace, line: Line, before: Filed) -> Wanted:
        wanted = Wanted(before.path, trace.file, before, change=line.change, title=line.title)
        if self._errand.as_of is not None:
            return replace(wanted, moves=True, overwrites=True, tags=None)
        had = trace.wanted or wanted
        if not (after := line.after):
            overwrites = had.overwrites or bool(self._origin.paths)
            return replace(wanted, moves=True, overwrites=overwrites, tags=had.tags)
        moved = before.folder != after.folder if self._keys.mail else before.path != after.path
        changed = {*before.flags, *before.labels} ^ {*after.flags, *after.labels}
        return replace(
            wanted,
            moves=had.moves or (moved and not (line.kind == "replaced" and self._origin.paths)),
            overwrites=had.overwrites or line.kind == "replaced",
            tags=(had.tags or frozenset()) | changed,
        )
