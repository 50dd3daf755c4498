import json

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QFileDialog

from desktopsync.config import file
from desktopsync.gui import autostart


def test_settings_are_saved_at_once_and_a_refusal_is_shown_in_place(
    launch, configured, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("all_proxy", "socks5://me:hush@127.0.0.1:1080")
    monkeypatch.setenv("https_proxy", "")
    path = configured.config_file
    path.write_text("sync:\n  interval_s: 420  # mine\n")
    person = launch()
    person.window.show_page("settings")
    page = person.window.settings
    person.sees("socks5://127.0.0.1:1080, from this computer's settings.")
    person.until(lambda: person.find(QComboBox, "Time between syncs").currentText() == "7 minutes")

    QTest.keyClick(person.find(QComboBox, "Speed limit"), Qt.Key.Key_Down)
    person.until(lambda: file.load(path).network.bytes_per_second == 100_000)
    person.click("Show notifications")
    person.until(lambda: not person.app.bridge.view.overview.app.notifications)
    assert "420  # mine" in path.read_text()
    person.click("Start at login")
    assert autostart.is_on()

    person.click("Save support file…")
    chooser = page.findChild(QFileDialog)
    chooser.selectFile(str(tmp_path / "support.json"))
    chooser.accept()
    person.sees("Saved as", page)
    assert json.loads((tmp_path / "support.json").read_text())

    path.write_text("sync: [")
    person.click("Hold back on metered networks")
    person.sees(str(path), page)
    person.until(person.find(QAbstractButton, "Hold back on metered networks").isChecked)
