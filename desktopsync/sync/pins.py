"""What the names in an account's settings meant when they were first used.

It is a plain file, since a state database that is rebuilt would let a name pass to a namesake.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.accounts import Books, Choice
from desktopsync.core.choosing import Meaning, has_id, in_present_names, meaning, with_id
from desktopsync.core.messages import msg, sentences
from desktopsync.core.model import Collection
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.rows import ProblemRow

_AMBIGUOUS = msg("This name in the settings fits more than one.")
_AMBIGUOUS_REMOTE = msg(
    "This name under remotes could mean more than one book, so nothing is pushed."
)
_UNSURE_REMOTE = msg(
    "This name under remotes could also mean a book that the service does not list, so nothing is "
    "pushed."
)
_UNKNOWN_REMOTE = msg(
    "No book fits this name under remotes, so nothing is pushed. Correct it, or delete the line."
)
_UNKNOWN_SKIP = msg("No book fits this name under skip, so it leaves nothing out. Correct it.")
_SHARED_REMOTE = msg(
    "Another book has the same remote, so neither is pushed. Give each a repository of its own."
)


class Pinned(Struct, frozen=True, omit_defaults=True):
    chosen: dict[str, Meaning] = {}
    """Under `only` and `skip`."""
    remotes: dict[str, Meaning] = {}
    unlisted: list[Collection] = []
    """Those that the service neither lists nor says to be deleted. They can still be chosen."""


def read(folder: AccountFolder, service: str) -> Pinned:
    try:
        return msgspec.json.decode(_file(folder, service).read_bytes(), type=Pinned)
    except (FileNotFoundError, ValueError):
        return Pinned()


def resolved(
    choice: Choice, collections: Iterable[Collection], folder: AccountFolder, service: str
) -> Choice:
    """The choice, with each collection called as it is now."""
    if not (choice.only or choice.skip):
        return choice
    return in_present_names(choice, list(collections), read(folder, service).chosen)


class Pinning:
    """One look at the settings, beside a list of collections that may not be `complete`."""

    def __init__(
        self,
        folder: AccountFolder,
        service: str,
        collections: Sequence[Collection],
        unlisted: list[Collection],
        complete: bool,
    ) -> None:
        self._folder = folder
        self._service = service
        self._collections = collections
        self._complete = complete
        self._unlisted = [replace(each, token=None) for each in unlisted]
        self._by_id = {each.id: each for each in collections}
        self._old = read(folder, service)
        self.problems: list[ProblemRow] = []

    def pin(
        self, choice: Choice, earlier: Sequence[Collection], pushers: Callable[[str], set[str]]
    ) -> None:
        """`earlier` has the names of the last sync, if that pinned none. `pushers` gives the ids
        of the books that have been pushed to an address."""
        remotes = choice.remotes if isinstance(choice, Books) else {}
        chosen = {name: self._chosen(name, choice, earlier) for name in choice.only + choice.skip}
        pushed = {name: self._remote(name, url, earlier, pushers) for name, url in remotes.items()}
        self.problems += (
            ProblemRow(name, "", _SHARED_REMOTE) for name in _sharing(remotes, pushed.__getitem__)
        )
        new = Pinned(_worth_keeping(chosen), _worth_keeping(pushed), self._unlisted)
        if new != self._old and os.access(self._folder.private, os.W_OK):
            temporary = _file(self._folder, self._service).with_suffix(".tmp")
            temporary.unlink(missing_ok=True)
            content = [msgspec.json.encode(new), b"\n"]
            self._folder.disk.replace(str(temporary.with_suffix(".json")), str(temporary), content)

    def _chosen(self, name: str, choice: Choice, earlier: Sequence[Collection]) -> Meaning:
        pins = self._old.chosen
        meant = meaning(name, earlier, pins)
        meant = meant if meant.ids else meaning(name, self._collections, pins)
        if len(meant.ids) > 1:
            self._add_problem(name, _AMBIGUOUS, self._write_one_of(meant))
        elif not meant.ids and isinstance(choice, Books) and name in choice.skip:
            self._add_problem(name, _UNKNOWN_SKIP)
        return meant

    def _remote(
        self, name: str, url: str, earlier: Sequence[Collection], pushers: Callable[[str], set[str]]
    ) -> Meaning:
        """A name that was once ambiguous stays so: the book that is left may be the wrong one."""
        meant = meaning(name, self._collections, self._old.remotes)
        if not (has_id(name) or name in self._old.remotes):
            now = set() if meant.inside else set(meant.ids)
            if now != {name}:  # which is a bare id
                was = meaning(name, earlier, {})
                pushed = pushers(url)
                ids = pushed if pushed and pushed == set(was.ids) else {*now, *was.ids, *pushed}
                meant = Meaning(tuple(sorted(ids)))
                by_address = any(name == each.address for each in self._collections)
                if len(ids) == 1 and not (self._complete or pushed or by_address):
                    advice = msg(
                        "If it is the right one, write this in its place: {name}",
                        name=self._exact_names(meant),
                    )
                    self._add_problem(name, _UNSURE_REMOTE, advice)
                    return Meaning()
        if len(meant.ids) > 1:
            self._add_problem(name, _AMBIGUOUS_REMOTE, self._write_one_of(meant))
        elif self._by_id.keys().isdisjoint(meant.ids):
            self._add_problem(name, _UNKNOWN_REMOTE)
        return meant

    def _add_problem(self, name: str, *parts: str) -> None:
        self.problems.append(ProblemRow(name, "", sentences(*parts)))

    def _write_one_of(self, meant: Meaning) -> str:
        return msg("Write one of these in its place: {names}", names=self._exact_names(meant))

    def _exact_names(self, meant: Meaning) -> str:
        known = (self._by_id[id] for id in meant.ids if id in self._by_id)
        return "; ".join(with_id(collection) + meant.inside for collection in known)


def remotes_by_book(books: Books, folder: AccountFolder, service: str) -> list[tuple[str, str]]:
    """Each book's id with an address that is surely meant for it, and for it alone."""
    pins = read(folder, service).remotes if books.remotes else {}
    meant = {name: meaning(name, (), pins) for name in books.remotes}
    shared = _sharing(books.remotes, meant.__getitem__)
    return [
        (meant[name].ids[0], url)
        for name, url in books.remotes.items()
        if len(meant[name].ids) == 1 and name not in shared
    ]


def _sharing(remotes: dict[str, str], meant: Callable[[str], Meaning]) -> list[str]:
    return [
        name
        for name, url in remotes.items()
        if len({meant(n).ids for n in remotes if remotes[n] == url and meant(n).ids}) > 1
    ]


def _worth_keeping(meanings: dict[str, Meaning]) -> dict[str, Meaning]:
    return {name: meant for name, meant in meanings.items() if meant.ids and not has_id(name)}


def _file(folder: AccountFolder, service: str) -> Path:
    return folder.private / f"{service}-names.json"
