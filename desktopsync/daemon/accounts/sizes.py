"""How much each folder of a Drive holds, from a listing that is stored nowhere."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from functools import partial

from desktopsync.core.accounts import Choice, DriveOptions
from desktopsync.core.choosing import with_unique_names
from desktopsync.core.errors import ItemRejected, SyncError
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Entry, File, Part
from desktopsync.core.source import Source
from desktopsync.sync.layouts.files.places import ROOT, home_of
from desktopsync.text.services import DriveFolder, lineage

_MOST_FOLDERS = 500_000
_MOST_LISTED = 5_000
_DEEPEST_LISTED = 10

_Parents = tuple[str | None, str | None]


class Tally:
    """One collection. Files are only counted, so memory grows with the folders alone."""

    def __init__(self, collection: Collection, entries: Iterator[Entry]) -> None:
        self.collection = collection
        folders: dict[str, File] = {}
        files: Counter[_Parents] = Counter()
        sizes: Counter[_Parents] = Counter()
        for entry in entries:
            assert entry.file
            if entry.file.is_folder:
                folders[entry.id] = entry.file
            else:
                files[parents := (entry.file.parent, entry.file.fallback)] += 1
                sizes[parents] += entry.size
            if max(len(folders), len(files)) > _MOST_FOLDERS:
                raise SyncError(
                    msg(
                        "This Drive has more than {most_folders:,} folders, too many to show.",
                        most_folders=_MOST_FOLDERS,
                    ),
                    remedy=msg("Name the ones to copy in config.yaml, under the account's drive."),
                )

        home = partial(home_of, folders=folders)
        self.children: defaultdict[str | None, list[tuple[str, str]]] = defaultdict(list)
        for id, folder in folders.items():
            self.children[home(folder.parent, folder.fallback)].append((folder.title, id))
        self.files: Counter[str | None] = Counter()
        self.sizes: Counter[str | None] = Counter()
        for parents, count in files.items():
            self.files[home(*parents)] += count
            self.sizes[home(*parents)] += sizes[parents]


def tally(source: Source) -> list[Tally]:
    return [Tally(each, _entries(source, each)) for each in with_unique_names(source.collections())]


def _entries(source: Source, collection: Collection) -> Iterator[Entry]:
    cursor = None
    while True:
        try:
            page = source.changes(collection, cursor)
        except ItemRejected:  # a shared drive that cannot be read must not hide the others
            return
        yield from page.entries
        if Part.CLOSES in page.part:
            return
        cursor = page.cursor


def sized_folders(tallies: list[Tally], choice: Choice) -> list[DriveFolder]:
    """Each before its subfolders. Those that a choice cannot tell apart are one.

    Past the limits a folder counts toward the one above it, unless `choice` names it.
    """
    named = {key for name in (*choice.only, *choice.skip) for key in lineage(name.casefold())}
    names: dict[str, str] = {}
    files: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    # Level by level, so that the limit cuts the deepest. A name of None is not listed.
    todo: deque[tuple[Tally, str, str | None, str, int]]
    todo = deque((each, ROOT, each.collection.name, "", 0) for each in tallies)
    while todo:
        each, id, name, row, depth = todo.popleft()
        key = (name or "").casefold()
        has_room = depth <= _DEEPEST_LISTED and len(names) < _MOST_LISTED
        if name and (has_room or not row or key in named or key in names):
            row = key
            names.setdefault(key, name)
        elif row:
            name = None
        files[row] += each.files[id]
        sizes[row] += each.sizes[id]
        for title, child in each.children.get(id, ()):
            below = None if name is None else f"{name}/{title}" if name else title
            todo.append((each, child, below, row, depth + 1))
    all_files: Counter[str] = Counter()
    all_sizes: Counter[str] = Counter()
    for key in names:
        for above in lineage(key):
            all_files[above] += files[key]
            all_sizes[above] += sizes[key]
    return [
        DriveFolder(name, choice.selects(name), all_files[k], all_sizes[k], files[k], sizes[k])
        for k, name in sorted(names.items(), key=lambda pair: pair[0].split("/"))
        if not isinstance(choice, DriveOptions) or choice.offers(name)
    ]
