"""Messages, with their folders or labels and their flags."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from itertools import chain, islice

from msgspec import Struct

from desktopsync.core import registry
from desktopsync.core.change import Create
from desktopsync.core.codec import Codec, codec_of
from desktopsync.core.errors import ItemRejected
from desktopsync.core.fingerprint import is_damaged, outline_of, print_of, stands_for
from desktopsync.core.messages import msg
from desktopsync.core.model import DELETED, Entry, Page, Tags
from desktopsync.formats.mail.folder_roles import (
    ARCHIVE,
    SPAM,
    TRASH,
    Names,
    role_of,
    roles_among,
)
from desktopsync.formats.mail.gmail_labels import CHAT, CHAT_LINE, CHATS, folder_as_labels
from desktopsync.jobs.restoring.mail_corrections import MailCorrector
from desktopsync.jobs.restoring.mail_names import keyword
from desktopsync.jobs.restoring.mail_order import firsts, note_links
from desktopsync.jobs.restoring.mailboxes import Mailboxes, Place
from desktopsync.jobs.restoring.restorer import (
    LEFT_OUT,
    RENAMED,
    UNREAD,
    Correction,
    RestoreContext,
    Restorer,
    Skipped,
)
from desktopsync.mirror import maildir
from desktopsync.mirror.arrival import arrival_time
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.names import title_of
from desktopsync.state.restore_past import Wanted
from desktopsync.state.restore_plan import Fingerprint, RestoreItem, Uploaded, key_of
from desktopsync.state.rows import IMPORTED, Item, split_tags
from desktopsync.sync.layouts.maildir.copy import MailCopy
from desktopsync.sync.layouts.maildir.imported import IMPORT_ID
from desktopsync.sync.layouts.maildir.labels import PATH as LABELS_PATH

_CHUNK = 1 << 20
_END_OF_HEADER = re.compile(rb"\n\r?\n")
_KEY_FIELDS = re.compile(rb"^(message-id|date|from|to|cc|subject):(.*(?:\n[ \t].*)*)", re.I | re.M)
_ANY_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(?=[!-9;-~]+[ \t]*:|From )")
_PROGRAMS_OWN = re.compile(r"[$\\]")
_SERVERS_ADD = 4096
_CHATS = "skipped as chats"
_FEW = 20
_LINES_TO_JUDGE_BY = 10_000


class _Labels(Struct):
    file: str
    labels: list[str]


def _prints(path: str) -> tuple[str, str, bytes]:
    """What survives a server's own headers and line ends, what survives rewriting, the digest."""
    with open(path, "rb", buffering=0) as file:
        stat = os.fstat(file.fileno())
        read = partial(file.read, min(_CHUNK, stat.st_size + 1))
        if not (first := _ANY_HEADER.match(start := read())):
            raise ItemRejected(msg("The file is not a mail message."))
        if start.startswith(CHAT_LINE):
            raise Skipped(_CHATS)
        header, *text = _END_OF_HEADER.split(start[first.end() :], 1)
        fields = {name.lower(): value.split() for name, value in _KEY_FIELDS.findall(header)}
        print_ = hashlib.sha256(ascii(sorted(fields.items())).encode())
        id = fields.get(b"message-id")
        words = id or chain.from_iterable(value for _, value in sorted(fields.items()))
        alias = hashlib.sha256(outline_of(b"".join(words)))
        whole = hashlib.sha256(start)
        rest = b"".join(text)
        while True:
            print_.update(line := _one_line(rest))
            if not id:
                alias.update(line)
            if not (rest := read()):
                break
            whole.update(rest)
    arrived_at = int(arrival_time(path, stat.st_mtime))
    return print_.hexdigest()[:32], key_of(alias.digest(), arrived_at), whole.digest()


def _chunks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        yield from iter(partial(file.read, _CHUNK), b"")


def _one_line(text: bytes) -> bytes:
    """Twice as quick as `translate`."""
    return text.replace(b"\r", b"").replace(b"\n", b"")


@lru_cache(1024)
def _folder(directory: str) -> Names:
    return tuple(map(title_of, directory.split("/")[1:]))


def _split(path: str) -> tuple[Names, str]:
    directory, part, name = path.rsplit("/", 2)
    return _folder(directory), f"{part}/{name}"


def _flags(wanted: Wanted) -> Tags:
    return frozenset(wanted.before.flags) if wanted.before else maildir.flags(wanted.path)


def _labeller_of(identity: str) -> Codec | None:
    """Of the service whose labels a copy has. Without one, its labels are keywords."""
    codecs = (codec_of(spec.name) for spec in registry.services().values() if spec.labels)
    return next((codec for codec in codecs if codec.has_system_labels(identity)), None)


class Mail(Restorer):
    checked_by_sync = True

    def __init__(self, restore: RestoreContext) -> None:
        super().__init__(restore)
        self._boxes = Mailboxes(self)
        self._labeller = _labeller_of(self._origin.identity()) or self._labeller_of_imports()
        self._folders = set(map(_folder, maildir.directories(str(self._origin.root))))
        self._roles = roles_among(self._folders)
        self._keywords: dict[str, str] = {}
        self._corrector = MailCorrector(self, self._boxes)
        # In its own account, a message in another folder is no reason to leave this one empty.
        self.pairs_across_folders = self._boxes.labelled or not self._origin.own
        if not self._boxes.labelled:  # a server takes several folders' mail at once
            self.uploads_at_once = 10_000

    def _labeller_of_imports(self) -> Codec | None:
        """A Takeout brings Gmail's labels into an account of any kind."""
        lines = islice(self._origin.lines(LABELS_PATH, _Labels), _LINES_TO_JUDGE_BY)
        names = (maildir.parse(f"cur/{line.file}") for line in lines if isinstance(line, _Labels))
        ids = (name.id for name in names if name and name.collection == IMPORTED)
        if self._origin.own or not any(map(IMPORT_ID.fullmatch, ids)):
            return None
        return next(codec_of(spec.name) for spec in registry.services().values() if spec.labels)

    def hints(self) -> Iterator[tuple[str, list[str]]]:
        return ((line.file, line.labels) for line in self._lines(LABELS_PATH, _Labels))

    def held(self, item: Item) -> Fingerprint | None:
        if not item.name:
            return None
        whole = f"{self._copy.workspace.root}/{item.path}"
        if self._sizes is not None:  # a few messages are no reason to read them all
            size = os.path.getsize(whole)
            if all(abs(size - each) > _SERVERS_ADD + each // 20 for each in self._sizes):
                return None
        print_, alias, _ = _prints(whole)
        folder = _folder(item.directory)
        place = self._place(folder, role_of(folder))
        if role_of(folder) in (TRASH, SPAM) or DELETED in split_tags(item.tags or ""):
            # It may soon be gone, and answers only for its like.
            return Fingerprint(mark=self._binned(print_, place))
        return Fingerprint(print_, place, alias=self._alias(alias, place))

    def fingerprint(self, wanted: Wanted) -> Fingerprint:
        if self._labeller and (CHAT in self._labels(wanted) or self._holds_chats(wanted.path)):
            raise Skipped(_CHATS)
        print_, alias, digest = _prints(self.file(wanted))
        if self._boxes.labelled:
            note_links(self._plan, wanted.path, self.file(wanted))
        folder, name = _split(wanted.path)
        folder = self._filed(wanted)[0] if folder == (ARCHIVE,) else folder
        role = self._role(folder)
        named = maildir.parse(name)
        if named and not digest.startswith(named.digest_start):
            self._note(
                "damaged", wanted.path, msg("It is not as it was stored, and goes as it is.")
            )
        place = self._place(folder, role_of(folder) if self._origin.own else role)
        marked = DELETED in maildir.flags(wanted.path) and not (wanted.before or wanted.file)
        # Where there is only one of each message, it is taken out of the trash.
        binned = role in (TRASH, SPAM) or marked or (wanted.moves and self._boxes.labelled)
        mark = self._binned(print_, place) if binned else None
        return Fingerprint(print_, place, mark, self._alias(alias, place))

    def is_damaged(self, item: Item, wanted: Wanted) -> bool:
        path = self.file(wanted)
        try:
            stored = print_of(_chunks(f"{self._copy.workspace.root}/{item.path}"))
            own = print_of(_chunks(path))
            if own.message_id and own.message_id == stored.message_id:
                return is_damaged(stored, own, _chunks(path))
            return not (stands_for(stored, own) and stored.text == own.text)
        except OSError:
            return True  # then the server is asked

    def due_uploads(self, now: float) -> list[RestoreItem]:
        due = super().due_uploads(now)
        return firsts(self._plan, due, now) if self._boxes.labelled else due

    def prepare(self, items: list[RestoreItem]) -> None:
        """Folders and labels are made together, at the first chance."""
        needed: set[Names] = set()
        for item in items:
            if item.path.endswith("/"):
                needed.update(filter(self._is_made, [self._directory(item.path[:-1])]))
            elif not item.partner:
                needed.update(self._needs(item.wanted))
            elif item.wanted.moves and not self._role(folder := self._filed(item.wanted)[0]):
                needed.add(folder)
        self._boxes.provide(needed)

    def address(self, item: RestoreItem) -> tuple[int, Create]:
        twins = self._plan.twins(item)
        # A copy in the trash does not take the others there.
        live = [w for w in twins if self._role(_split(w.path)[0]) not in (TRASH, SPAM)]
        key = 0
        tags = set[str | None]()
        for wanted in live or twins[:1]:
            folder, labels = self._filed(wanted)
            key, tag = self._home(folder)
            tags |= {tag, *_flags(wanted), *map(self._tag, labels)}
        if self._origin.paths and not item.wanted.before:
            tags |= self._own_tags(key, item.wanted)
        tags -= {DELETED}  # or the next expunge would erase it
        # Only the server can tell whether it has a message that the copy lacks.
        workspace = self._copy.workspace
        again = key not in workspace.selected or self._incomplete
        again |= self._origin.own and workspace.collections[key].keeps_absent
        body = self.body(item.wanted, item.id)
        body.modified_at = arrival_time(item.path, body.modified_at)
        return key, Create(item.id, body, tags=frozenset(filter(None, tags)), again=again)

    def corrections(self, wanted: Wanted, held: Item) -> list[Correction]:
        folder, labels = self._filed(wanted)
        scope = wanted.tags
        home = self._home(folder) if wanted.moves else None
        tags = {*_flags(wanted), *(self._tag(n) for n in labels if scope is None or n in scope)}
        unmade = self.restore.dry_run and self._boxes.labelled and None in tags
        # Each folder of another server has become a label, and this file knows only of its own.
        strips = self._origin.own or bool(self._labeller) or not self._boxes.labelled
        return self._corrector.corrections(
            held, home, frozenset(filter(None, tags)), scope, strips=strips, unmade=unmade
        )

    def unconfirmed(self, items: list[Item]) -> list[Item]:
        return self._corrector.unconfirmed(items)

    def take_back(self, uploaded: list[Uploaded]) -> None:
        """Each gets a spare file with the bytes that were read back, as a download would."""
        assert isinstance(self._copy, MailCopy)
        workspace, store, layout = self._copy.workspace, self._copy.store, self._copy.layout
        by_folder = defaultdict(list)
        taken = set[Item]()
        for made in uploaded:
            if made.collection in workspace.selected and not store.item(made.collection, made.id):
                spares = (file for file in store.spare_files(made.digest) if file not in taken)
                if file := next(spares, None):
                    taken.add(file)
                    by_folder[made.collection].append((made, file))
        pairs = []
        with store.transaction():
            for key, each in by_folder.items():
                entries = [Entry(made.id, made.tags, size=made.size) for made, _ in each]
                store.remote.take(key, Page(cursor="", entries=entries))
                for made, file in each:
                    if item := store.item(key, made.id):
                        pairs.append((item, file, made.arrived_at))
        layout.arrivals.inherit(pairs)

    def make_directory(self, path: str) -> None:
        if self._is_made(folder := self._directory(path)):
            self._home(folder)

    def _is_made(self, folder: Names) -> bool:
        """Even if it is empty."""
        chats = self._labeller and (folder == (CHATS,) or CHAT in folder_as_labels(folder))
        return not (chats or folder in self._roles)

    def _holds_chats(self, path: str) -> bool:
        """Whether the file is in the folder as which Gmail's IMAP shows them."""
        return CHAT in folder_as_labels(_split(path)[0])

    def _directory(self, path: str) -> Names:
        return self._spelt.get(path) or _folder(path)

    @cached_property
    def _spelt(self) -> dict[str, Names]:
        """The service's own names for the directories of its copy."""
        known = self._copy.store.local.folders() if self._origin.own else {}
        return {directory: names for names, directory in known.items()}

    @cached_property
    def _sizes(self) -> list[int] | None:
        """Of the messages to upload, if they are few."""
        few = self._plan.due(float("inf"), _FEW + 1, paired=False)
        files = [self.file(item.wanted) for item in few if not item.path.endswith("/")]
        return list(map(os.path.getsize, files)) if len(few) <= _FEW else None

    def _binned(self, print_: str, place: str) -> str:
        return print_ if self.pairs_across_folders else key_of(print_, place)

    def _alias(self, alias: str, place: str) -> str:
        return alias if self.pairs_across_folders else key_of(alias, place)

    def _role(self, folder: Names) -> str | None:
        """One that was deleted has no directory."""
        if folder in self._folders or (self._origin.own and not self._boxes.labelled):
            return self._roles.get(folder)
        return None if (role := role_of(folder)) in self._roles.values() else role

    @cached_property
    def _has_labels(self) -> bool:
        return self._plan.has_hints()

    @cached_property
    def _incomplete(self) -> bool:
        wanted = self._copy.store.wanted(self._copy.workspace.selected, float("inf"), 1)
        return any(wanted) or bool(self._plan.hint(UNREAD))

    def _needs(self, wanted: Wanted) -> Iterator[Names]:
        """Its folder and labels, but for those that are the server's own."""
        folder, labels = self._filed(wanted)
        if not (role := self._role(folder)):
            yield folder
        if self._boxes.labelled and role not in (TRASH, SPAM):  # a twin may stand in for that
            own = self._labeller.is_system_label if self._labeller else _PROGRAMS_OWN.match
            yield from (tuple(label.split("/")) for label in labels if not own(label))

    def _place(self, folder: Names, role: str | None) -> str:
        return "" if self._boxes.labelled else role or "/".join(folder)

    def _home(self, folder: Names) -> Place:
        if not (role := self._role(folder)):
            return self._boxes.named(folder)
        return (not self._boxes.labelled and self._boxes.exactly(folder)) or self._boxes.of_role(
            role
        )

    def _filed(self, wanted: Wanted) -> tuple[Names, list[str]]:
        """Its folder, and its other labels. Archived mail may be filed by its first label."""
        folder = self._directory(wanted.path.rsplit("/", 2)[0])
        folder = (wanted.before and wanted.before.folder) or folder
        labels = self._labels(wanted)
        if self._labeller and not self._boxes.labelled:
            labels = sorted(label for label in labels if not self._labeller.is_system_label(label))
            if labels and folder == (ARCHIVE,):
                return tuple(labels[0].split("/")), labels[1:]
        return folder, labels

    def _labels(self, wanted: Wanted) -> list[str]:
        if wanted.before:
            return list(wanted.before.labels)
        if not self._has_labels:
            return []
        name = _split(wanted.path)[1]
        return self._plan.hint(parsed.stem if (parsed := maildir.parse(name)) else name)

    def _tag(self, label: str) -> str | None:
        if not self._boxes.labelled:
            return self._keyword(label)
        if self._labeller and self._labeller.is_system_label(label):
            return label if self._boxes.exactly((label,)) else None
        try:
            if _PROGRAMS_OWN.match(label) and not self._labeller:
                raise ItemRejected(msg("The service has no place for mail programs' own keywords."))
            return self._boxes.named(tuple(label.split("/")))[1]
        except ItemRejected as error:  # the message matters more than its label
            self._note(LEFT_OUT, label, error.message)
            return None

    def _keyword(self, label: str) -> str:
        if label not in self._keywords:
            self._keywords[label] = word = keyword(label)
            if word != label:
                self._note(RENAMED, label, msg("As a keyword it becomes {word}.", word=word))
        return self._keywords[label]

    def _own_tags(self, key: int, wanted: Wanted) -> Tags:
        """The labels or keywords that a removed message had, as far as they are still there."""
        digest = digest_of(self.file(wanted)) or b""
        had = next((item.base_tags for item in self._copy.store.spare_files(digest)), "")
        tags = maildir.labels(split_tags(had or ""))
        known = self._copy.workspace.collections[key].tag_names
        return tags.intersection(known) if known else tags
