"""Files that were edited here while the service's version changed. The loser is always kept."""

import hashlib
import os
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from desktopsync.core.codec import codec_of
from desktopsync.core.merge import LARGEST_TEXT, is_text
from desktopsync.core.messages import msg
from desktopsync.core.model import Fetched, Staged
from desktopsync.core.plan import verdict
from desktopsync.core.status import Conflict, Keep
from desktopsync.mirror.disk import digest_of, stamp_of
from desktopsync.mirror.folder import PRIVATE, REMOVED
from desktopsync.state.rows import NEW, NO_VERSION, Hold, Item, Move, Notice
from desktopsync.sync.layouts.files.backups import judge_content
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.identity import mark
from desktopsync.sync.layouts.workspace import Workspace

OURS = "ours"
"""Among what an item has `sent`: the service has confirmed that an upload of ours made it."""


class Conflicts:
    def __init__(self, workspace: Workspace, clearer: PathClearer) -> None:
        self._clearer = clearer
        self._workspace = workspace
        self._store = workspace.store
        self._outgoing = workspace.store.outgoing
        self._held = f"{PRIVATE}/{workspace.service}.held"

    @property
    def keeps_bases(self) -> bool:
        sending = self._workspace.sending
        return sending is not None and (self._has_fields or sending.conflicts == "merge")

    @property
    def _has_fields(self) -> bool:
        return any(collection.extension for collection in self._workspace.collections.values())

    def remember_all(self, agreed: list[tuple[Item, str, bytes]]) -> None:
        """Events and contacts can wait: they are all read again when two-way sync begins."""
        if self._workspace.sending or not self._has_fields:
            with self._store.transaction():  # or each would wait for the disk
                for each in agreed:
                    self.remember(*each)

    def remember(self, item: Item, path: str, digest: bytes) -> None:
        """Mark the file at `path`, and keep what a later merge needs if it has this digest."""
        mark(self._workspace.at(path), item)
        self.keep_base(item, path, digest)

    def keep_base(self, item: Item, path: str, digest: bytes) -> None:
        content = self.content(path) if self.keeps_bases else None
        if content and hashlib.sha256(content).digest() == digest:
            collection = self._workspace.collections.get(item.collection)
            if (collection and collection.extension) or is_text(content):
                self._store.bases.keep(item, digest, content)

    def waiting(self) -> Iterator[Conflict]:
        root = self._workspace.root
        for item in self._outgoing.waiting():
            kind: Literal["edited", "deleted"] = "edited" if item.hold is Hold.EDITED else "deleted"
            yield Conflict(
                id=self._id(item),
                kind=kind,
                path=item.path,
                message=_question(item),
                choices=("local", "remote", "both") if kind == "edited" else ("local", "remote"),
                local_file=self._workspace.at(item.path),
                remote_file=f"{root}/{self._held_path(item)}" if kind == "edited" else None,
            )

    def take_answers(self) -> None:
        """The service's version is fetched again, and so is known to be the one that was seen."""
        if answers := self._workspace.context.answers:
            answered = [item for item in self._outgoing.waiting() if self._id(item) in answers]
            self._outgoing.hold(answered, None)

    def tidy(self) -> None:
        with suppress(FileNotFoundError):
            names = os.listdir(self._workspace.at(self._held))
            needed = set(map(self._held_path, self._outgoing.waiting()))
            for path in {f"{self._held}/{name}" for name in names} - needed:
                os.unlink(self._workspace.at(path))

    def meet(self, item: Item, fetched: Fetched) -> Staged | None:
        """Returns the file that is to replace the item's: the one fetched, or a merged one."""
        body = fetched.body
        self._release_moved(item, body)
        item = self._as_it_is(item)
        if item.edited is None:
            if not self._is_undone(item, body):
                return body
            item = replace(item, edited=item.digest)
        known = body.digest in (item.digest, item.edited)
        if not (known or {body.digest.hex(), item.version} & {*(item.sent or "").split()}):
            if merged := self._merge(item, body):
                self.remember(item, self._relative(body), body.digest)
                os.unlink(body.path)
                return self._workspace.staging.stage([merged])
            match self._verdict(item):
                case "remote":
                    return body
                case "both":
                    self._clearer.step_aside(item.path)
                    self._outgoing.set([item], name=None, edited=None, moved=0)
                    return body
                case "local":
                    if (
                        self._id(item) in self._workspace.context.answers
                    ):  # the person has seen both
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
                    self._outgoing.hold([item], Hold.DELETED)
                elif keep == "remote":
                    losers.append(item)
                else:  # the next scan finds a new file
                    self._outgoing.drop([item])
                    self._store.notices.add([Notice(item.path, "deleted", "local")])
                    self._workspace.request_rescan()
        return losers

    def _release_moved(self, item: Item, body: Staged) -> None:
        """The file at its place may be its own, whose move from another collection was sent."""
        owner = self._clearer.owner(item.place) if item.place and not item.name else None
        is_moved = (
            owner and owner.version is None and owner.collection not in (NEW, item.collection)
        )
        if owner and is_moved and owner.digest == body.digest:
            self._store.forget([owner])

    def _as_it_is(self, item: Item) -> Item:
        """It may have been edited since the scan. An untracked file at its place is a version."""
        workspace = self._workspace
        path = item.path if item.name else item.place or ""
        if not item.name and not path.isascii():
            self._compose(path)
        owner = None if item.name else self._clearer.owner(path)
        if (owner and owner.collection != NEW) or os.path.islink(whole := workspace.at(path)):
            return replace(item, edited=None)
        try:
            stamp = stamp_of(os.lstat(whole))
            digest = digest_of(whole)
        except OSError:
            digest = None
        if not digest:
            return replace(item, edited=None)
        edited = None if digest == item.digest else digest
        if not item.name:
            directory, _, name = path.rpartition("/")
            rival = replace(owner or Item.untracked(directory, name), stamp=stamp)
            base = {"base_version": item.base_version or NO_VERSION, "digest": item.digest or b""}
            self._outgoing.hand_over(
                rival, item, edited=edited, sent=rival.sent, base_tags="", **base
            )
        elif (stamp, edited) != (item.stamp, item.edited):
            self._outgoing.change(item, stamp=stamp, edited=edited)
        else:
            return item
        if not item.name or edited != item.edited:
            judge_content(workspace, item, path, digest)
        return self._store.item(item.collection, item.id) or item

    def _compose(self, path: str) -> None:
        """A file from a Mac may have the same name, with its accents as characters of their own."""
        workspace = self._workspace
        directory, _, name = path.rpartition("/")
        other = f"{directory}/{unicodedata.normalize('NFD', name)}"
        if workspace.executor.exists(other) and not workspace.executor.exists(path):
            owner = self._clearer.owner(other)
            if not owner or (owner.collection == NEW and not owner.sent):
                workspace.disk.rename(workspace.at(other), workspace.at(path))
                self._outgoing.drop([owner] if owner else [])

    def _merge(self, item: Item, body: Staged) -> bytes | None:
        if not self.keeps_bases or self._id(item) in self._workspace.context.answers:
            return None
        if self._outgoing.suspects.reason(item):  # an older version would merge as an undoing
            return None
        local = self.content(item.path)
        remote = self.content(self._relative(body))
        if not (local and remote) or hashlib.sha256(local).digest() != item.edited:
            return None
        bases = [*self._arrived(item, remote), self._store.bases.get(item)]
        return self._merge_from(item, list(filter(None, bases)), local, remote)

    def _merge_from(
        self, item: Item, bases: list[bytes], local: bytes, remote: bytes
    ) -> bytes | None:
        """`bases` are what both sides may have started from, the likeliest first."""
        merged = (self._merge_contents(item, base, local, remote) for base in bases)
        return next(filter(None, merged), None)

    def _merge_contents(self, item: Item, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        return codec_of(self._workspace.service).merge(base, local, remote)

    def _arrived(self, item: Item, remote: bytes) -> Iterator[bytes]:
        """Earlier edits that the service has though their replies were lost. They are no rivals."""
        merge = partial(self._merge_contents, item)
        agreed = self._store.bases.get(item)
        earlier = self._store.bases.unconfirmed(item)
        made_it = len(earlier) == 1 and OURS in (item.sent or "").split()
        for sent in earlier:
            if agreed:
                merged = merge(agreed, sent, remote)
                has_it = merged is not None and merged == merge(sent, sent, remote)
            else:  # it may have made the item, which may as well be another's of the same name
                has_it = made_it or (codec_of(self._workspace.service).says_all(remote, sent))
            if has_it:
                yield sent

    def _is_undone(self, item: Item, body: Staged) -> bool:
        """Whether the service has an edit of ours that the person has taken back since."""
        if not (item.name and item.sent and item.base_version):
            return False
        if digest_of(self._workspace.at(item.path)) != item.digest:
            return False
        if body.digest.hex() in item.sent.split():
            return True
        remote = self.content(self._relative(body))
        return bool(remote and any(self._arrived(item, remote)))

    def _verdict(self, item: Item) -> Keep | None:
        assert self._workspace.sending
        return verdict(
            self._workspace.sending.conflicts, self._workspace.context.answers.get(self._id(item))
        )

    def _rebase(self, item: Item, fetched: Fetched, *, keep: bool) -> None:
        """The file stays, as an edit of the service's version, which goes to Removed/ if `keep`."""
        workspace = self._workspace
        body = fetched.body
        origin = self._relative(fetched.body)
        self.remember(item, origin, body.digest)
        if keep:
            workspace.set_time(origin, fetched.arrived_at)
            workspace.disk.flush([body.path])
            move = Move(
                NEW, "", origin, f"{REMOVED}/{item.directory}", item.name or "", body.digest
            )
            notice = Notice(item.path, "edited", "local")
            self._clearer.retire([], [replace(move, size=body.size, precious=True, notice=notice)])
        else:
            os.unlink(body.path)
        self._outgoing.change(
            item,
            base_version=NO_VERSION if fetched.lacking else item.version,
            base_tags="",
            base_spot=item.base_spot or item.spot,
            digest=body.digest,
            edited=None if item.edited == body.digest else item.edited,
            sent=None,
        )

    def _hold(self, item: Item, body: Staged) -> None:
        self._workspace.executor.make_directories([self._held])
        self._workspace.disk.flush([body.path])
        self._workspace.disk.rename(body.path, f"{self._workspace.root}/{self._held_path(item)}")
        with self._store.transaction():
            self._outgoing.hold([item], Hold.EDITED)
            self._outgoing.reset_attempts([item])

    def _id(self, item: Item) -> str:
        text = f"{self._workspace.name} {item.collection} {item.id} {item.version} {item.edited!r}"
        return f"c{hashlib.sha256(text.encode()).hexdigest()[:6]}"

    def _held_path(self, item: Item) -> str:
        return f"{self._held}/{self._id(item)}{os.path.splitext(item.path)[1][:16]}"

    def _relative(self, body: Staged) -> str:
        return body.path[len(self._workspace.root) + 1 :]

    def content(self, path: str) -> bytes | None:
        with suppress(OSError):
            if (file := Path(self._workspace.at(path))).stat().st_size <= LARGEST_TEXT:
                return file.read_bytes()
        return None


def _question(item: Item) -> str:
    if item.hold is Hold.EDITED:
        return msg(
            "{path} was changed both here and on the service. Which version should stay?",
            path=item.path,
        )
    return msg(
        "{path} was changed here and deleted on the service. Should it stay?", path=item.path
    )
