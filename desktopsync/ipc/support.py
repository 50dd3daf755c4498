"""The support file. It is built from numbers and our own fixed words, so nothing has to be
scrubbed from it: no message, name, path or address is ever put in.
"""

import os
import platform
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

import msgspec

from desktopsync.config import logs
from desktopsync.config.profile import Profile
from desktopsync.core import messages
from desktopsync.core.errors import DiskError, SyncError
from desktopsync.core.messages import msg, term
from desktopsync.core.settings import Settings
from desktopsync.core.status import AccountStatus, Check, Fault, Overview, TaskStatus

_LOG_ENTRIES = 500
_TASKS = 50
_OUR_WORDS = {"kind", "status", "service", "mode", "priority", "state", "phase", "waiting_for"}


class SupportSource(Protocol):
    """What the file is made from: a `Client`."""

    @property
    def profile(self) -> Profile: ...
    def overview(self) -> Overview: ...
    def settings(self) -> Settings: ...
    def accounts(self) -> list[AccountStatus]: ...
    def queue(self) -> list[TaskStatus]: ...
    def history(self) -> list[TaskStatus]: ...


def write(path: Path, client: SupportSource, checks: Sequence[Check]) -> None:
    """It is readable by its owner alone. With no engine it holds only the checks and the logs."""
    facts = msgspec.json.format(msgspec.json.encode(messages.plain(_facts(client, checks))))
    try:
        if path.exists() and not path.is_file():
            raise OSError(0, msg("It is not an ordinary file"))
        handle, temporary = tempfile.mkstemp(dir=path.parent)  # mode 0600
        try:
            with open(handle, "wb") as file:
                file.write(facts + b"\n")
            os.replace(temporary, path)
        finally:
            Path(temporary).unlink(missing_ok=True)
    except OSError as error:
        raise DiskError(
            msg("{path} cannot be written: {reason}.", path=path, reason=term(error.strerror)),
            remedy=msg("Choose another place."),
        ) from error


def _facts(client: SupportSource, checks: Sequence[Check]) -> dict[str, object]:
    numbers: dict[str, int] = {}

    def bare(value: msgspec.Struct, account: str = "") -> dict[str, object]:
        number = {"account": numbers.setdefault(account, len(numbers) + 1)} if account else {}
        return number | _bare_fields(value)

    facts: dict[str, object] = {
        "version": version("desktopsync"),
        "bundled": getattr(sys, "frozen", False),
        "python": platform.python_version(),
        "system": platform.platform(),
        "written_at": time.time(),
        "checks": [{"area": check.area} | bare(check, check.account) for check in checks],
    }
    with suppress(SyncError):
        facts["overview"] = bare(client.overview())
        facts["settings"] = bare(msgspec.structs.replace(client.settings(), accounts={}))
        facts["accounts"] = [bare(account, account.name) for account in client.accounts()]
        facts["queue"] = [bare(task, task.account) for task in client.queue()[:_TASKS]]
        facts["history"] = [bare(task, task.account) for task in client.history()[:_TASKS]]
    return facts | {
        "engine_log": logs.heads(client.profile, "engine")[-_LOG_ENTRIES:],
        "app_log": logs.heads(client.profile, "app")[-_LOG_ENTRIES:],
    }


def _bare_fields(value: msgspec.Struct) -> dict[str, object]:
    kept: dict[str, object] = {}
    for name, field in msgspec.structs.asdict(value).items():
        if isinstance(field, Fault):
            kept[name] = field.kind
        elif isinstance(field, msgspec.Struct):
            kept[name] = _bare_fields(field)
        elif isinstance(field, int | float) or (field and name in _OUR_WORDS):
            kept[name] = field
    return kept
