"""The way through the Google Cloud console to an OAuth client, and the place to drop its file."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from urllib.parse import urlencode

from PySide6.QtCore import QStandardPaths, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QBoxLayout, QWidget

from desktopsync.gui.dialogs.base import browse
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.basic import STRETCH, Button, ElidedLine, Glyph, Text, box, column, row
from desktopsync.text.language import tr

_CONSOLE = "https://console.cloud.google.com/"
_APIS = {"gmail": "gmail", "calendar": "calendar-json", "contacts": "people", "drive": "drive"}


@dataclass(frozen=True)
class GuideStep:
    title: str
    why: str
    path: str
    actions: tuple[str, ...]

    def url(self, services: Collection[str], project: str) -> str:
        query = {"project": project} if project else {}
        if self.enables_apis:
            query["apiid"] = ",".join(f"{_APIS[service]}.googleapis.com" for service in services)
        return f"{_CONSOLE}{self.path}?{urlencode(query, safe=',')}".removesuffix("?")

    @property
    def enables_apis(self) -> bool:
        return self.path == "flows/enableapi"

    def checklist(self) -> QWidget:
        lines = (_numbered(number, action) for number, action in enumerate(self.actions, 1))
        return box(column(*lines, gap=10, margin=16), "card")


def steps() -> list[GuideStep]:
    return [
        GuideStep(
            tr("Create a project"),
            tr("A project at Google holds your client. Any of your Google accounts can own it."),
            "projectcreate",
            (
                tr("Sign in, and accept the terms if Google asks."),
                tr("Name the project DesktopSync and press “Create”."),
                tr("When it is ready, press “Select project”."),
            ),
        ),
        GuideStep(
            tr("Switch on the services"),
            tr("The link asks only for the services that you chose."),
            "flows/enableapi",
            (
                tr("Check that your project is named at the top of the page."),
                tr("Press “Next”, and then “Enable”."),
            ),
        ),
        GuideStep(
            tr("Set up the consent screen"),
            tr("This is the page that asks for your permission when you sign in."),
            "auth/overview",
            (
                tr("Press “Get started”. Name the app DesktopSync and choose your address."),
                tr(
                    "As the audience, choose “External”. If all your accounts belong to one "
                    "company or school, choose “Internal”."
                ),
                tr("Give your address as the contact, agree to the policy and press “Create”."),
            ),
        ),
        GuideStep(
            tr("Publish it, to stay signed in"),
            tr(
                "Left in Testing, Google signs you out every 7 days. Publishing for your own use "
                "needs no review, and shows your data to nobody."
            ),
            "auth/audience",
            (
                tr("Press “Publish app”, and then “Confirm”. An Internal app needs neither."),
                tr("Check that the status is “In production”. Ignore the call for verification."),
            ),
        ),
        GuideStep(
            tr("Create the client and download it"),
            tr("This is the last step at Google."),
            "auth/clients/create",
            (
                tr("As the application type, choose “Desktop app”, and press “Create”."),
                tr("Press “Download JSON” before you close the box: Google offers it only once."),
            ),
        ),
    ]


def client_filter() -> str:
    return tr("OAuth client (*.json);;All files (*)")


class DropZone(QWidget):
    """It only shows where to aim: the whole dialog takes the drop."""

    def __init__(self, take: Callable[[str], object]) -> None:
        super().__init__()
        self._lit = False
        start = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DownloadLocation)
        choose = Button(
            tr("Choose the file…"),
            lambda: browse(self, tr("Client file"), start, client_filter(), take),
        )
        parts = (
            Glyph("file", 36, "accent_text"),
            ElidedLine(tr("Drop the file here"), "strong"),
            choose,
        )
        self.setLayout(column(*(row(STRETCH, part, STRETCH) for part in parts), gap=10, margin=22))

    def light(self, on: bool) -> None:
        self._lit = on
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            edge = theme.color("accent" if self._lit else "faint")
            painter.setPen(QPen(edge, 1.5, Qt.PenStyle.DashLine))
            painter.setBrush(theme.color("accent_wash" if self._lit else "surface"))
            painter.drawRoundedRect(self.rect().adjusted(1, 1, -1, -1), 10, 10)


def _numbered(number: int, action: str) -> QBoxLayout:
    mark = Text(f"{number}.", "strong")
    mark.setFixedWidth(mark.fontMetrics().height())
    mark.setAlignment(Qt.AlignmentFlag.AlignTop)
    return row(mark, Text(action))
