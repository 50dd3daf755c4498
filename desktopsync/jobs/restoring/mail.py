"""Messages, with their folders or labels and their flags."""

import hashlib
import os
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from itertools import chain

from msgspec import Struct

from desktopsync.core import registry
from desktopsync.core.change import Create
from desktopsync.core.codec import Codec, codec_of
from desktopsync.core.errors import ItemRejected
from desktopsync.core.fingerprint import is_damaged, print_of
from desktopsync.core.messages import msg
from desktopsync.core.model import DELETED, Tags
from desktopsync.formats.mail.folder_roles import ARCHIVE, SPAM, TRASH, Names, role_of, roles_among
from desktopsync.jobs.restoring.mail_names import keyword
from desktopsync.jobs.restoring.mailboxes import Mailboxes, Place
from desktopsync.jobs.restoring.restorer import LEFT_OUT, RENAMED, UNREAD, RestoreContext, Restorer
from desktopsync.mirror import maildir
from desktopsync.mirror.arrival import arrival_time
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.names import title_of
from desktopsync.state.restore_plan import Fingerprint, RestoreItem, key_of
from desktopsync.state.rows import Item, split_tags
from desktopsync.sync.layouts.maildir.labels import PATH as LABELS_PATH

_CHUNK = 1 << 20
_END_OF_HEADER = re.compile(rb"\n\r?\n")
_KEY_FIELDS = re.compile(rb"^(message-id|date|from|to|cc|subject):(.*(?:\n[ \t].*)*)", re.I | re.M)
_ANY_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(?=[!-9;-~]+[ \t]*:|From )")
_PROGRAMS_OWN = re.compile(r"[$\\]")
_SERVERS_ADD = 4096


class _Labels(Struct):
    file: str
    labels: list[str]


def _prints(path: str) -> tuple[str, str | None, bytes]:
    """What survives a server's own headers and line ends, what survives rewriting, the digest."""
    with open(path, "rb", buffering=0) as file:
        stat = os.fstat(file.fileno())
        read = partial(file.read, min(_CHUNK, stat.st_size + 1))
        if not (first := _ANY_HEADER.match(start := read())):
            raise ItemRejected(msg("The file is not a mail message."))
        header, *text = _END_OF_HEADER.split(start[first.end() :], 1)
        fields = {name.lower(): value.split() for name, value in _KEY_FIELDS.findall(header)}
        print_ = hashlib.sha256(ascii(sorted(fields.items())).encode())
        whole = hashlib.sha256(start)
        print_.update(_one_line(b"".join(text)))
        while chunk := read():
            print_.update(_one_line(chunk))
            whole.update(chunk)
    arrived_at = int(arrival_time(path, stat.st_mtime))
    alias = key_of(id, arrived_at) if (id := fields.get(b"message-id")) else None
    return print_.hexdigest()[:32], alias, whole.digest()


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


def _labeller_of(identity: str) -> Codec | None:
    """Of the service whose labels a copy has. Without one, its labels are keywords."""
    codecs = (codec_of(spec.name) for spec in registry.services().values() if spec.labels)
    return next((codec for codec in codecs if codec.has_system_labels(identity)), None)


class Mail(Restorer):
    def __init__(self, restore: RestoreContext) -> None:
        super().__init__(restore)
        self._boxes = Mailboxes(self)
        self._labeller = _labeller_of(self._origin.identity())
        self._folders = set(map(_folder, maildir.directories(str(self._origin.root))))
        self._roles = roles_among(self._folders)
        self._keywords: dict[str, str] = {}

    def hints(self) -> Iterator[tuple[str, list[str]]]:
        lines = () if self._origin.is_removed else self._lines(LABELS_PATH, _Labels)
        return ((line.file, line.labels) for line in lines)

    def held(self, item: Item) -> Fingerprint | None:
        if not item.name:
            return None
        whole = f"{self._copy.workspace.root}/{item.path}"
        if self._origin.only:  # one message is no reason to read them all
            size = self.body(self._origin.only).size
            if abs(os.path.getsize(whole) - size) > _SERVERS_ADD + size // 20:
                return None
        print_, alias, _ = _prints(whole)
        folder = _folder(item.directory)
        if role_of(folder) in (TRASH, SPAM) or DELETED in split_tags(item.tags or ""):
            return Fingerprint(mark=print_)  # it may soon be gone, and answers only for its like
        return Fingerprint(print_, self._place(folder, role_of(folder)), alias=alias)

    def fingerprint(self, path: str) -> Fingerprint:
        print_, alias, digest = _prints(f"{self._origin.root}/{path}")
        folder, name = _split(path)
        folder = self._filed(path)[0] if folder == (ARCHIVE,) else folder
        role = self._roles.get(folder)
        named = maildir.parse(name)
        if named and not digest.startswith(named.digest_start):
            self._note("damaged", path, msg("It is not as it was stored, and goes as it is."))
        binned = role in (TRASH, SPAM) or (DELETED in maildir.flags(path) and not self._origin.only)
        return Fingerprint(print_, self._place(folder, role), print_ if binned else None, alias)

    def is_damaged(self, item: Item, path: str) -> bool:
        stored = f"{self._copy.workspace.root}/{item.path}"
        own = f"{self._origin.root}/{path}"
        try:
            return is_damaged(print_of(_chunks(stored)), print_of(_chunks(own)), _chunks(own))
        except OSError:
            return True  # then the server is asked

    def prepare(self, items: list[RestoreItem]) -> None:
        """Every directory becomes a folder or a label, so all are made at the first chance."""
        wanted = [] if self._origin.only else [*self._folders.difference(self._roles)]
        if self._labeller or self._boxes.labelled:
            files = (item.path for item in items if not item.path.endswith("/"))
            wanted += chain.from_iterable(map(self._needs, files))
        self._boxes.provide(wanted)

    def address(self, item: RestoreItem) -> tuple[int, Create]:
        paths = self._plan.twins(item)
        # A copy in the trash does not take the others there.
        live = [p for p in paths if self._roles.get(_split(p)[0]) not in (TRASH, SPAM)]
        key = 0
        tags = set[str | None]()
        for path in live or paths[:1]:
            folder, labels = self._filed(path)
            key, tag = self._home(folder)
            tags |= {tag, *maildir.flags(path), *map(self._tag, labels)}
        if self._origin.is_removed:
            tags |= self._own_tags(key, item.path)
        tags -= {DELETED}  # or the next expunge would erase it
        # Only the server can tell whether it has a message that the copy lacks.
        again = key not in self._copy.workspace.selected or self._incomplete
        body = self.body(item.path, item.id)
        body.modified_at = arrival_time(item.path, body.modified_at)
        return key, Create(item.id, body, tags=frozenset(filter(None, tags)), again=again)

    def make_directory(self, path: str) -> None:
        if (folder := _folder(path)) not in self._roles:
            self._boxes.named(folder)

    @cached_property
    def _has_labels(self) -> bool:
        return self._plan.has_hints()

    @cached_property
    def _incomplete(self) -> bool:
        wanted = self._copy.store.wanted(self._copy.workspace.selected, float("inf"), 1)
        return any(wanted) or bool(self._plan.hint(UNREAD))

    def _needs(self, path: str) -> Iterator[Names]:
        """Its folder and labels, but for those that are the server's own."""
        folder, labels = self._filed(path)
        if not (role := self._roles.get(folder)):
            yield folder
        if self._boxes.labelled and role not in (TRASH, SPAM):  # a twin may stand in for that
            own = self._labeller.is_system_label if self._labeller else _PROGRAMS_OWN.match
            yield from (tuple(label.split("/")) for label in labels if not own(label))

    def _place(self, folder: Names, role: str | None) -> str:
        return "" if self._boxes.labelled else role or "/".join(folder)

    def _home(self, folder: Names) -> Place:
        if not (role := self._roles.get(folder)):
            return self._boxes.named(folder)
        return (not self._boxes.labelled and self._boxes.exactly(folder)) or self._boxes.of_role(
            role
        )

    def _filed(self, path: str) -> tuple[Names, list[str]]:
        """Its folder, and its other labels. Archived mail may be filed by its first label."""
        folder, name = _split(path)
        if not self._has_labels:
            return folder, []
        labels = self._plan.hint(parsed.stem if (parsed := maildir.parse(name)) else name)
        if self._labeller and not self._boxes.labelled:
            labels = sorted(label for label in labels if not self._labeller.is_system_label(label))
            if labels and folder == (ARCHIVE,):
                return tuple(labels[0].split("/")), labels[1:]
        return folder, labels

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

    def _own_tags(self, key: int, path: str) -> Tags:
        """The labels or keywords that a removed message had, as far as they are still there."""
        digest = digest_of(f"{self._origin.root}/{path}") or b""
        had = next((item.base_tags for item in self._copy.store.spare_files(digest)), "")
        tags = maildir.labels(split_tags(had or ""))
        known = self._copy.workspace.collections[key].tag_names
        return tags.intersection(known) if known else tags
