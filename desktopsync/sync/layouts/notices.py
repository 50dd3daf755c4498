"""Tells the person of a conflict that has been resolved."""

import hashlib

from desktopsync.core.messages import msg
from desktopsync.core.status import Conflict
from desktopsync.state.rows import Notice
from desktopsync.sync.layouts.workspace import Workspace


def as_conflict(workspace: Workspace, notice: Notice) -> Conflict:
    path = workspace.at(notice.path)
    kept = notice.kept and workspace.at(notice.kept)
    local, remote = (path, kept) if notice.winner == "local" else (kept, path)
    return Conflict(
        id=f"n{hashlib.sha256(f'{workspace.name} {notice!r}'.encode()).hexdigest()[:6]}",
        kind=notice.kind,
        path=notice.path,
        message=_message(notice),
        local_file=local,
        remote_file=remote if notice.kind == "edited" else None,
        settled_at=notice.at,
    )


def _message(notice: Notice) -> str:
    path = notice.path
    kept = notice.kept
    match notice.kind, notice.winner:
        case "edited", "remote":
            return msg(
                "{path} was changed on both sides. The service's version stays, and yours is kept "
                "as {kept}.",
                path=path,
                kept=kept,
            )
        case "edited", "local":
            return msg(
                "{path} was changed on both sides. Your version stays, and the service's is kept "
                "as {kept}.",
                path=path,
                kept=kept,
            )
        case "deleted", "remote":
            return msg(
                "{path} was changed here and deleted on the service. Your version is kept as "
                "{kept}.",
                path=path,
                kept=kept,
            )
    return msg("{path} was changed here and deleted on the service. It is sent again.", path=path)
