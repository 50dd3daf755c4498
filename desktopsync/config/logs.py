"""The rotating logs. Each entry has a head that holds nothing personal, and then its message."""

import logging
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from desktopsync.config.profile import Profile
from desktopsync.core.status import Fault

Log = Literal["engine", "app"]

_MAX_BYTES, _OLD_FILES = 1_000_000, 3
_HEAD = re.compile(r"^(\d{4}-[\d-]+ [\d:,]+ [A-Z]+ desktopsync[\w.: <>]*) \| ", re.MULTILINE)


@contextmanager
def logging_to(profile: Profile, log: Log) -> Iterator[None]:
    """Only our own messages: the libraries' can hold tokens."""
    from logging.handlers import RotatingFileHandler

    path = profile.log_dir / f"{log}.log"
    handler = RotatingFileHandler(path, "a", _MAX_BYTES, _OLD_FILES, "utf-8", True, "replace")
    handler.setFormatter(_Formatter())
    logger = logging.getLogger("desktopsync")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()


def log_bug(profile: Profile, error: BaseException) -> None:
    with logging_to(profile, "app"):
        logging.getLogger(__name__).error("The app hit a bug", exc_info=error)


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
        if record.exc_info and (error := record.exc_info[1]):
            head.append(type(error).__name__)
            frames = traceback.walk_tb(error.__traceback__)
            head += [f"{Path(frame.f_code.co_filename).name}:{line}" for frame, line in frames]
        # Indented, no line of a message can pass for a head.
        return f"{' '.join(head)} | " + "\n    ".join(super().format(record).splitlines())
