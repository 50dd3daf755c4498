"""One export, from the items that were found to the finished file or folder."""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from desktopsync.core.errors import ItemRejected
from desktopsync.core.exporting import (
    Exported,
    ExportProgress,
    Format,
    NotExported,
    Omission,
    is_one_file,
)
from desktopsync.core.messages import msg, term
from desktopsync.core.shown import Shown
from desktopsync.export.items import Found, Items
from desktopsync.export.target import NewFile, NewFolder, write_error
from desktopsync.export.writer import Writer
from desktopsync.formats.mail.titles import mail_title, read_header
from desktopsync.mirror.arrival import arrival_time
from desktopsync.search.database import IndexedAccount
from desktopsync.search.labels import folder_of
from desktopsync.search.walk import kind_of
from desktopsync.state.db import DISK_TROUBLE

Progress = Callable[[ExportProgress], None]
"""It may raise, which ends the export and leaves nothing of it."""

_MOST_NAMED = 1000
_TELL_EVERY_S = 0.1


def export(
    found: Iterable[Found],
    format: Format,
    to: Path,
    show: Callable[[str], Shown],
    progress: Progress,
) -> Exported:
    """`to` has passed `target.check`."""
    try:
        with ExitStack() as stack:
            items = stack.enter_context(closing(Items()))
            total = items.extend(_watched(found, progress))
            target = NewFile(to) if is_one_file(format, str(to)) else NewFolder(to)
            stack.callback(target.close)
            writer = stack.enter_context(closing(_writer(format, target, items, show)))
            tally = _Tally()
            due = 0.0
            # An old version of an event must not stand in for the present one.
            each = items.each(removed_last=format == "ics")
            for done, (account, directory, name, kind) in enumerate(each):
                if (now := time.monotonic()) > due:
                    progress(ExportProgress(done, total))
                    due = now + _TELL_EVERY_S
                if kind in writer.kinds:
                    tally.add(items, writer, account, directory, name)
                else:
                    tally.left_out[kind] += 1
            if written := bool(tally.exported or (isinstance(target, NewFolder) and target.files)):
                progress(ExportProgress(total, total))
                writer.finish()
                target.flush()
                progress(ExportProgress(total, total))  # the last moment to cancel
                target.publish()
    except OSError as error:
        raise write_error(error, to) from error
    except DISK_TROUBLE as error:
        raise write_error(error, Path(tempfile.gettempdir())) from error
    return Exported(
        path=str(to) if written else "",
        found=total,
        exported=tally.exported,
        files=target.files if written else 0,
        size=target.size,
        left_out=dict(tally.left_out),
        failed=tally.failed,
        failures=tally.failures,
    )


class _Tally:
    def __init__(self) -> None:
        self.exported = self.failed = 0
        self.left_out: Counter[Omission] = Counter()
        self.failures: list[NotExported] = []

    def add(
        self, items: Items, writer: Writer, account: IndexedAccount, directory: str, name: str
    ) -> None:
        try:
            omission = _add(items, writer, account, directory, name)
        except ItemRejected as error:
            reason = error.message
        except OSError as error:
            reason = msg("It cannot be read: {reason}.", reason=term(error.strerror or error))
        else:
            if omission:
                self.left_out[omission] += 1
            else:
                self.exported += 1
            return
        self.failed += 1
        if self.failed <= _MOST_NAMED:
            path = str(account.root / directory / name)
            if kind_of(directory, name) == "mail":
                header = read_header(path) if os.path.isfile(path) else b""
                name = mail_title(header, arrival_time(name, 0)) or name
            place = "/".join((account.name, *folder_of(directory)))
            self.failures.append(NotExported(path, f"{place} · {name}", reason))


def _add(
    items: Items, writer: Writer, account: IndexedAccount, directory: str, name: str
) -> Omission | None:
    for attempts_left in 2, 1, 0:
        item = items.open(account, directory, name)
        try:
            return writer.add(item)
        except FileNotFoundError:  # a worker goes by its name, which has changed again
            if not attempts_left:
                raise
        finally:
            os.close(item.handle)
    raise AssertionError


def _watched(found: Iterable[Found], progress: Progress) -> Iterator[Found]:
    for number, each in enumerate(found):
        if not number % 5000:
            progress(ExportProgress())
        yield each


def _writer(
    format: Format, target: NewFile | NewFolder, items: Items, show: Callable[[str], Shown]
) -> Writer:
    if format == "pdf":
        from desktopsync.export.pdf import Pdf

        return Pdf(target, show)
    from desktopsync.export.mail import Attachments, Eml, Mbox

    if isinstance(target, NewFolder):
        return Eml(target) if format == "eml" else Attachments(target)
    if format == "mbox":
        return Mbox(target, items)
    from desktopsync.export.records import Ics, Vcf

    return Ics(target) if format == "ics" else Vcf(target)
