"""The questions before something is put back, and before old changes are erased."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from desktopsync.core.change_log import CONTAINERS
from desktopsync.core.history import ChangedItem, LoggedChange, Purged
from desktopsync.core.messages import count
from desktopsync.core.status import AccountStatus, Fault, SignIn, TaskStatus
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import Form, tell_only_copies
from desktopsync.gui.dialogs.preview import Preview
from desktopsync.gui.dialogs.report import report_when_done
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import ElidedLine, Notice, Text, box, column, restyle
from desktopsync.ipc.client import Client
from desktopsync.text import history, words
from desktopsync.text.language import joined, shown, tr

_MOST_NAMED = 3


class PutBack(SignInForm):
    """Gets the permission to write if that is lacking, queues the tasks and closes."""

    def __init__(
        self,
        parent: QWidget,
        bridge: Bridge,
        title: str,
        detail: str,
        allow: Callable[[Client], SignIn | None],
        start: Callable[[Client], list[TaskStatus]],
        queued: Callable[[list[TaskStatus]], object],
    ) -> None:
        asking = tr("If the account is read-only so far, you are asked to allow this.")
        super().__init__(parent, bridge, title, joined((detail, asking)), tr("Put back"))
        self._allow, self._start, self._queued = allow, start, queued

    def send(self) -> None:
        self.begin(self._allow)

    def _finished(self, account: AccountStatus | None) -> None:
        self._sign_in = None
        if self.closed:
            return
        if account:  # a selection may span accounts, and each is asked in turn
            self.send()
        else:
            self.cancel.setEnabled(False)
            self.wait_for(tr("Putting it back…"), self._start, self._started)

    def fail(self, fault: Fault) -> None:
        if not self.closed:
            self.cancel.setEnabled(True)
        super().fail(fault)

    def _started(self, tasks: list[TaskStatus]) -> None:
        if not self.closed:
            self.accept()
        self._queued(tasks)


def put_back_file(
    parent: QWidget,
    bridge: Bridge,
    title: str,
    detail: str,
    file: str,
    queued: Callable[[list[TaskStatus]], object],
) -> PutBack:
    def allow(client: Client) -> SignIn | None:
        return client.begin_allow_put_back(file)

    return PutBack(parent, bridge, title, detail, allow, lambda c: [c.put_back(file)], queued)


class Undo(PutBack):
    """The whole changes, or only some items of one. Nobody has to wait for the preview."""

    width_in_lines = 38

    def __init__(
        self,
        window: QWidget,
        bridge: Bridge,
        changes: Sequence[LoggedChange],
        items: Sequence[ChangedItem] = (),
    ) -> None:
        ids = [change.id for change in changes]
        number = len(items) or sum(change.count for change in changes)
        title = tr("Put back {items}?", items=count(number, "item"))
        detail = tr(
            "It all goes back into the account as it was before. Nothing is deleted, and whatever "
            "is replaced stays in the copy."
        )
        allow = partial(Client.begin_allow_undo, ids=ids)
        undo = partial(Client.undo, ids=ids, items=[item.key for item in items] or None)
        queued = partial(report_when_done, window, bridge)
        super().__init__(window, bridge, title, detail, allow, undo, queued)
        self.preview = Preview(bridge)
        self.add(_named([*map(title_of, items)] or [shown(each.message) for each in changes]))
        self.add(self.preview)
        self.preview.failed.connect(self.error.tell)
        self.preview.start(partial(undo, dry_run=True))

    def send(self) -> None:
        self.preview.stop()
        super().send()

    def done(self, result: int) -> None:
        self.preview.stop()
        super().done(result)

    def _focus_first(self) -> None:
        self.confirm.setFocus()


def ask_to_purge(window: QWidget, bridge: Bridge, changes: Sequence[LoggedChange]) -> None:
    bridge.ask(
        partial(Client.purge, ids=[change.id for change in changes], dry_run=True),
        lambda counted: _Purge(window, bridge, changes, counted).open(),
    )


def title_of(item: ChangedItem) -> str:
    if item.title and item.what in CONTAINERS:
        return shown(history.Containers(1, item.what, item.title).named())
    return item.title or tr("(no title)")


class _Purge(Form):
    def __init__(
        self, parent: QWidget, bridge: Bridge, changes: Sequence[LoggedChange], counted: Purged
    ) -> None:
        title = tr("Erase the old files of {changes}?", changes=count(len(changes), "change"))
        detail = tr(
            "This frees {size} on this computer. Nothing changes on the server.",
            size=words.size(counted.size),
        )
        super().__init__(parent, bridge, title, detail, tr("Erase for good"))
        self._ids = [change.id for change in changes]
        warning = Notice("warning")
        self.add(_named([shown(change.message) for change in changes]))
        self.add(warning)
        tell_only_copies(warning, counted.files)
        restyle(self.confirm, "role", "danger")
        self.cancel.setDefault(True)

    def open(self) -> None:
        super().open()
        self.cancel.setFocus()

    def send(self) -> None:
        self.cancel.setEnabled(False)  # it cannot be taken back
        self.wait_for(tr("Erasing…"), partial(Client.purge, ids=self._ids), self._erased)

    def fail(self, fault: Fault) -> None:
        if self.closed:
            self.bridge.refused.emit(fault)
        else:
            self.cancel.setEnabled(True)
            super().fail(fault)

    def _erased(self, _: Purged) -> None:
        if not self.closed:
            self.accept()


def _named(names: list[str]) -> QWidget:
    lines: list[Text] = [ElidedLine(name) for name in names[:_MOST_NAMED]]
    if (more := len(names) - _MOST_NAMED) > 0:
        lines.append(Text(tr("and {number:,} more", number=more), "muted"))
    return box(column(*lines, gap=6, margin=12), "card")
