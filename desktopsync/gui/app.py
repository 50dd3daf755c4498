"""The tray app: one per profile."""

import contextlib
import os
import signal
import socket
import sys
from collections.abc import Iterator, Sequence

from PySide6.QtCore import QFileSystemWatcher, QLockFile, QSocketNotifier
from PySide6.QtWidgets import QApplication

from desktopsync.config.profile import Profile
from desktopsync.core.errors import DiskError, SyncError
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.notify import Notifier
from desktopsync.gui.tray import Tray

_DISPLAY_VARIABLES = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"


class App:
    def __init__(
        self, profile: Profile, engine_command: Sequence[str] | None, *, sample: bool = False
    ) -> None:
        title = "DesktopSync (sample data)" if sample else "DesktopSync"
        self.bridge = Bridge(profile, engine_command)
        self.tray = Tray(self.bridge, title)
        self.tray.show()
        QApplication.processEvents()

        from desktopsync.gui.window import Window  # only now: the icon comes first

        self.window = Window(self.bridge, self.tray.present, sample=sample)
        self.window.setWindowTitle(title)
        notifier = Notifier(self.tray.warn)
        self.bridge.changed.connect(lambda: notifier.follow(self.bridge.view))
        self.tray.opened.connect(self.window.present)
        self.tray.search.connect(self.window.find_something)
        self.tray.quit.connect(_quit)
        self.window.quit.connect(_quit)
        self.window.present()
        self.bridge.start()

    def close(self) -> None:
        self.window.hide()
        self.tray.hide()
        QApplication.processEvents()
        self.bridge.stop()


def run(profile: Profile, *, engine_command: Sequence[str] | None, sample: bool = False) -> int:
    """Run until Quit. With no `engine_command`, only attach to an engine that is running."""
    # With no display to try, Qt aborts the process.
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAY_VARIABLES)):
        raise _no_display()
    lock = QLockFile(str(profile.data_dir / "app.lock"))
    lock.setStaleLockTime(0)  # only the death of its holder frees it
    bell = profile.data_dir / "app.bell"
    try:
        profile.create()
        bell.write_text("\n")  # a running app watches this file, and raises its window
    except OSError as error:
        raise DiskError(
            f"{error.filename} cannot be written: {error.strerror}.",
            remedy="Check the folder's permissions and free space.",
        ) from error
    if not lock.tryLock(0):
        return 0

    qt = QApplication(["desktopsync"])
    if qt.platformName() in ("offscreen", "minimal") and "QT_QPA_PLATFORM" not in os.environ:
        raise _no_display()  # Qt's last resort, on which the app would run unseen
    qt.setApplicationName("DesktopSync")
    qt.setStyle("Fusion")
    qt.setQuitOnLastWindowClosed(False)
    watcher = QFileSystemWatcher([str(bell)])
    with _signal_socket() as wakeup:
        app = App(profile, engine_command, sample=sample)
        watcher.fileChanged.connect(app.window.present)
        notifier = QSocketNotifier(wakeup.fileno(), QSocketNotifier.Type.Read)
        notifier.activated.connect(_quit)
        try:
            return qt.exec()
        finally:
            notifier.setEnabled(False)
            app.close()
            lock.unlock()


def _quit() -> None:
    QApplication.exit(0)  # quit() would ask the window, which may refuse


def _no_display() -> SyncError:
    return SyncError(
        "There is no display to show the app on.",
        remedy="To sync without a window, run: desktopsync daemon",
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
