"""A calendar's name and colour, in the files where vdirsyncer and khal look for them."""

import os
from collections.abc import Iterable
from contextlib import suppress

from desktopsync.mirror.folder import is_note
from desktopsync.sync.layouts.files.contents import content_at
from desktopsync.sync.layouts.workspace import Workspace

_WRITTEN = "collections' notes"
_DROPPED = "collections' former notes"


def drop_notes(workspace: Workspace, roots: dict[int, str]) -> None:
    """Those that the service no longer gives, so that a directory with nothing else can go."""
    written = _written(workspace)
    if gone := written.keys() - _notes(workspace, roots, roots).keys():
        workspace.store.facts.put(
            _DROPPED, dropped_notes(workspace) | {p: written[p] for p in gone}
        )
    for path in gone:
        with suppress(OSError):
            os.unlink(f"{workspace.root}/{path}")


def dropped_notes(workspace: Workspace) -> dict[str, str]:
    """By path, for a calendar that is put back."""
    return workspace.store.facts.get(_DROPPED, dict[str, str]) or {}


def write_notes(workspace: Workspace, roots: dict[int, str]) -> None:
    before, chosen = _written(workspace), _notes(workspace, roots, workspace.selected)
    for path, text in chosen.items():
        whole = f"{workspace.root}/{path}"
        if before.get(path) == text and os.path.lexists(whole):
            continue
        if not (os.path.isdir(whole) or content_at(workspace.root, path) == text.encode()):
            workspace.staging.write_file(whole, iter([text.encode()]))
    left_out = {path: before[path] for path in _notes(workspace, roots, roots) if path in before}
    workspace.store.facts.put(_WRITTEN, left_out | chosen or None)


def _written(workspace: Workspace) -> dict[str, str]:
    return workspace.store.facts.get(_WRITTEN, dict[str, str]) or {}


def _notes(workspace: Workspace, roots: dict[int, str], keys: Iterable[int]) -> dict[str, str]:
    collections = workspace.collections
    notes = (
        (f"{roots[k]}/{name}", text) for k in keys for name, text in collections[k].notes.items()
    )
    return {path: text for path, text in notes if is_note(path)}
