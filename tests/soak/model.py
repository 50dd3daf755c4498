"""What people have done to one service and its copy, and so what both must hold in the end."""

import random
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

HERE, THERE = "copy", "service"
POPULATION = 30
"""It stays near this, so that growth in the engine cannot be put down to the data."""


class Found(NamedTuple):
    key: str
    fields: dict
    handle: Any


@dataclass
class Kind:
    """A side has `read()`, `add(key, fields)`, `change(found, name, value)` and `delete(found)`."""

    name: str
    sides: dict
    values: dict
    """For each field that can change: a function of (rng, key, serial) that gives a new value."""
    removed: Path
    fixed: Any = lambda key: {}
    merges: bool = True
    """Whether the sides may change different fields of an item at the same time."""
    clashes: str | None = None
    """The field that both sides sometimes change at once."""
    trash: str | None = None
    """The folder where a message that is deleted in the copy turns up."""
    two_way: bool = True
    keeps_deleted: bool = False
    """What the service deletes stays in its place in the copy."""


@dataclass
class Item:
    fields: dict
    editors: dict = field(default_factory=dict)
    """By field, the side that has changed it since the item was last at rest."""
    agreed_at: float | None = None
    story: list = field(default_factory=list)


class Model:
    def __init__(self, kind: Kind, seed: int):
        self.kind, self.rng = kind, random.Random(f"{seed} {kind.name}")
        self.items: dict[str, Item] = {}
        self.gone: dict[str, Item] = {}
        self.kept: list[tuple[str, str]] = []
        """A key, and text that some file in Removed/ must hold."""
        self.edits = Counter()
        self._serial, self._recent = 0, deque(maxlen=3)
        for _ in range(POPULATION):
            self._add(THERE)

    def edit(self, synced_at: float) -> None:
        """One random edit. `synced_at` only tells which items are free for either side."""
        rng, kind = self.rng, self.kind
        seen = {name: {f.key: f for f in side.read()} for name, side in kind.sides.items()}
        self._release(seen, synced_at)
        side = rng.choice([HERE, THERE]) if kind.two_way else THERE
        crowding, luck = len(self.items) / POPULATION, rng.random()
        keys = [key for key in self.items if key in seen[side]]
        if not keys or luck < 0.25 / crowding**2:
            self._add(side)
            return
        # What was just edited may be on its way, and a second edit then is the hardest case.
        busy = [key for key in self._recent if key in keys]
        key = rng.choice(busy if busy and rng.random() < 0.5 else keys)
        item, found = self.items[key], seen[side][key]
        trashed = kind.trash and item.fields["folder"] == kind.trash
        if trashed or not kind.values or luck > 1 - 0.2 * crowding:
            if not item.editors and not (trashed and side == HERE):
                self._delete(side, found)
        elif kind.clashes and not item.editors and rng.random() < 0.1:
            self._change(HERE, seen[HERE][key], kind.clashes)
            self.kept.append((key, item.fields[kind.clashes][:40]))
            self._change(THERE, seen[THERE][key], kind.clashes)
            item.editors = dict.fromkeys(kind.values, "both")
            self.edits["conflicts"] += 1
        elif self._may_change(item, name := rng.choice(list(kind.values)), side):
            self._change(side, found, name)

    def faults(self) -> list[str]:
        """Every way in which either side differs from what was done."""
        faults = []
        for name, side in self.kind.sides.items():
            wanted = self.items | (self.gone if name == HERE and self.kind.keeps_deleted else {})
            held = defaultdict(list)
            for found in side.read():
                held[found.key].append(found.fields)
            for key in sorted(held.keys() | wanted.keys()):
                expected = [wanted[key].fields] if key in wanted else []
                if held[key] != expected:
                    has, should = _brief(held[key]), _brief(expected)
                    faults.append(self._fault(key, f"the {name} has {has}, not {should}"))
        filed = [path.read_bytes() for path in self.kind.removed.rglob("*") if path.is_file()]
        return faults + [
            self._fault(key, f"Removed/ lacks {text!r}")
            for key, text in self.kept
            if not any(text.encode() in content for content in filed)
        ]

    def _fault(self, key, text):
        item = self.items.get(key) or self.gone.get(key) or Item({})
        return f"{self.kind.name} {key}: {text}, after: {'; '.join(item.story[-6:])}"

    def _release(self, seen, synced_at):
        for key, item in self.items.items():
            if not all(key in side and side[key].fields == item.fields for side in seen.values()):
                item.agreed_at = None
                item.editors = item.editors or dict.fromkeys(self.kind.values or "-", "nobody")
            elif item.agreed_at is None:
                item.agreed_at = time.time()
            elif item.agreed_at < synced_at:
                item.editors = {}

    def _may_change(self, item, name, side):
        if self.kind.merges:
            return item.editors.get(name, side) == side
        return item.editors in ({}, {name: side})

    def _value(self, name, key):
        self._serial += 1
        return self.kind.values[name](self.rng, key, self._serial)

    def _add(self, side):
        self._serial += 1
        key = f"k{self._serial:06}"
        fields = self.kind.fixed(key) | {name: self._value(name, key) for name in self.kind.values}
        self.kind.sides[side].add(key, fields)
        changeable = list(self.kind.values) or ["-"]
        editors = dict.fromkeys(changeable if self.kind.merges else changeable[:1], side)
        self.items[key] = Item(fields, editors)
        self._note(key, side, f"added {_brief([fields])}")

    def _change(self, side, found, name):
        item = self.items[found.key]
        if (value := self._value(name, found.key)) != item.fields[name]:
            self.kind.sides[side].change(found, name, value)
            item.fields[name], item.editors[name] = value, side
            self._note(found.key, side, f"set {_brief([{name: value}])}")

    def _delete(self, side, found):
        self.kind.sides[side].delete(found)
        self._note(found.key, side, "deleted")
        item = self.items[found.key]
        if side == HERE and self.kind.trash:
            item.fields["folder"] = self.kind.trash
            item.editors = dict.fromkeys(self.kind.values, "nobody")
            return
        self.gone[found.key] = self.items.pop(found.key)
        if side == THERE and not self.kind.keeps_deleted:
            self.kept.append((found.key, found.key))

    def _note(self, key, side, what):
        self.items[key].agreed_at = None
        self.items[key].story.append(f"{time.strftime('%X')} {side} {what}")
        self.edits[side] += 1
        if side == HERE:
            self._recent.append(key)


def _brief(versions):
    return [{name: str(value)[:32] for name, value in fields.items()} for fields in versions]
