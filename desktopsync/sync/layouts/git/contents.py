"""Keeps a book's table of contents and its pages' facts on `main`, and reads edits of the first.

They are no items. A note in the repository has what was last written, which is an edit's base.
"""

import math
import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from desktopsync.core.chapters import Rearrangement, rearrangement
from desktopsync.core.codec import codec_of
from desktopsync.core.model import File
from desktopsync.mirror.git import Repository, Revision
from desktopsync.mirror.names import folded
from desktopsync.mirror.summary_file import FACTS, MARK
from desktopsync.state.articles import Recorded
from desktopsync.sync.layouts.files.places import ROOT
from desktopsync.sync.layouts.git import summary
from desktopsync.sync.layouts.git.contents_note import NOTE, Note, content_at, digest, note_of
from desktopsync.sync.layouts.git.front_matter import facts_of
from desktopsync.sync.layouts.workspace import Workspace

RESHAPED = "reshaped book"
"""With a key, the fact that our writes have made its listed table of contents outdated."""
_MOST_REMEMBERED = 500

Commit = Callable[[list[Revision]], object]


class BookContents:
    def __init__(self, workspace: Workspace, key: int, root: str) -> None:
        self._workspace, self._store, self._key, self._root = workspace, workspace.store, key, root
        self._book = Path(workspace.root, root)
        self._waits = False
        """An edit has kept the table of contents from being written."""

    @cached_property
    def _note(self) -> Note:
        return note_of(self._book)

    def update(self, commit: Commit) -> None:
        """In a commit of its own, for what no page's commit has carried."""
        if not (self._book / NOTE).parent.is_dir() or not (cursor := self._cursor):
            return
        fact, tip = f"contents {self._key}", self._store.facts.get(f"tip {self._key}", str)
        files = self._on_main(self._note.name), self._on_main(FACTS)
        mark = digest(f"{cursor} {tip} {self._note.settled}".encode())
        is_whole = tuple(map(digest, files)) == (self._note.written, self._note.facts)
        if not (is_whole and self._store.facts.get(fact, str) == mark):
            spec, now = self._workspace.spec, self._workspace.context.clock.now()
            email = f"{spec.name}@desktopsync.invalid"
            own = Revision(spec.title, email, now, "Update the table of contents", {}, [])
            self._commit(commit, [own], self._store.articles.recorded(self._key))
            self._store.facts.put(fact, None if self._waits else mark)

    def commit_with(
        self, commit: Commit, revisions: list[Revision], new: list[Recorded], gone: list[Recorded]
    ) -> bool:
        """The last of them carries these files too. False if they are left to the caller."""
        is_reshaped = self._store.facts.get(f"{RESHAPED} {self._key}", bool)
        if is_reshaped or not self._cursor or any(self._store.wanted([self._key], math.inf, 1)):
            return False  # more is on its way
        rows = {row.id: row for row in (*self._store.articles.recorded(self._key), *new)}
        for row in gone:
            del rows[row.id]
        return self._commit(commit, revisions, rows.values())

    def is_edited_in_place(self) -> bool:
        return self._root not in self._workspace.paths.apart and self.has_edit()

    def has_edit(self) -> bool:
        content = self._on_main(self._note.name)
        return bool(content) and digest(content) not in (self._note.written, self._note.settled)

    @property
    def is_settled(self) -> bool:
        return bool(self._note.settled)

    def edit(self, is_rewound: bool) -> tuple[Rearrangement, str] | None:
        """What the edit asks for, and its digest. None if it has to wait. Raises ItemRejected."""
        note = self._note
        edited = digest(content := self._on_main(note.name))
        if edited in note.past and (is_rewound or not Repository(self._book).holds(note.tip)):
            return rearrangement([], []), edited  # after a reset, it is only old
        if self._names_new_page(content):
            return None
        now = self._paths(self._store.articles.recorded(self._key))
        pages = {path: id for id, path in now.items()} | note.pages
        after = summary.chapters_in(
            content, note.chapters, pages, lambda p: os.path.isfile(self._at(p))
        )
        gone = {*note.pages.values()} - now.keys()
        wanted = rearrangement(note.chapters, after)
        placings = [each for each in wanted.placings if each.chapter.page not in gone]
        return replace(wanted, placings=placings), edited

    def settle(self, edited: str) -> None:
        self._save(replace(self._note, settled=edited, past=self._past(edited)))

    @property
    def name(self) -> str:
        return self._note.name

    def _commit(self, commit: Commit, revisions: list[Revision], rows: Iterable[Recorded]) -> bool:
        """False if the files need no change, and so nothing is committed."""
        old, paths, name = self._note, self._paths(rows), summary.free_name(self._is_foreign)
        chapters = summary.shown(
            codec_of(self._workspace.service).chapters(self._cursor or ""), paths
        )
        text = summary.summary_of(chapters, paths)
        facts = summary.facts_file({path: facts_of(self._files[id]) for id, path in paths.items()})
        note, writes, removes = replace(old, facts=digest(facts)), {}, []
        if old.facts != note.facts or self._on_main(FACTS) != facts:
            writes[FACTS] = facts
        self._waits = name == old.name and self._is_edited(text)
        if not self._waits:
            if old.written != digest(text) or self._on_main(name) != text:
                writes[name] = text
            if old.name not in ("", name) and _is_ours(self._on_main(old.name)):
                removes.append(old.name)
            note = Note(
                name,
                chapters,
                {path: id for id, path in paths.items()},
                digest(text),
                note.facts,
                past=self._past(digest(text)),
                tip=old.tip,
            )
        if not (paths or old.name):
            return False
        *earlier, last = revisions
        last = replace(last, writes={**last.writes, **writes}, removes=[*last.removes, *removes])
        if writes:
            commit([*earlier, last])
        if note != old:
            tip = note.tip if note.tip and name not in writes else Repository(self._book).tip()
            self._save(replace(note, tip=tip))
        return bool(writes)

    def _is_edited(self, text: bytes) -> bool:
        """Written over, an edit would be lost or, once committed, undo what came in between."""
        note = self._note
        on_main, saved = self._both(note.name)
        if saved and saved != on_main and digest(saved) not in note.past:
            return True
        is_known = on_main in (b"", text) or digest(on_main) in (note.written, note.settled)
        return not is_known and bool(self._workspace.sending or digest(text) == note.written)

    def _names_new_page(self, content: bytes) -> bool:
        """That has to go up first."""
        new = {item.path for item in self._store.outgoing.newcomers()}
        return any(f"{self._root}/{path}" in new for path in summary.paths_in(content))

    def _is_foreign(self, name: str) -> bool:
        """A page has this name, or a file of the writer's."""
        if self._is_taken(name) or name == self._note.name:
            return self._is_taken(name)
        return any(each and not _is_ours(each) for each in self._both(name))

    def _both(self, name: str) -> tuple[bytes, bytes]:
        """On `main`, and in the working tree."""
        return self._on_main(name), content_at(self._book / name)

    def _is_taken(self, name: str) -> bool:
        return self._store.files.is_taken(self._key, ROOT, folded(name))

    def _paths(self, rows: Iterable[Recorded]) -> dict[str, str]:
        """Of the pages, by id."""
        live = self._files
        return {row.id: row.path.removeprefix(f"{self._root}/") for row in rows if row.id in live}

    def _past(self, new: str) -> list[str]:
        past = self._note.past
        return past if new in past else [*past[-_MOST_REMEMBERED:], new]

    @cached_property
    def _files(self) -> dict[str, File]:
        return self._store.articles.files(self._key)

    @cached_property
    def _cursor(self) -> str | None:
        position = self._store.remote.positions().get(self._key)
        return position.cursor if position else None

    def _at(self, path: str) -> Path:
        return Path(self._workspace.at(f"{self._root}/{path}"))

    def _on_main(self, name: str) -> bytes:
        return content_at(self._at(name)) if name else b""

    def _save(self, note: Note) -> None:
        path = self._book / NOTE
        self._workspace.disk.replace(str(path), f"{path}.tmp", [msgspec.json.encode(note)])
        self._note = note


def _is_ours(content: bytes) -> bool:
    return MARK.encode() in content[:200]
