"""The chosen item: its reading view, and what can be done with it."""

import math
import time
from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace
from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame

from desktopsync.core.hits import Hit
from desktopsync.core.shown import Part, Shown
from desktopsync.core.status import Fault
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs import opening
from desktopsync.gui.dialogs.versions import open_versions
from desktopsync.gui.latest import Latest
from desktopsync.gui.reader.actions import Actions
from desktopsync.gui.reader.fonts import find_some
from desktopsync.gui.reader.prepared import Prepared, prepare
from desktopsync.gui.reader.view import Reader
from desktopsync.gui.widgets.basic import STRETCH, Button, Text, column, row
from desktopsync.ipc.client import Client
from desktopsync.text import hits
from desktopsync.text.language import joined, shown, tr

_WARM_EVERY_S = 60
_ROOMY = 480
_PATIENCE_MS = 200


class _Page(Struct, frozen=True):
    """What is being read."""

    hit: Hit
    part: Part = ()
    name: str = ""
    """Of the attachment."""
    source: bool = False
    first_page: int = 0


class ReadingPane(QFrame):
    noticed = Signal(object, str)
    """News for the person, and its tone."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge, self._asks, self._actions = bridge, Latest(bridge), Actions(self, bridge)
        self._chosen: tuple[object, list[str]] = None, []
        self._trail: list[_Page] = []
        """From the item to the attachment or source that is on show."""
        self._shown = Shown()
        self._warmed_at = -math.inf
        self._waiting = QTimer(self)
        self._waiting.setSingleShot(True)
        self._waiting.setInterval(_PATIENCE_MS)
        self._waiting.timeout.connect(self._wait_longer)
        self.reader = Reader()
        self._back = Button(tr("Go back"), self._go_back, "back", "quiet")
        self._open = Button(tr("Open"), self.open, "open")
        self._save = Button(tr("Save"), self._save_part, "save")
        self._reveal = Button(tr("Show in folder"), self.reveal, "folder")
        self._source = Button(tr("Source"), self._show_source, "source")
        self._versions = Button(tr("Versions…"), self.show_versions, "history")
        self._put_back = Button(tr("Put back…"), self.put_back, "changes")
        self._note = Text(role="caption")
        self._open.setToolTip("Enter")
        self._reveal.setToolTip(tr("Show in folder") + "\nCtrl+Enter")
        buttons = self._open, self._save, self._source, self._versions, self._reveal
        below = row(*buttons, STRETCH, gap=6), row(self._put_back, STRETCH)
        self.setObjectName("card")
        self.setLayout(
            column(row(self._back, STRETCH), self.reader, self._note, *below, gap=6, margin=8)
        )
        self.reader.asked.connect(self._act)
        self.reader.followed.connect(self._actions.follow)
        self._actions.noticed.connect(self.noticed)
        self._arrange()

    @property
    def current(self) -> Hit | None:
        """The chosen item, or another message of its conversation."""
        return self._trail[-1].hit if self._trail else None

    def choose(self, hit: Hit | None, words: Sequence[str]) -> None:
        chosen = (hit.path, hit.date, hit.size) if hit else None, list(words)
        if chosen != self._chosen:
            self._chosen = chosen
            self._go([_Page(hit)] if hit else [])

    def warm(self) -> None:
        """So that the next item does not wait for a process to start."""
        if self._bridge.view.connected and time.monotonic() > self._warmed_at + _WARM_EVERY_S:
            self._warmed_at = time.monotonic()
            self._bridge.ask(Client.prepare_to_show, failed=lambda _: None)

    def open(self) -> None:
        if self._trail:
            self._actions.open(self._trail[-1].hit, self._trail[-1].part)

    def reveal(self) -> None:
        if hit := self.current:
            self._actions.reveal(hit)

    def put_back(self) -> None:
        if hit := self.current:
            self._actions.put_back(hit)

    def show_versions(self) -> None:
        if hit := self.current:
            open_versions(self.window(), self._bridge, hit.path, hits.title(hit))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._reveal.relabel(tr("Show in folder") if self.width() > _ROOMY else "", "folder")
        self._reveal.setAccessibleName(tr("Show in folder"))
        super().resizeEvent(event)

    def _go(self, trail: list[_Page]) -> None:
        self._trail, self._shown = trail, Shown()
        self._arrange()
        if not trail:
            self._waiting.stop()
            self.reader.present(None)
            return
        page, words = trail[-1], self._chosen[1]

        def fetch(client: Client) -> Prepared:
            if page.source:
                source = client.source(page.hit.path, page.part)
                return prepare(source, () if source.kind == "mail" else words)
            return prepare(client.show(page.hit.path, page.part, page.first_page), words)

        self._waiting.start()
        self._asks.ask(fetch, partial(self._present, page), partial(self._refused, page))

    def _present(self, page: _Page, prepared: Prepared) -> None:
        if self._trail[-1:] != [page]:
            return
        if not find_some(self.reader.font(), prepared.letters):
            QTimer.singleShot(1, self, partial(self._present, page, prepared))
            return
        self._waiting.stop()
        hit, self._shown = page.hit, prepared.shown
        place = tr("{account}, in Removed", account=hit.account) if hit.removed else hit.account
        more = [] if page.part or page.source else [("Account", place)]
        at = _place_in(self._shown.conversation, hit)
        self.reader.present(prepared, more, at, page.first_page)
        self._arrange()

    def _refused(self, page: _Page, fault: Fault) -> None:
        if self._trail == [page]:
            self._chosen = None, self._chosen[1]  # so that choosing it again tries again
        if self._trail[-1:] == [page]:
            self._stand_in(joined((shown(fault.message), shown(fault.remedy, commands=False))))

    def _wait_longer(self) -> None:
        self._asks = Latest(self._bridge)  # so that the next item does not queue behind this one
        self._stand_in(tr("Reading it…"))

    def _stand_in(self, remark: str) -> None:
        page = self._trail[-1]
        title = Shown(title=page.name or hits.title(page.hit))
        self._present(page, Prepared(title, remarks=[remark]))

    def _arrange(self) -> None:
        page = self._trail[-1] if self._trail else None
        whole = page is not None and not page.part
        is_mail = page is not None and (
            (whole and page.hit.kind == "mail") or self._shown.kind == "mail"
        )
        may_open = page is not None and opening.may_open(page.name or page.hit.path, is_mail)
        self._source.relabel(*((tr("Source"), "source") if is_mail else (tr("Text"), "file")))
        self._open.setEnabled(may_open)
        self._note.setText(
            tr("This type of file could run as a program, so it is only shown in its folder.")
            if whole
            else tr("This type of file could run as a program, so it can only be saved.")
        )
        for widget, wanted in (
            (self._back, len(self._trail) > 1),
            (self._open, True),
            (self._note, not may_open),
            (self._save, not whole),
            (self._reveal, whole),
            (self._source, (is_mail or self._shown.pages) and page and not page.source),
            (self._versions, whole and not is_mail and page and page.hit.kind != "mail"),
            (self._put_back, whole and page and page.hit.removed),
        ):
            widget.setVisible(bool(page and wanted))

    def _act(self, name: str, number: int) -> None:
        if not self._trail or self._waiting.isActive():  # the link is the last item's
            return
        page = self._trail[-1]
        match name:
            case "preview":
                file = self._shown.attachments[number]
                self._go([*self._trail, _Page(page.hit, (*page.part, number), file.name)])
            case "open":
                self._actions.open(page.hit, (*page.part, number))
            case "save":
                name = self._shown.attachments[number].name
                self._actions.save(page.hit, (*page.part, number), name)
            case "save-all":
                self._actions.save_all(page.hit, page.part)
            case "message":
                self._go([_Page(self._shown.conversation[number])])
            case "pdf":
                self._go([*self._trail[:-1], replace(page, first_page=number)])

    def _save_part(self) -> None:
        page = self._trail[-1]
        self._actions.save(page.hit, page.part, page.name)

    def _show_source(self) -> None:
        self._go([*self._trail, replace(self._trail[-1], source=True)])

    def _go_back(self) -> None:
        self._go(self._trail[:-1])


def _place_in(conversation: list[Hit], hit: Hit) -> int:
    """A message that is in two folders is listed once, perhaps by its other file."""
    same = [
        n for n, each in enumerate(conversation) if (each.date, each.who) == (hit.date, hit.who)
    ]
    return next((n for n in same if conversation[n].path == hit.path), same[0] if same else -1)
