"""The folders or labels of the account that gets mail. Those that it lacks are made."""

from collections.abc import Iterable
from contextlib import closing

from desktopsync.core.codec import codec_of
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection
from desktopsync.core.source import Writable
from desktopsync.core.status import MADE
from desktopsync.formats.mail.folder_roles import SPAM, TRASH, Names, role_of
from desktopsync.jobs.restoring.mail_names import spellings
from desktopsync.jobs.restoring.restorer import RENAMED, SUFFIX, Restorer
from desktopsync.mirror.names import folded

_BINS = {TRASH: "trash", SPAM: "spam"}

Place = tuple[int, str | None]
"""A collection, and the tag that files a message within it."""


class Mailboxes:
    def __init__(self, restorer: Restorer) -> None:
        self._restorer = restorer
        self._restore = restorer.restore
        self._copy = restorer.restore.copy
        self._codec = codec_of(self._copy.workspace.service)
        self._routed = next(
            (k for k, c in self._copy.workspace.collections.items() if c.routes), None
        )
        self.labelled = self._routed is not None
        self._found: dict[Names, Place | ItemRejected] = {}
        self._roles: dict[str, Place] = {}
        self._pretended: Place = (
            self._routed or next(iter(self._copy.workspace.collections), 0),
            None,
        )
        self._index()

    def of_role(self, role: str) -> Place:
        if role not in self._roles:
            self._roles[role] = self._counterpart(role) or self.named((role,))
        return self._roles[role]

    def named(self, path: Names) -> Place:
        """Raises ItemRejected if the server takes no spelling of it."""
        if path not in self._found:
            self.provide([path])
        if isinstance(found := self._found[path], ItemRejected):
            raise ItemRejected(found.message)
        return found

    def is_unmade(self, place: Place) -> bool:
        """Whether a dry run has only pretended to make it."""
        return place is self._pretended

    def exactly(self, path: Names) -> Place | None:
        return (
            self._by_name.get(folded("/".join(path))) if self.labelled else self._by_path.get(path)
        )

    def provide(self, paths: Iterable[Names]) -> None:
        """Find or make them together, since only a listing of all shows what was made."""
        if not (new := sorted(set(paths).difference(self._found))):
            return
        delimiter = "/" if self.labelled else self._codec.delimiter(c for _, c in self._each())
        untried = {path: self._spellings(path, delimiter) for path in new}
        while trying := {path: names.pop(0) for path, names in untried.items()}:
            answers = self._make(sorted({n for n in trying.values() if not self.exactly(n)}))
            for path, name in trying.items():
                if not (found := self.exactly(name)) and name not in answers:
                    del untried[path]  # other work was waiting
                    continue
                refusal = answers.get(name)
                found = found or (None if refusal else self._as_made(name))
                if refusal and not found and untried[path]:
                    continue
                if found and name != path:
                    detail = msg(
                        "The server cannot take that name, so it becomes {names}.",
                        names="/".join(name),
                    )
                    self._restore.progress.note(RENAMED, "/".join(path), detail)
                unseen = ItemRejected(msg("The server does not show the folder that it has made."))
                self._found[path] = found or refusal or unseen
                del untried[path]

    def _index(self) -> None:
        """Of two with one name, the first counts."""
        each = self._each()[::-1]
        self._by_path: dict[Names, Place] = {c.path: (key, None) for key, c in each}
        self._by_name: dict[str, Place] = {folded(c.name): (key, None) for key, c in each}
        if (key := self._routed) is not None:
            labels = reversed(self._copy.workspace.collections[key].tag_names.items())
            self._by_name = {folded(name): (key, tag) for tag, name in labels}

    def _each(self) -> list[tuple[int, Collection]]:
        return list(self._copy.workspace.collections.items())

    def _counterpart(self, role: str) -> Place | None:
        if binned := [key for key, c in self._each() if c.bin == _BINS.get(role)]:
            return binned[0], None
        if self._routed is not None:
            routes = self._copy.workspace.collections[self._routed].routes
            return self._routed, next((tag for tag, name in routes if name == role), None)
        alike = sorted((c.path, key) for key, c in self._each() if role_of(c.path) == role)
        return (alike[0][1], None) if alike else None

    def _spellings(self, path: Names, delimiter: str) -> list[Names]:
        own = [path] if self._restore.origin.own else []
        usual = spellings(path, delimiter, self._codec, label=self.labelled)
        best, *others = dict.fromkeys([*own, *usual])
        if own and not self.exactly(path) and any(delimiter in name for name in path):
            best, *others = others  # an imported folder's name
        earlier = [name for name in others if name[-1].endswith(SUFFIX) and self.exactly(name)]
        return [best] if self.exactly(best) else earlier or [best, *others]

    def _make(self, names: list[Names]) -> dict[Names, ItemRejected | None]:
        """At least one is answered, and no more once other work waits."""
        restore = self._restore
        context = self._copy.context
        answers: dict[Names, ItemRejected | None] = dict.fromkeys(names if restore.dry_run else ())
        if names and not restore.dry_run:
            assert isinstance(restore.source, Writable)
            with closing(restore.source.make_folders(names)) as replies:
                for name, refusal in replies:
                    answers[name] = refusal
                    if not refusal:  # at once, as the connection may not last
                        restore.progress.note(MADE, "/".join(name))
                    context.check_halt()
                    if context.should_yield():
                        break
            self._restorer.list_collections()
            self._index()
        with self._copy.store.transaction():
            for name in names:
                if restore.dry_run or (name not in answers and self.exactly(name)):
                    restore.progress.note(MADE, "/".join(name))
        return answers

    def _as_made(self, name: Names) -> Place | None:
        """A server may list it in another letter case. A dry run takes any collection."""
        if self._restore.dry_run:
            return self._pretended
        return self._by_name.get(folded("/".join(name)))
