"""The ways through Google's pages to an app password or a client, and where to drop its file."""

from collections.abc import Callable, Collection
from functools import partial
from urllib.parse import urlencode

from PySide6.QtCore import QStandardPaths, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QBoxLayout, QLineEdit, QWidget

from desktopsync.gui.accounts.guide import APP_NAME, GuideStep, captioned, to_copy
from desktopsync.gui.dialogs.base import browse
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.basic import STRETCH, Button, ElidedLine, Glyph, column, row
from desktopsync.text.language import tr

_CONSOLE = "https://console.cloud.google.com/"
_APIS = {"gmail": "gmail", "calendar": "calendar-json", "contacts": "people", "drive": "drive"}
_NO_SITE = "example.com"  # reserved by RFC 2606, so it is nobody's


def _console(path: str, **query: str) -> str:
    given = urlencode({key: value for key, value in query.items() if value}, safe=",")
    return f"{_CONSOLE}{path}?{given}".removesuffix("?")


class _BrandingStep(GuideStep):
    """Its values follow the site that the person types."""

    def value_rows(self) -> list[QBoxLayout]:
        def follow() -> None:
            place = site.text().strip().rpartition("://")[2].strip("/") or _NO_SITE
            home.setText(f"https://{place}")
            privacy.setText(f"https://{place}/privacy")
            domain.setText(place.partition("/")[0].lower().removeprefix("www."))

        site, home, privacy, domain = (QLineEdit() for _ in range(4))
        site.setPlaceholderText(tr("Such as yourname.github.io"))
        site.textChanged.connect(follow)
        follow()
        return [
            captioned(tr("Your web site"), site),
            to_copy(tr("Home page"), home),
            to_copy(tr("Privacy policy link"), privacy),
            to_copy(tr("Authorized domain"), domain),
        ]


def services_step(services: Callable[[], Collection[str]], project: Callable[[], str]) -> GuideStep:
    def url() -> str:
        apis = ",".join(f"{_APIS[service]}.googleapis.com" for service in services())
        return _console("flows/enableapi", project=project(), apiid=apis)

    return GuideStep(
        tr("Switch on the services"),
        tr("The link asks only for the services that you chose."),
        url,
        (
            tr("Check that your project is named at the top of the page."),
            tr("Press “Next”, and then “Enable”."),
        ),
    )


def project_steps(address: str, services: GuideStep) -> list[GuideStep]:
    return [
        GuideStep(
            tr("Create a project"),
            tr("A project at Google holds your client. Any of your Google accounts can own it."),
            partial(_console, "projectcreate"),
            (
                tr("Sign in, and accept the terms if Google asks."),
                tr("Name the project DesktopSync and press “Create”."),
                tr("When it is ready, press “Select project”."),
            ),
            ((tr("Project name"), APP_NAME),),
        ),
        services,
        GuideStep(
            tr("Set up the consent screen"),
            tr("This is the page that asks for your permission when you sign in."),
            partial(_console, "auth/overview"),
            (
                tr("Press “Get started”. Name the app DesktopSync and choose your address."),
                tr(
                    "As the audience, choose “External”. If all your accounts belong to one "
                    "company or school, choose “Internal”, and skip the next three steps."
                ),
                tr("Give your address as the contact, agree to the policy and press “Create”."),
            ),
            ((tr("App name"), APP_NAME), (tr("Your address"), address)),
        ),
        GuideStep(
            tr("Add yourself as a test user"),
            tr("Until the app is published, Google blocks everyone else, even its owner."),
            partial(_console, "auth/audience"),
            (
                tr("Under “Test users”, press “Add users”."),
                tr("Enter the address of each account that you want copied, and press “Save”."),
            ),
            ((tr("Your address"), address),),
        ),
        _BrandingStep(
            tr("Fill in Branding"),
            tr(
                "Google wants a web site before it lets you publish. A free one from "
                "pages.github.com is reported to do. Without one, try example.com: Google may "
                "refuse it, and then you can still sign in for 7 days at a time."
            ),
            partial(_console, "auth/branding"),
            (
                tr("Under “App domain”, paste the two links. Add no logo: that needs a review."),
                tr("Press “Add domain”, paste the domain, and press “Save”."),
            ),
        ),
        GuideStep(
            tr("Publish it, to stay signed in"),
            tr(
                "Left in Testing, Google signs you out every 7 days. Publishing for your own use "
                "needs no review, and shows your data to nobody."
            ),
            partial(_console, "auth/audience"),
            (
                tr("Press “Publish app”, and then “Confirm”."),
                tr("Check that the status is “In production”. Ignore the call for verification."),
                tr(
                    "If the button stays grey, go on all the same. You can sign in as a test "
                    "user, and DesktopSync warns you a day before each login ends."
                ),
            ),
        ),
        GuideStep(
            tr("Create the client and download it"),
            tr("This is the last step at Google."),
            partial(_console, "auth/clients/create"),
            (
                tr("As the application type, choose “Desktop app”, and press “Create”."),
                tr("Press “Download JSON” before you close the box: Google offers it only once."),
            ),
        ),
    ]


def app_password_step() -> GuideStep:
    return GuideStep(
        tr("Make an app password"),
        tr("Gmail does not take your usual password from a program. You can withdraw this one."),
        lambda: "https://myaccount.google.com/apppasswords",
        (
            tr(
                "If Google says that the setting is not available, first turn on 2-Step "
                "Verification, under Security. A company or school may forbid app passwords."
            ),
            tr("Name it DesktopSync and press “Create”."),
            tr("Copy the 16 letters, and paste them as the password on the next page."),
        ),
        ((tr("App name"), APP_NAME),),
    )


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
