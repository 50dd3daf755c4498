"""Files that were edited here while the service's version changed. The loser is always kept."""

import hashlib
import os
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from desktopsync.core.codec import codec_of
from desktopsync.core.merge import LARGEST_TEXT, is_text
from desktopsync.core.model import Fetched, Staged
from desktopsync.core.plan import verdict
from desktopsync.core.source import Source
from desktopsync.core.status import Conflict, Keep
from desktopsync.mirror.disk import digest_of, stamp_of
from desktopsync.mirror.folder import PRIVATE, REMOVED
from desktopsync.state.outgoing import GONE
from desktopsync.state.rows import NEW, Item, Move, Notice
from desktopsync.sync.layouts.files.backups import judge_content
from desktopsync.sync.layouts.files.identity import mark

if TYPE_CHECKING:
    from desktopsync.sync.layouts.files.copy import FileCopy

OURS = "ours"
"""Among what an item has `sent`: the service has confirmed that an upload of ours made it."""
_QUESTIONS = {
    "edited": "{} was changed both here and on the service. Which version should stay?",
    "deleted": "{} was changed here and deleted on the service. Should it stay?",
}


class Conflicts:
    def __init__(self, copy: "FileCopy") -> None:
        self._copy, self._store, self._outgoing = copy, copy.store, copy.store.outgoing
        self._held = f"{PRIVATE}/{copy.service}.held"

    @property
    def keeps_bases(self) -> bool:
        sending, collections = self._copy.sending, self._copy.collections.values()
        has_fields = any(collection.extension for collection in collections)
        return sending is not None and (has_fields or sending.conflicts == "merge")

    def remember(self, item: Item, path: str, digest: bytes) -> None:
        """Mark the file at `path`, and keep what a later merge needs if it has this digest."""
        mark(f"{self._copy.root}/{path}", item)
        self.keep_base(item, path, digest)

    def keep_base(self, item: Item, path: str, digest: bytes) -> None:
        content = self.content(path) if self.keeps_bases else None
        if content and hashlib.sha256(content).digest() == digest:
            collection = self._copy.collections.get(item.collection)
            if (collection and collection.extension) or is_text(content):
                self._store.memos.keep_base(item, digest, content)

    def waiting(self) -> Iterator[Conflict]:
        root = self._copy.root
        for item in self._outgoing.waiting():
            kind: Literal["edited", "deleted"] = "edited" if item.version is not None else "deleted"
            yield Conflict(
                id=self._id(item),
                kind=kind,
                path=item.path,
                message=_QUESTIONS[kind].format(item.path),
                choices=("local", "remote", "both") if kind == "edited" else ("local", "remote"),
                local_file=f"{root}/{item.path}",
                remote_file=f"{root}/{self._held_path(item)}" if kind == "edited" else None,
            )

    def take_answers(self) -> None:
        """The service's version is fetched again, and so is known to be the one that was seen."""
        if answers := self._copy.context.answers:
            answered = [item for item in self._outgoing.waiting() if self._id(item) in answers]
            self._outgoing.set(answered, held=None)

    def tidy(self) -> None:
        with suppress(FileNotFoundError):
            names = os.listdir(f"{self._copy.root}/{self._held}")
            needed = set(map(self._held_path, self._outgoing.waiting()))
            for path in {f"{self._held}/{name}" for name in names} - needed:
                os.unlink(f"{self._copy.root}/{path}")

    def meet(self, source: Source | None, item: Item, fetched: Fetched) -> Staged | None:
        """Returns the file that is to replace the item's: the one fetched, or a merged one."""
        body, item = fetched.body, self._as_it_is(item)
        if item.edited is None:
            if not self._is_undone(source, item, body):
                return body
            item = replace(item, edited=item.digest)
        known = body.digest in (item.digest, item.edited)
        if not (known or {body.digest.hex(), item.version} & {*(item.sent or "").split()}):
            if merged := self._merge(source, item, body):
                self.remember(item, self._relative(body), body.digest)
                os.unlink(body.path)
                return self._copy.staging.stage([merged])
            match self._verdict(item):
                case "remote":
                    return body
                case "both":
                    self._copy.clearer.step_aside(item.path)
                    self._outgoing.set([item], name=None, edited=None, moved=0)
                    return body
                case "local":
                    if self._id(item) in self._copy.context.answers:  # the person has seen both
                        self._outgoing.suspects.clear([item])
                    self._rebase(item, fetched, keep=True)
                case None:
                    self._hold(item, body)
            return None
        self._rebase(item, fetched, keep=False)
        return None

    def outlive(self, items: list[Item]) -> list[Item]:
        """For edited files that the service has deleted. Returns those that go to Removed/."""
        losers = []
        with self._store.transaction():
            for item in items:
                if (keep := self._verdict(item)) is None:
                    self._outgoing.set([item], held=GONE)
                elif keep == "remote":
                    losers.append(item)
                else:  # the next scan finds a new file
                    self._outgoing.drop([item])
                    self._store.memos.tell([Notice(item.path, "deleted", "local")])
                    self._copy.look_again()
        return losers

    def _as_it_is(self, item: Item) -> Item:
        """It may have been edited since the scan. A stranger at its place is a rival version."""
        copy, path = self._copy, item.path if item.name else item.place or ""
        if not item.name and not path.isascii():
            self._compose(path)
        owner = None if item.name else copy.clearer.owner(path)
        if (owner and owner.collection != NEW) or os.path.islink(whole := f"{copy.root}/{path}"):
            return replace(item, edited=None)
        try:
            stamp, digest = stamp_of(os.lstat(whole)), digest_of(whole)
        except OSError:
            digest = None
        if not digest:
            return replace(item, edited=None)
        edited = None if digest == item.digest else digest
        if not item.name:
            directory, _, name = path.rpartition("/")
            rival = replace(owner or Item.stranger(directory, name), stamp=stamp)
            base = {"base_version": item.base_version or "", "digest": item.digest or b""}
            self._outgoing.hand_over(
                rival, item, edited=edited, sent=rival.sent, base_tags="", **base
            )
        elif (stamp, edited) != (item.stamp, item.edited):
            self._outgoing.change(item, stamp=stamp, edited=edited)
        else:
            return item
        if not item.name or edited != item.edited:
            judge_content(copy, item, path, digest)
        return self._store.item(item.collection, item.id) or item

    def _compose(self, path: str) -> None:
        """A file from a Mac may have the same name, with its accents as characters of their own."""
        copy, (directory, _, name) = self._copy, path.rpartition("/")
        other = f"{directory}/{unicodedata.normalize('NFD', name)}"
        if copy.executor.exists(other) and not copy.executor.exists(path):
            owner = copy.clearer.owner(other)
            if not owner or (owner.collection == NEW and not owner.sent):
                copy.disk.rename(f"{copy.root}/{other}", f"{copy.root}/{path}")
                self._outgoing.drop([owner] if owner else [])

    def _merge(self, source: Source | None, item: Item, body: Staged) -> bytes | None:
        if not self.keeps_bases or self._id(item) in self._copy.context.answers:
            return None
        if self._outgoing.suspects.reason(item):  # an older version would merge as an undoing
            return None
        local, remote = self.content(item.path), self.content(self._relative(body))
        if not (local and remote) or hashlib.sha256(local).digest() != item.edited:
            return None
        bases = [*self._arrived(source, item, remote), self._store.memos.base(item)]
        merged = (self._copy.merge(source, item, base, local, remote) for base in bases if base)
        return next(filter(None, merged), None)

    def _arrived(self, source: Source | None, item: Item, remote: bytes) -> Iterator[bytes]:
        """Earlier edits that the service has though their replies were lost. They are no rivals."""
        merge, agreed = partial(self._copy.merge, source, item), self._store.memos.base(item)
        earlier = self._store.memos.unconfirmed(item)
        made_it = len(earlier) == 1 and OURS in (item.sent or "").split()
        for sent in earlier:
            if agreed:
                merged = merge(agreed, sent, remote)
                has_it = merged is not None and merged == merge(sent, sent, remote)
            else:  # it may have made the item, which may as well be another's of the same name
                has_it = made_it or (codec_of(self._copy.service).says_all(remote, sent))
            if has_it:
                yield sent

    def _is_undone(self, source: Source | None, item: Item, body: Staged) -> bool:
        """Whether the service has an edit of ours that the person has taken back since."""
        if not (item.name and item.sent and item.base_version):
            return False
        if digest_of(f"{self._copy.root}/{item.path}") != item.digest:
            return False
        if body.digest.hex() in item.sent.split():
            return True
        remote = self.content(self._relative(body))
        return bool(remote and any(self._arrived(source, item, remote)))

    def _verdict(self, item: Item) -> Keep | None:
        assert self._copy.sending
        return verdict(self._copy.sending.conflicts, self._copy.context.answers.get(self._id(item)))

    def _rebase(self, item: Item, fetched: Fetched, *, keep: bool) -> None:
        """The file stays, as an edit of the service's version, which goes to Removed/ if `keep`."""
        copy, body, origin = self._copy, fetched.body, self._relative(fetched.body)
        self.remember(item, origin, body.digest)
        if keep:
            copy.set_time(origin, fetched.arrived_at)
            copy.disk.flush([body.path])
            move = Move(
                NEW, "", origin, f"{REMOVED}/{item.directory}", item.name or "", body.digest
            )
            notice = Notice(item.path, "edited", "local")
            copy.clearer.retire([], [replace(move, size=body.size, precious=True, notice=notice)])
        else:
            os.unlink(body.path)
        self._outgoing.change(
            item,
            base_version="" if fetched.lacking else item.version,
            base_tags="",
            base_spot=item.base_spot or item.spot,
            digest=body.digest,
            edited=None if item.edited == body.digest else item.edited,
            sent=None,
        )

    def _hold(self, item: Item, body: Staged) -> None:
        self._copy.executor.make_directories([self._held])
        self._copy.disk.flush([body.path])
        self._copy.disk.rename(body.path, f"{self._copy.root}/{self._held_path(item)}")
        self._outgoing.set([item], held=item.version, attempts=0, retry_at=0, error=None)

    def _id(self, item: Item) -> str:
        text = f"{self._copy.name} {item.collection} {item.id} {item.version} {item.edited!r}"
        return f"c{hashlib.sha256(text.encode()).hexdigest()[:6]}"

    def _held_path(self, item: Item) -> str:
        return f"{self._held}/{self._id(item)}{os.path.splitext(item.path)[1][:16]}"

    def _relative(self, body: Staged) -> str:
        return body.path[len(self._copy.root) + 1 :]

    def content(self, path: str) -> bytes | None:
        with suppress(OSError):
            if (file := Path(self._copy.root, path)).stat().st_size <= LARGEST_TEXT:
                return file.read_bytes()
        return None
