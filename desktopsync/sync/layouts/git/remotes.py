"""Exchanges a book's commits with its remote: fetch, merge, push."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from desktopsync.core.codec import codec_of
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.merge import Clash, Merged, merge_text
from desktopsync.core.messages import msg
from desktopsync.mirror.git import BRANCH, Repository
from desktopsync.mirror.git.pull import Remote
from desktopsync.mirror.git.push import Outrun
from desktopsync.mirror.summary_file import FACTS
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.git.clashes import Clashes
from desktopsync.sync.layouts.git.contents_note import note_of
from desktopsync.sync.layouts.git.history import REWOUND, BookHistory
from desktopsync.sync.layouts.git.links import PageLinks
from desktopsync.sync.layouts.git.summary_merge import merged_summary
from desktopsync.sync.layouts.workspace import Workspace

_TRIES = 3
_LEAST_S = 20
"""Neither a fetch nor a push can be resumed, so they keep their slot this long if others wait."""


class BookRemote:
    def __init__(
        self,
        workspace: Workspace,
        links: PageLinks,
        clashes: Clashes,
        key: int,
        root: str,
        url: str,
    ) -> None:
        self._workspace, self._links, self._clashes = workspace, links, clashes
        self._key, self._root, self._url = key, root, url
        self._history = BookHistory(workspace, key, root)
        self._repository = Repository(Path(workspace.root, root))
        self._remote = Remote(Path(workspace.root, root), url)
        self._found: list[tuple[Item, Merged]] = []

    def name_origin(self, *, with_main: bool) -> None:
        self._remote.name_origin(with_main=with_main)

    def exchange(self) -> None:
        """What it merges is a commit like the writer's own, which the next scan finds."""
        for _ in range(_TRIES):
            self._found.clear()
            if not self._remote.pull(self._merge, self._advance, self._deadline()):
                continue
            self._remote.check_not_rewritten()
            with suppress(Outrun):
                return self.push([BRANCH], set())
        raise Transient(
            msg("Others keep pushing to the Git remote of {book}.", book=Path(self._root).name),
            remedy=msg("The next sync tries again."),
        )

    def push(self, branches: list[str], public_only: set[str]) -> None:
        if any(self._workspace.store.articles.recorded(self._key)):
            self._repository.push(self._url, branches, self._deadline(), public_only)
            self._remote.track()

    def _merge(self, path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
        """At a clash a page keeps our words, and theirs wait for a person."""
        if path == FACTS:  # it is written anew from what the service says
            return ours
        if path == note_of(Path(self._workspace.root, self._root)).name:
            with suppress(ItemRejected):
                return merged_summary(base, ours, theirs)
        if not path.lower().endswith(".md"):
            return merge_text(base, ours, theirs)
        merge = codec_of(self._workspace.service).merge_around
        if (merged := merge(base, theirs, ours)) and merged.local == merged.remote:
            return merged.remote.encode()
        item = PathClearer(self._workspace).owner(f"{self._root}/{path}")
        if not (item and item.version is not None and not item.owner and self._workspace.sending):
            return None  # there is no page to ask about
        try:
            was, pushed, own = (self._links.to_service(item, side) for side in (base, theirs, ours))
        except ItemRejected:
            return None
        if merged and (question := merge(was, pushed, own)):
            self._found.append((item, question))
            return merged.remote.encode()
        whole = Clash(pushed.decode(), own.decode())
        self._found.append((item, Merged(whole.local, whole.remote, None, (whole,))))
        return ours

    def _advance(self, old: str, new: str, rewritten: bool) -> bool:
        store = self._workspace.store
        with store.transaction():
            for item, merged in self._found:
                if merged.local != merged.remote:
                    self._clashes.add(item, merged, pushed=True)
            if rewritten:
                rewound: list[int] = store.facts.get(REWOUND, list[int]) or []
                store.facts.put(REWOUND, sorted({self._key, *rewound}))
        if moved := self._history.advance(old, new):
            self._workspace.has_new_commits = True
        return moved

    def _deadline(self) -> Callable[[], bool]:
        context = self._workspace.context
        sure_until = context.clock.now() + _LEAST_S

        def is_due() -> bool:
            context.check_halt()
            return context.clock.now() > sure_until and context.should_yield()

        return is_due
