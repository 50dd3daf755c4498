"""The files that no item has got back after a loss of state."""

import os
from collections.abc import Iterator

from desktopsync.core.change_log import Filed
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.names import as_text, is_temporary
from desktopsync.state.rows import NEW
from desktopsync.sync.changes.filing import Filing
from desktopsync.sync.layouts.files.folders import FolderMap
from desktopsync.sync.layouts.workspace import Workspace


def leftovers(workspace: Workspace, folders: FolderMap, filing: Filing) -> Iterator[Filed]:
    """Of those that a download could have made, in the folders that are chosen or gone."""
    for above, below, names in os.walk(f"{workspace.root}/{workspace.top}"):
        workspace.context.check_halt()
        directory = os.path.relpath(above, workspace.root).replace(os.sep, "/")
        below[:] = [name for name in below if folders.enters(f"{directory}/{name}")]
        home = folders.nearest_home(directory)
        if home and (not home.selected or workspace.store.remote.any_refused([home.key])):
            continue
        owned = workspace.store.local.stamps(directory)
        for name in names:
            path = f"{directory}/{name}"
            if (name in owned and owned[name][1] != NEW) or as_text(path) != path:
                continue
            if is_temporary(name) or not folders.takes(directory, name):
                continue
            if digest := digest_of(f"{above}/{name}"):
                yield filing.at(path, home.key if home else 0, "", digest, filing.size(path))
