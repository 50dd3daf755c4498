"""What a publishing branch holds of a book, with nothing that names a document it leaves out."""

import hashlib
import posixpath

import msgspec
from msgspec.structs import replace

from desktopsync.core.accounts import Branch
from desktopsync.core.codec import codec_of
from desktopsync.core.model import Article
from desktopsync.formats.markdown.links import relink
from desktopsync.mirror.git import Repository
from desktopsync.mirror.git.notes import RAW
from desktopsync.mirror.names import folded
from desktopsync.mirror.summary_file import FACTS
from desktopsync.state.articles import Recorded
from desktopsync.sync.layouts.git import summary
from desktopsync.sync.layouts.git.front_matter import facts_of
from desktopsync.sync.layouts.git.links import PageLinks, raw_address, relative
from desktopsync.sync.layouts.workspace import Workspace


class Published:
    def __init__(
        self, workspace: Workspace, links: PageLinks, key: int, root: str, rule: Branch
    ) -> None:
        store = workspace.store
        self._service = workspace.service
        self._store = store
        self._links = links
        self._key = key
        self._root = root
        articles = store.articles.described(key)
        shown = {id for id, about in articles.items() if about.public or rule.include_private}
        taken = {id for id in shown if rule.takes(articles[id].tags)}
        self.rows = [row for row in store.articles.recorded(key) if row.article in taken]
        self._paths = {row.id: row.path.removeprefix(f"{root}/") for row in self.rows}
        if not rule.include_private:
            for id in taken & self._paths.keys():
                self._paths[id] = _masked(id, self._paths[id], articles[id], shown)
        self._by_url = {
            url: self._paths[id] for id, url in store.articles.urls(key) if id in self._paths
        }
        self._generated = self._contents(taken, shown) if self.rows else {}
        blobs = [(row.id, row.blob) for row in self.rows]
        facts = rule.include_private, blobs, self._paths, self._by_url, self._generated
        self.mark = hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()
        """Changes when `files` may."""

    def files(self, repository: Repository) -> dict[str, bytes]:
        """Blob ids by path."""
        pages = [row for row in self.rows if row.id == row.article]
        contents = repository.contents(row.blob for row in pages)
        changed = {
            row.id: linked
            for content, row in zip(contents, pages, strict=True)
            if (linked := self._linked(row, content)) != content
        }
        return {
            self._paths[row.id]: repository.blob_id(changed[row.id])
            if row.id in changed
            else row.blob
            for row in self.rows
        } | {path: repository.blob_id(content) for path, content in self._generated.items()}

    def _contents(self, taken: set[str], shown: set[str]) -> dict[str, bytes]:
        """The branch's own table of contents and facts. A private parent goes by its id."""
        paths = {id: path for id, path in self._paths.items() if id in taken}
        cursor = self._store.remote.positions()[self._key].cursor or ""
        chapters = [
            replace(each, title=each.page) if each.page and each.page not in shown else each
            for each in codec_of(self._service).chapters(cursor)
        ]
        files = self._store.articles.files(self._key)
        names = set(map(folded, paths.values()))
        name = summary.free_name(lambda name: folded(name) in names)
        facts = {path: facts_of(files[id]) for id, path in paths.items()}
        return {
            name: summary.summary_of(summary.shown(chapters, paths), paths),
            FACTS: summary.facts_file(facts),
        }

    def _linked(self, row: Recorded, content: bytes) -> bytes:
        """A path tells a title, so a link to what is left out becomes the service's address."""
        item = self._store.item(self._key, row.id)
        path = self._paths[row.id]
        assert item
        if row.path == f"{self._root}/{path}" and b".md" not in content.lower():
            return content

        def change(destination: str) -> str:
            url, sign, fragment = destination.partition("#")
            if url == raw_address(self._service, row.id):
                target: str | None = f"{RAW}/{row.id}.json"
            else:
                target = self._by_url.get(url)
            return (
                relative(target, posixpath.dirname(path)) + sign + fragment
                if target
                else destination
            )

        text = relink(self._links.to_service(item, content).decode(), change)
        return self._links.headed(item, text).encode()


def _masked(id: str, path: str, about: Article, shown: set[str]) -> str:
    """A folder that is named after a private document goes by that one's id."""
    *folders, name = path.split("/")
    if len(folders) != len(about.above):  # it lies elsewhere than the service has it
        return f"{id}/{name}" if folders else name
    pairs = zip(folders, about.above, strict=True)
    return "/".join([*(doc if doc and doc not in shown else title for title, doc in pairs), name])
