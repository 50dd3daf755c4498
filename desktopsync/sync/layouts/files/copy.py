"""The parts of a copy of files."""

from dataclasses import dataclass
from functools import partial

from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.files.arrivals import FileArrivals
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.conflicts import Conflicts
from desktopsync.sync.layouts.files.folders import FolderMap
from desktopsync.sync.layouts.files.imported import imported_files
from desktopsync.sync.layouts.files.layout import FileLayout
from desktopsync.sync.layouts.files.sender import FileSender
from desktopsync.sync.layouts.files.views import FileViews
from desktopsync.sync.layouts.only_copies import OnlyCopyRecord
from desktopsync.sync.layouts.workspace import Workspace


@dataclass(frozen=True)
class FileCopy(Copy):
    layout: FileLayout


def file_copy(workspace: Workspace) -> FileCopy:
    only_copies = OnlyCopyRecord(workspace, partial(imported_files, workspace))
    folders = FolderMap(workspace)
    views = FileViews(workspace, folders)
    clearer = PathClearer(workspace)
    conflicts = Conflicts(workspace, clearer)
    arrivals = FileArrivals(workspace, views, clearer, conflicts)
    layout = FileLayout(workspace, only_copies, folders, views, clearer, conflicts, arrivals)
    return FileCopy(workspace, layout, FileSender(workspace, folders, clearer, conflicts))
