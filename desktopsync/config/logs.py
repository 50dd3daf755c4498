"""The rotating logs, and a server's JSON log.

Each entry of a rotating log has a head that holds nothing personal, and then its message.
No log has the words of an exception that is not ours: they can quote a token or a mail.
"""

import json
import logging
import os
import re
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from typing import Literal

from desktopsync.config.profile import Profile
from desktopsync.core.errors import SyncError
from desktopsync.core.status import Fault

Log = Literal["engine", "app"]

_MAX_BYTES = 1_000_000
_OLD_FILES = 3
_HEAD = re.compile(r"^(\d{4}-[\d-]+ [\d:,]+ [A-Z]+ desktopsync[\w.: <>]*) \| ", re.MULTILINE)


@contextmanager
def logging_to(profile: Profile, log: Log) -> Iterator[None]:
    """Only our own messages: the libraries' can hold tokens."""
    from logging.handlers import RotatingFileHandler

    path = profile.log_dir / f"{log}.log"

    class Private(RotatingFileHandler):
        def _open(self) -> TextIOWrapper:
            opener = partial(os.open, mode=0o600)
            return open(path, "a", encoding="utf-8", errors="replace", opener=opener)

        def handleError(self, record: logging.LogRecord) -> None:
            """On a full disk, Python would print the record's arguments, whatever they quote."""

    handler = Private(path, maxBytes=_MAX_BYTES, backupCount=_OLD_FILES, delay=True)
    handler.setFormatter(_Formatter())
    # A server's routine events would soon push the errors out.
    handler.addFilter(lambda record: record.levelno > logging.INFO or "fields" not in vars(record))
    logger = logging.getLogger("desktopsync")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        with suppress(OSError):
            handler.close()


@contextmanager
def json_logging() -> Iterator[None]:
    """One JSON object per line on standard error, with a record's `extra={"fields": {...}}`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.getLogger("desktopsync").setLevel(logging.INFO)
    logging.root.addHandler(handler)  # or Python would print the libraries' messages as they are
    logging.captureWarnings(True)
    usual_hook = threading.excepthook
    threading.excepthook = _log_lost_thread
    try:
        yield
    finally:
        threading.excepthook = usual_hook
        logging.captureWarnings(False)
        logging.root.removeHandler(handler)


def _log_lost_thread(lost: threading.ExceptHookArgs) -> None:
    logging.getLogger(__name__).error("A thread hit a bug", exc_info=lost.exc_value)


def log_bug(profile: Profile, error: BaseException) -> None:
    with logging_to(profile, "app"):
        logging.getLogger(__name__).error("The program hit a bug", exc_info=error)


def heads(profile: Profile, log: Log) -> list[str]:
    """When and where each recent entry was made, and for which kind of error. Oldest first."""
    found: list[str] = []
    for name in (f"{log}.log.1", f"{log}.log"):
        with suppress(OSError):
            found += _HEAD.findall((profile.log_dir / name).read_text("utf-8", "replace"))
    return found


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        head = [self.formatTime(record), record.levelname, f"{record.name}:{record.lineno}"]
        for argument in record.args or ():
            if isinstance(argument, Fault):
                head.append(argument.kind)
            elif isinstance(argument, Exception):
                head.append(type(argument).__name__)
        lines = _message(record).splitlines()
        if record.exc_info and (error := record.exc_info[1]):
            head.append(type(error).__name__)
            head += _frames(error)
            lines += "".join(traceback.format_tb(error.__traceback__)).splitlines()
            if cause := error.__cause__ or error.__context__:
                lines.append(" ".join(["After", type(cause).__name__, *_frames(cause)]))
        # Indented, no line of a message can pass for a head.
        return f"{' '.join(head)} | " + "\n    ".join(lines)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": f"A library reported trouble at {record.filename}:{record.lineno}",
        }
        if record.name.partition(".")[0] == "desktopsync":
            entry["message"] = _message(record)
            for argument in record.args or ():
                if isinstance(argument, Fault):
                    entry["error"] = argument.kind
                elif isinstance(argument, Exception):
                    entry["error"] = type(argument).__name__
        if record.exc_info and (error := record.exc_info[1]):
            entry |= {"error": type(error).__name__, "frames": _frames(error)}
        return json.dumps(entry | getattr(record, "fields", {}), default=str)


def _message(record: logging.LogRecord) -> str:
    text = str(record.msg)
    return text % tuple(map(_discreet, record.args)) if record.args else text


def _discreet(argument: object) -> object:
    if isinstance(argument, OSError) and argument.strerror:
        return argument.strerror
    if isinstance(argument, Exception) and not isinstance(argument, SyncError):
        return type(argument).__name__
    return argument


def _frames(error: BaseException) -> list[str]:
    frames = traceback.walk_tb(error.__traceback__)
    return [f"{Path(frame.f_code.co_filename).name}:{line}" for frame, line in frames]
