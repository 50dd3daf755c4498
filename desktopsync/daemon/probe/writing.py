"""What is assumed of every Writable, tried on one item that is made for it."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from desktopsync.core.change import Change, Create, Discard, Pushed, Receipt, Stale, Update
from desktopsync.core.errors import Action, ItemRejected, SyncError
from desktopsync.core.messages import msg
from desktopsync.core.model import FLAGGED, SEEN, Collection, Entry, Failed, File, Gone, Retag
from desktopsync.core.probing import Assumption, NotChecked, Probe, Stage, Untrue, expect
from desktopsync.core.registry import Content, ServiceSpec
from desktopsync.core.source import Source, Writable
from desktopsync.daemon.probe.items import FIRST_TEXT, SECOND_TEXT, THIRD_TEXT, Text, new_item
from desktopsync.daemon.probe.listing import Listing, Memory, gathered
from desktopsync.daemon.probe.reading import Reading
from desktopsync.net.quota import Meter

_PAUSES_S = 0, 1, 2, 4
_AGE_S = 3600  # so that its date cannot be taken for the time of the upload
_MOST_NEW = 10
_FLAGS = frozenset({SEEN, FLAGGED})


class ReadOnly(NotChecked):
    def __init__(self) -> None:
        super().__init__(msg("The login may read, but lacks the permission to write."))


class Writing:
    def __init__(
        self,
        spec: ServiceSpec,
        source: Source,
        meter: Meter,
        probe: Probe,
        memory: Memory,
        reading: Reading,
    ) -> None:
        assert isinstance(source, Writable)
        self._spec, self._source, self._meter, self._probe = spec, source, meter, probe
        self._writable: Writable = source
        self._trial, self._memory, self._reading = probe.trial, memory, reading
        self._is_mail = spec.content is Content.MAIL
        at = int(meter.clock.now()) - _AGE_S
        self._title, self._body = new_item(spec.content, self._trial.mark, at)
        self._trial.own_text = self._body.read()
        self._create = Create(secrets.token_hex(16), self._body)
        self._contents: dict[str, bytes] = {}
        self._earlier: set[str] = set()
        self._alive: dict[str, Entry] = {}
        """What it is known to have made, and has not trashed."""
        self._doubt: SyncError | None = None
        """Why an upload may have left an item that is not among those."""
        self._before_change: Entry | None = None
        self._token: str | None = None
        self._was_listed = False

    def assumptions(self) -> list[Assumption]:
        made, changed, trashed = Stage.MADE, Stage.CHANGED, Stage.TRASHED
        of_mail = [
            Assumption("date", msg("An upload keeps its date."), self._date, made),
            Assumption("unread", msg("A download leaves mail unread."), self._unread, made),
        ]
        stale = msg("An edit of an outdated version is refused.")
        to_trash, deleted = msg("It can be moved to the trash."), msg("It can be deleted.")
        return [
            Assumption("create", msg("A new item is accepted."), self._make, made),
            Assumption("read-back", msg("It comes back as it was sent."), self._read_back, made),
            Assumption("new-listed", msg("It is reported as new."), self._new_listed, made),
            *(of_mail if self._is_mail else []),
            Assumption(
                "no-duplicate",
                msg("After a lost reply, it would be found and not sent twice."),
                self._found_again,
                made,
                costly=True,
            ),
            Assumption("change", msg("It can be changed."), self._change, changed),
            Assumption(
                "change-listed",
                msg("The change is reported."),
                self._change_listed,
                changed,
                costly=True,
            ),
            Assumption(
                "change-noticed",
                msg("The quick check for changes notices it."),
                self._token_moved,
                changed,
            ),
            *(
                []
                if self._is_mail
                else [Assumption("stale", stale, self._stale, changed, costly=True)]
            ),
            Assumption(
                "trash", to_trash if self._spec.has_trash else deleted, self._trash, trashed
            ),
            Assumption("trash-listed", msg("That is reported too."), self._trash_listed, trashed),
        ]

    def prepare(self) -> None:
        """Raises NotChecked, or a SyncError, if nothing should be written."""
        self._earlier = set(self._listing.entries)
        self._probe.check_writing()
        if not self._is_mail:
            self._create = replace(self._create, file=File(self._title, self._home()))
        self._writable.check(self._collection, self._create)
        self._meter.check(calls=self._probe.write_calls)

    def clean_up(self) -> bool:
        """Returns whether nothing of its own is left, as far as the service says."""
        if not (self._alive or self._doubt):
            return True
        # A refusal may still have left a damaged item, but that would be listed at once.
        refused = isinstance(self._doubt, ItemRejected)
        with suppress(SyncError, NotChecked, Untrue):
            found = self._eventually(self._find_own, once=refused or not self._doubt)
            self._doubt = None if found or refused else self._doubt
        for entry in list(self._alive.values()):
            with suppress(SyncError):
                if isinstance(self._push(Discard(entry)), Pushed | Gone):
                    del self._alive[entry.id]
        return not (self._alive or self._doubt)

    @property
    def _collection(self) -> Collection:
        return self._trial.collection

    @property
    def _listing(self) -> Listing:
        return self._reading.listing

    def _home(self) -> str | None:
        top = File(self._spec.home, is_folder=True)
        return next((e.id for e in self._trial.entries.values() if e.file == top), None)

    def _make(self) -> None:
        self._doubt = SyncError(msg("The service did not say which item it made."))
        try:
            receipt = self._sent(self._create)
        except SyncError as error:
            self._doubt = error
            if isinstance(error, ItemRejected) and error.action is Action.SIGN_IN:
                self._doubt = None
                raise ReadOnly from error
            raise
        expect(receipt.made, self._doubt.message)
        entry = self._reported(receipt, Entry(receipt.made or "", frozenset()))
        # Whatever the service says, only what bears the mark is ever changed.
        expect(self._is_own(entry), msg("The service named another item as the new one."))
        self._doubt = None
        self._keep(entry)

    def _read_back(self) -> None:
        body = self._content(self._trial.item)
        if self._spec.content is Content.FILES:
            expect(body == self._body.read())
        elif self._is_mail:  # servers add to the header
            expect(body.endswith(self._body.read().partition(b"\r\n\r\n")[2]))
        else:
            expect(FIRST_TEXT.encode() in body)

    def _new_listed(self) -> None:
        id = self._trial.item.id
        self._await(lambda: id in self._listing.entries)
        self._was_listed = True
        same = self._listing.entries[id].version == self._trial.item.version
        expect(same, msg("It is listed with another version than its upload gave."))

    def _date(self) -> None:
        fetched, _ = self._memory.fetch(self._source, self._collection, self._trial.item)
        expect(abs(fetched.arrived_at - self._body.modified_at) < 2)

    def _unread(self) -> None:
        id = self._listed_id()
        self._listing.read()
        expect(SEEN not in self._tags(id))

    def _found_again(self) -> None:
        item = self._trial.item
        receipt = self._sent(replace(self._create, again=True, under_way=True))
        if receipt.made != item.id:
            self._doubt = SyncError(msg("The service did not say which item it made."))
        expect(receipt.made == item.id)

    def _change(self) -> None:
        item = self._trial.item
        if self._collection.token and "change-noticed" not in self._probe.omits:
            self._token = self._token_now()
        if self._is_mail:
            self._sent(Retag(item.id, _FLAGS))
            self._keep(replace(item, tags=_FLAGS))
        else:
            self._keep(self._reported(self._sent(self._edit(item, SECOND_TEXT)), item))
            del self._contents[item.id]
            kept = SECOND_TEXT.encode() in self._content(self._trial.item)
            expect(kept, msg("The service accepted the change, but does not have it."))
        self._before_change, self._trial.edited = item, True

    def _change_listed(self) -> None:
        self._changed()
        id, entries = self._listed_id(), self._listing.entries
        if self._is_mail:
            self._await(lambda: self._tags(id) >= _FLAGS)
        else:
            self._await(lambda: id in entries and entries[id].version == self._trial.item.version)

    def _token_moved(self) -> None:
        self._changed()
        if not self._token:
            raise NotChecked(msg("The service has none, so each sync asks for the changes."))
        expect(self._token_now() != self._token)

    def _stale(self) -> None:
        edit = replace(self._edit(self._trial.item, THIRD_TEXT), entry=self._changed())
        if isinstance(receipt := self._push(edit), Pushed):
            self._keep(self._reported(receipt, self._trial.item))
        expect(isinstance(receipt, Stale))

    def _trash(self) -> None:
        item = self._trial.item
        if not isinstance(self._push(Discard(item)), Pushed):
            self._listing.read()  # a check that failed may have given it another version
            self._sent(Discard(self._listing.entries.get(item.id, item)))
        del self._alive[item.id]

    def _trash_listed(self) -> None:
        id, entries = self._listed_id(), self._listing.entries
        self._await(lambda: id not in entries or self._is_trashed(entries[id]))

    def _changed(self) -> Entry:
        """Returns the item as it was before."""
        if self._trial.item and self._before_change:
            return self._before_change
        raise NotChecked(msg("The step before it failed."))

    def _listed_id(self) -> str:
        id = self._trial.item.id
        if not self._was_listed:
            raise NotChecked(msg("The item was never listed."))
        return id

    def _tags(self, id: str) -> frozenset[str]:
        return self._listing.entries.get(id, Entry(id)).tags or frozenset()

    def _is_trashed(self, entry: Entry) -> bool:
        routes = self._collection.routes
        return any(tag in (entry.tags or ()) for tag, folder in routes if folder == "Trash")

    def _token_now(self) -> str | None:
        return next(
            (c.token for c in self._source.collections() if c.id == self._collection.id), None
        )

    def _edit(self, item: Entry, text: str) -> Update:
        """As a person would edit the file that the service gave."""
        content = self._content(item)
        for old in FIRST_TEXT, SECOND_TEXT:
            content = content.replace(old.encode(), text.encode())
        return Update(item, Text(content, self._meter.clock.now()))

    def _content(self, entry: Entry) -> bytes:
        if entry.id not in self._contents:
            self._contents[entry.id] = self._memory.fetch(self._source, self._collection, entry)[1]
        return self._contents[entry.id]

    def _is_own(self, entry: Entry) -> bool:
        mark = self._trial.mark
        return mark in entry.file.title if entry.file else mark.encode() in self._content(entry)

    def _find_own(self) -> bool:
        """Also brings the versions of those that it knows up to date."""
        entries = self._listing.entries
        new = (entry for id, entry in entries.items() if id not in self._earlier)
        live = [entry for entry in new if not self._is_trashed(entry)]
        own = {e.id: e for e in islice(live, _MOST_NEW) if e.id in self._alive or self._is_own(e)}
        self._alive |= own
        return bool(own)

    def _keep(self, entry: Entry) -> None:
        self._trial.own = self._alive[entry.id] = entry

    def _reported(self, receipt: Pushed, entry: Entry) -> Entry:
        pieces = [piece for piece in receipt.pieces if piece.item == entry.id]
        return next((e for e in receipt.entries if e.id == entry.id), gathered(pieces) or entry)

    def _push(self, change: Change) -> Receipt:
        self._writable.check(self._collection, change)
        (receipt,) = self._writable.push(self._collection, [change])
        if isinstance(receipt, Failed):
            raise receipt.error
        return receipt

    def _sent(self, change: Change) -> Pushed:
        if not isinstance(receipt := self._push(change), Pushed):
            raise Untrue(msg("The service says that the item has changed, or is gone."))
        return receipt

    def _await(self, is_so: Callable[[], bool]) -> None:
        if not self._eventually(is_so):
            late = msg("Not within {seconds} seconds.", seconds=sum(self._pauses_s))
            raise NotChecked(late) if self._probe.lags else Untrue(late)

    def _eventually(self, is_so: Callable[[], bool], *, once: bool = False) -> bool:
        for pause_s in self._pauses_s[: 1 if once else None]:
            self._meter.clock.wait(self._meter.halt, pause_s)
            self._listing.read()
            if is_so():
                return True
        return False

    @property
    def _pauses_s(self) -> tuple[int, ...]:
        return (2,) if self._meter.calls_per_day else _PAUSES_S
