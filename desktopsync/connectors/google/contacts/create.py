"""New files. Google takes no id for a contact, so ours is kept in its `clientData`."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from desktopsync.connectors.google.api import Denied, Refused, Unusable
from desktopsync.connectors.google.contacts.book import LAG_S, ContactBook, ContactLabels
from desktopsync.connectors.google.contacts.card import Card
from desktopsync.connectors.google.contacts.edit import changed_fields
from desktopsync.connectors.google.contacts.outgoing import cards_of, refusal, sendable
from desktopsync.connectors.google.contacts.person import EVERYONE, ORIGIN_KEY, Record, display_name
from desktopsync.core.change import Create, Pushed, Receipt, lost
from desktopsync.core.errors import ItemRejected, SyncError, Transient, Unreachable
from desktopsync.core.messages import msg
from desktopsync.core.model import Failed

log = logging.getLogger(__name__)

_KEY = "desktopsync"
_BATCH = 200


class _Note(Struct, frozen=True):
    unsure_until: float = 0
    """A request got no answer, and until then what it made may be in no listing."""
    made: list[str] = []


class _File:
    def __init__(self, change: Create, notes: dict[str, str]) -> None:
        assert change.body
        self.change, self.body, self._notes = change, change.body, notes
        self.cards = dict(_marked(change.id, cards_of(change)))
        self.made: dict[str, Record] = {}
        self.found = False
        self.error: ItemRejected | Transient | None = None

    def remember(self, unsure_until: float = 0) -> None:
        made = [person["resourceName"] for person in self.made.values()]
        note = msgspec.json.encode(_Note(unsure_until, made)).decode()
        self.body.note = self._notes[self.change.id] = note

    def recall(self, now: float) -> _Note:
        try:
            return msgspec.json.decode(self._notes.get(self.change.id, self.body.note), type=_Note)
        except msgspec.DecodeError:  # lost, or torn by a crash, so nothing is sure
            return _Note(now + LAG_S)


class Creator:
    """For one push."""

    def __init__(self, book: ContactBook) -> None:
        self._book, self._labels = book, ContactLabels(book)

    def push(self, changes: list[Create]) -> Iterator[Receipt]:
        files = []
        for change in changes:
            try:
                files.append(file := _File(change, self._book.notes))
            except ItemRejected as error:
                yield Failed(change.id, error)
                continue
            if not change.again:
                file.remember()
        if tried := [file for file in files if file.change.again]:
            self._look_for(tried)
        due = [(file, mark) for file in files for mark in file.cards if mark not in file.made]
        for start in range(0, len(due) or 1, _BATCH):
            self._send(
                [(file, mark) for file, mark in due[start : start + _BATCH] if not file.error]
            )
            while files and (files[0].error or len(files[0].made) == len(files[0].cards)):
                yield self._finish(files.pop(0))

    def _look_for(self, files: list[_File]) -> None:
        listed: defaultdict[str, dict[str, Record]] = defaultdict(dict)
        now = self._book.clock.now()  # the listing is no newer than this
        for person in self._book.everyone():
            listed[mark_of(person).partition("/")[0]][person["resourceName"]] = person
        for file in files:
            note = file.recall(now)
            people = listed[file.change.id]
            people |= self._book.get([id for id in note.made if id not in people])
            file.made = _recognise(file.cards, list(people.values()))
            file.found = bool(file.made)
            if len(file.made) < len(file.cards) and now < note.unsure_until:
                file.remember(note.unsure_until)
                file.error = Transient(
                    msg(
                        "Google did not confirm this contact, and its lists run some minutes "
                        "behind."
                    ),
                    remedy=msg(
                        "It is sent again if it has not appeared in {lag_s} minutes.",
                        lag_s=LAG_S // 60,
                    ),
                )

    def _send(self, batch: list[tuple[_File, str]]) -> None:
        files = list(dict.fromkeys(file for file, _ in batch))
        try:
            if batch:
                self._create(files, batch)
        except Refused as error:  # Google does not say which card it means
            if len(files) == 1:
                files[0].error = refusal(error)
                return
            for part in files[: len(files) // 2], files[len(files) // 2 :]:
                self._send([(file, mark) for file, mark in batch if file in part])

    def _create(self, files: list[_File], batch: list[tuple[_File, str]]) -> None:
        people = [self._person(file.cards[mark], mark) for file, mark in batch]
        for file in files:
            file.remember(self._book.clock.now() + LAG_S)
        try:
            made = {mark_of(person): person for person in self._book.create(people)}
        except SyncError as error:
            if isinstance(error, Unreachable) or not isinstance(error, Transient):
                for file in files:
                    file.remember()
            raise
        try:
            there = self._book.get([person["resourceName"] for person in made.values()])
        except Denied as error:  # which must not pass for a refusal of the cards
            raise Unusable(error.message) from error
        for file, mark in batch:
            if mark in made and made[mark]["resourceName"] in there:
                file.made[mark] = made[mark]
            elif mark in made:
                file.error = lost()
            else:
                file.error = Unusable(
                    msg("Google Contacts did not say that it has made this contact.")
                )
        for file in files:
            file.remember(self._book.clock.now() + LAG_S if file.error else 0)

    def _person(self, card: Card, mark: str) -> Record:
        record = card.exact or {"resourceName": ""}
        fields = sendable(record | changed_fields(record, card))
        ours = {_KEY: mark} | ({ORIGIN_KEY: card.origin} if card.origin else {})
        theirs = [item for item in fields.get("clientData", ()) if item.get("key") not in ours]
        fields["clientData"] = [*theirs, *({"key": k, "value": v} for k, v in ours.items())]
        fields["memberships"] = self._labels.memberships([EVERYONE], card.categories)
        return {field: items for field, items in fields.items() if items}

    def _finish(self, file: _File) -> Receipt:
        if file.error:
            return Failed(file.change.id, file.error)
        whole = True
        for mark, person in file.made.items():
            photo = file.cards[mark].photo
            if photo and all(each.get("default") for each in person.get("photos", ())):
                try:
                    file.made[mark] = self._book.set_photo(person["resourceName"], photo)
                except Denied as error:
                    log.warning("A new contact is without its photo. %s", error.message)
                    whole = False  # naming no item keeps the file, in Removed/
        entries = [self._labels.entry(person) for person in file.made.values()]
        self._book.notes.pop(file.change.id, None)
        made = entries[0].id if len(entries) == 1 and whole else None
        return Pushed(file.change.id, made, file.found, entries)


def _marked(id: str, cards: list[Card]) -> Iterator[tuple[str, Card]]:
    """A mark goes by what the card says, as the file may be rearranged between two tries."""
    seen: Counter[str] = Counter()
    for card in cards:
        content = msgspec.json.encode(card.fields, order="sorted")
        digest = hashlib.blake2b(content, digest_size=8).hexdigest()
        seen[digest] += 1
        yield f"{id}/{digest}/{seen[digest]}", card


def mark_of(person: Record) -> str:
    marks = (
        item.get("value", "") for item in person.get("clientData", ()) if item.get("key") == _KEY
    )
    return next(marks, "")


def _recognise(cards: dict[str, Card], people: list[Record]) -> dict[str, Record]:
    """A card that was edited since is known by its name, or by being the only one."""
    others = {mark_of(person): person for person in people}
    made = {mark: others.pop(mark) for mark in cards if mark in others}
    for person in others.values():
        edited = (mark for mark in cards if mark not in made)
        alike = (m for m in edited if len(cards) == 1 or _name(cards[m].fields) == _name(person))
        if mark := next(alike, None):
            made[mark] = person
    return made


def _name(record: Record) -> str:
    name = record.get("names", [{}])[0]
    parts = f"{name.get('givenName', '')} {name.get('familyName', '')}"
    return parts.strip() or display_name(record)
