"""Starts the tray app, once for each profile: the icon first, then the language, then the rest."""

import contextlib
import os
import signal
import socket
import sys
from collections.abc import Iterator, Sequence

from PySide6.QtCore import (
    QFileSystemWatcher,
    QLibraryInfo,
    QLocale,
    QLockFile,
    QSocketNotifier,
    QTranslator,
)
from PySide6.QtWidgets import QApplication

from desktopsync.config.languages import translations
from desktopsync.config.profile import Profile
from desktopsync.core.errors import DiskError, SyncError
from desktopsync.core.messages import msg, term, with_command
from desktopsync.gui.shell.tray_icon import TrayIcon
from desktopsync.text import language

_DISPLAY_VARIABLES = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"


def run(
    profile: Profile,
    *,
    engine_command: Sequence[str] | None,
    sample: bool = False,
    hidden: bool = False,
) -> int:
    """Run until Quit. With no `engine_command`, only attach to an engine that is running."""
    # With no display to try, Qt aborts the process.
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
        raise _no_display()
    lock = QLockFile(str(profile.data_dir / "app.lock"))
    lock.setStaleLockTime(0)  # only the death of its holder frees it
    raise_file = profile.data_dir / "app.bell"
    try:
        profile.create()
        # A running app watches this file, and raises its window when it is written to.
        with raise_file.open("a" if hidden else "w") as file:
            file.write("" if hidden else "\n")
    except OSError as error:
        raise DiskError(
            msg(
                "{filename} cannot be written: {reason}.",
                filename=error.filename,
                reason=term(error.strerror),
            ),
            remedy=msg("Check the folder's permissions and free space."),
        ) from error
    if not lock.tryLock(0):
        return 0

    qt = QApplication(["desktopsync"])
    if qt.platformName() in ("offscreen", "minimal") and "QT_QPA_PLATFORM" not in os.environ:
        raise _no_display()  # Qt's last resort, on which the app would run unseen
    qt.setApplicationName("DesktopSync")
    qt.setDesktopFileName("desktopsync")
    qt.setStyle("Fusion")
    qt.setQuitOnLastWindowClosed(False)
    watcher = QFileSystemWatcher([str(raise_file)])
    with _signal_socket() as wakeup:
        icon = TrayIcon()
        qt.processEvents()

        from desktopsync.config.app_choices import app_choices

        chosen = app_choices(profile)
        _use_language(qt, chosen.language)

        from desktopsync.gui.shell.app import App  # only now: its modules are worded as they load

        app = App(profile, engine_command, icon=icon, chosen=chosen, sample=sample, hidden=hidden)
        watcher.fileChanged.connect(app.present)
        notifier = QSocketNotifier(wakeup.fileno(), QSocketNotifier.Type.Read)
        notifier.activated.connect(app.quit)
        try:
            return qt.exec()
        finally:
            notifier.setEnabled(False)
            app.close()
            lock.unlock()


def _use_language(qt: QApplication, choice: str) -> None:
    name = QLocale.system().uiLanguages()[0] if choice == "system" else choice
    language.use(catalogue := translations(name))
    if catalogue:
        translator = QTranslator(qt)
        folder = QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)
        translator.load("qtbase_zh_CN", folder)
        qt.installTranslator(translator)


def _no_display() -> SyncError:
    return SyncError(
        msg("There is no display to show the app on."),
        remedy=with_command(msg("To sync without a window, run: desktopsync daemon")),
    )


@contextlib.contextmanager
def _signal_socket() -> Iterator[socket.socket]:
    """A socket that turns readable on SIGINT or SIGTERM. Python's handlers wait while Qt idles."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())
    before = {n: signal.signal(n, lambda *_: None) for n in (signal.SIGINT, signal.SIGTERM)}
    with reader, writer:
        try:
            yield reader
        finally:
            signal.set_wakeup_fd(-1)
            for number, handler in before.items():
                signal.signal(number, handler)
