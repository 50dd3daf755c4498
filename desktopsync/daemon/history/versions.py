"""The versions of a file, event, contact or page, followed through the log across renames."""

import os
from contextlib import suppress

from desktopsync.core.change_log import Line
from desktopsync.core.errors import BadInput
from desktopsync.core.history import ItemVersion
from desktopsync.core.messages import msg
from desktopsync.core.registry import Content, content_of
from desktopsync.daemon.history.logs import Logs, services_of, whole_path
from desktopsync.engine.account import LiveAccount
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import REMOVED
from desktopsync.mirror.names import as_text
from desktopsync.search.changes import FOLDER_MOVES, ChangeIndex, item_key
from desktopsync.search.walk import is_removed, top_of
from desktopsync.sync.layouts.paths import Paths

_LARGEST_REREAD = 5_000_000

_Lines = list[tuple[int, Line]]


class Versions:
    def __init__(self, logs: Logs) -> None:
        self._logs = logs

    def versions(self, path: str) -> list[ItemVersion]:
        account, inside, index = self._find(path)
        moves = index.with_keys([FOLDER_MOVES])
        present = os.path.isfile(_current_file(account, inside))
        lines = _lines_of(index, inside, moves, present=present)
        if not (lines or present):
            raise _no_item(path)
        in_place = inside if present and not is_removed(inside) else _last_place(lines, moves)
        versions = []
        written_at = None
        for _, line in lines:
            is_gone = line.kind in ("deleted", "emptied") and not line.after
            if line.before and (
                is_gone or line.kind == "replaced" or (line.kept and line.kind != "moved")
            ):
                versions.append(_old(account, line, written_at))
            if line.kind in ("arrived", "replaced"):
                written_at = line.at
        if present and is_removed(inside) and not lines:
            in_place = inside
        with suppress(FileNotFoundError):
            stat = os.stat(file := _current_file(account, in_place))
            at = stat.st_mtime if written_at is None else written_at
            current = not is_removed(in_place)
            versions.append(ItemVersion(at=at, size=stat.st_size, file=file, current=current))
        return versions[::-1]

    def _find(self, path: str) -> tuple[LiveAccount, str, ChangeIndex]:
        if not (owner := self._logs.owner(path)):
            raise _no_item(path)
        account, inside = owner[0], as_text(owner[1].as_posix())
        if trouble := self._logs.trouble(account):
            raise trouble
        if top_of(inside) == Content.MAIL.value:
            raise BadInput(
                msg("A message never changes, so it has no versions."),
                remedy=msg("Its moves and its deletion are among the account's changes."),
            )
        for service in services_of(account):
            if content_of(service).value == top_of(inside) and not os.path.isdir(path):
                return account, inside, self._logs.index(account, service)
        raise _no_item(path)


def _current_file(account: LiveAccount, path: str) -> str:
    """A book's own folder may show another branch, or an old commit."""
    whole = whole_path(account, path)
    if whole and path.startswith(f"{Content.PAGES.value}/"):
        from desktopsync.mirror.git import BRANCH  # only books need its package
        from desktopsync.mirror.git.notes import is_on_branch

        if not is_on_branch(account.path.joinpath(*path.split("/")[:2]), BRANCH):
            return Paths(account.path, Content.PAGES).at(path)
    return whole


def _lines_of(index: ChangeIndex, path: str, moves: _Lines, *, present: bool) -> _Lines:
    """Of the item that was last at `path`, and of those that were deleted from there before it."""
    paths = [path]
    for _, move in reversed(moves):
        if move.before and move.after:
            paths.append(_moved(paths[-1], move.after.path, move.before.path))
    named = index.with_keys(paths)
    lines = {start: line for start, line in named if line.kind == "deleted"}
    if named:
        start, last = named[-1]
        has_left = last.kind == "moved" and last.after and last.after.path not in paths
        if not (present and has_left):
            lines[start] = last
    asked = {""}
    while keys := {key for line in lines.values() for key in _links(line)} - asked:
        asked |= keys
        lines.update(index.with_keys(keys))
    return sorted(lines.items())


def _links(line: Line) -> list[str]:
    return [item_key(side) for side in (line.before, line.after) if side]


def _last_place(lines: _Lines, moves: _Lines) -> str:
    """Empty if it is gone."""
    if not lines or not (after := lines[-1][1].after):
        return ""
    path = after.path
    for start, move in moves:
        if start > lines[-1][0] and move.before and move.after:
            path = _moved(path, move.before.path, move.after.path)
    return path


def _moved(path: str, folder: str, to: str) -> str:
    return to + path.removeprefix(folder) if folder and path.startswith(f"{folder}/") else path


def _old(account: LiveAccount, line: Line, written_at: float | None) -> ItemVersion:
    assert line.before
    file, at = "", line.at
    with suppress(OSError):
        stat = os.stat(kept := whole_path(account, line.kept))
        # A name in Removed/ is used again once its file has been put back or purged.
        if stat.st_size > _LARGEST_REREAD or not line.before.sha256:
            is_same = stat.st_size == line.before.size
        else:
            is_same = (digest_of(kept) or b"").hex().startswith(line.before.sha256)
        if is_same and line.kept.startswith(f"{REMOVED}/"):
            file, at = kept, min(stat.st_mtime, line.at)
    return ItemVersion(
        at=at if written_at is None else written_at,
        until=line.at,
        size=line.before.size,
        file=file,
        change=line.change,
    )


def _no_item(path: str) -> BadInput:
    return BadInput(
        msg("{path} is no file, event, contact or page of any account.", path=path),
        remedy=msg("Name one that is in a copy, or that was."),
    )
