"""Colours, icons and the style sheet, all derived from a light or a dark palette."""

from functools import cache
from pathlib import Path
from string import Template

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer

from desktopsync.config.profile import RESOURCES
from desktopsync.gui.condition import Look

_TONES = {"error": "#df4040", "warning": "#f0ac1c"}
_LIGHT = "#ffffff", "#0b0e14", "#2f6fed"
_DARK = "#15171c", "#f4f6fa", "#3f7df2"
"""The base, the text and the accent."""
_SCHEMES = {"light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}
_choice: str | None = None

_SHEET = Template("""
QMainWindow, QDialog, #page { background: $canvas; }
QLabel, QRadioButton, QCheckBox { color: $text; }
QLabel[role="muted"], QLabel[role="caption"], QLabel[role="count"] { color: $muted; }
QLabel:disabled, QCheckBox:disabled { color: $faint; }
QLabel[role="caption"] { font-size: ${small}pt; }
QLabel[role="strong"] { font-weight: 600; }
QLabel[role="name"] { font-size: ${medium}pt; font-weight: 600; }
QLabel[role="title"] { font-size: ${large}pt; font-weight: 600; }
QScrollArea { border: none; background: transparent; }

#sidebar { background: $sidebar; border-right: 1px solid $line; }
#card { background: $surface; border: 1px solid $line; border-radius: 10px; }
#tile { background: $hover; border-radius: 8px; }
#avatar { background: $accent_wash; border-radius: 9px; }
#notice { border-radius: 8px; }
#notice[tone="error"] { background: $error_wash; border: 1px solid $error_line; }
#notice[tone="warning"] { background: $warning_wash; border: 1px solid $warning_line; }
#notice[tone="info"] { background: $accent_wash; border: 1px solid $accent_line; }

QPushButton {
    color: $text; background: $surface; border: 1px solid $edge; border-radius: 7px;
    padding: 6px 12px; min-height: 18px; outline: none;
}
QPushButton:hover { background: $hover; }
QPushButton:pressed { background: $line; }
QPushButton::menu-indicator { image: none; width: 0; }
QPushButton:checked { background: $selected; }
QPushButton[role="quiet"], QPushButton[role="tab"], QPushButton[role="view"] {
    background: transparent; border-color: transparent; padding: 6px 8px;
}
QPushButton[role="quiet"]:hover, QPushButton[role="tab"]:hover, QPushButton[role="view"]:hover {
    background: $line;
}
QPushButton[role="view"] { text-align: left; padding: 4px 8px; }
QPushButton[role="tab"] { text-align: left; padding: 8px 10px; }
QPushButton[role="tab"]:checked { background: $selected; font-weight: 600; }
QPushButton:focus { border-color: $accent; }
QPushButton:disabled { color: $faint; }
QPushButton[role="primary"], QPushButton[role="danger"] { color: $on_accent; font-weight: 600; }
QPushButton[role="primary"] { background: $accent; border-color: $accent; }
QPushButton[role="primary"]:hover { background: $accent_deep; }
QPushButton[role="danger"] { background: $error_deep; border-color: $error_deep; color: white; }
QPushButton[role="primary"]:focus, QPushButton[role="danger"]:focus { border-color: $text; }
QPushButton[role="primary"]:disabled { background: $line; border-color: $line; color: $faint; }

QLineEdit, QComboBox, QDateTimeEdit {
    color: $text; background: $surface; border: 1px solid $edge; border-radius: 7px;
    padding: 6px 8px; min-height: 18px; placeholder-text-color: $faint;
}
QLineEdit:focus, QComboBox:focus, QDateTimeEdit:focus { border-color: $accent; }
QLineEdit:disabled, QComboBox:disabled { color: $muted; background: $canvas; }
QComboBox::drop-down, QDateTimeEdit::drop-down { border: none; width: 26px; }
QComboBox::down-arrow, QDateTimeEdit::down-arrow {
    image: url("$chevron"); width: 14px; height: 14px;
}

QRadioButton, QCheckBox { spacing: 8px; outline: none; }
QRadioButton:focus, QCheckBox:focus { color: $accent_text; }
QRadioButton::indicator {
    width: 14px; height: 14px; border: 1px solid $faint; border-radius: 8px; background: $surface;
}
QRadioButton::indicator:checked {
    width: 6px; height: 6px; border: 5px solid $accent; background: $on_accent;
}
QCheckBox::indicator, QTreeView::indicator {
    width: 14px; height: 14px; border: 1px solid $faint; border-radius: 4px; background: $surface;
}
QCheckBox::indicator:checked, QTreeView::indicator:checked {
    background: $accent; border-color: $accent; image: url("$tick");
}

QTreeView, QTextEdit, QPlainTextEdit {
    color: $text; background: $surface; border: 1px solid $edge; border-radius: 7px; padding: 4px;
    outline: none; selection-background-color: $accent_wash; selection-color: $text;
}
QTreeView:focus, QTextEdit:focus, QPlainTextEdit:focus { border-color: $accent; }
QTreeView::item { border: none; padding: 4px 6px; }
QTreeView::item:focus { color: $accent_text; }
QTreeView::item:selected { background: $accent_wash; color: $text; }

#query { font-size: ${medium}pt; padding: 4px; min-height: 1.2em; border-radius: 9px; }
#bare { background: transparent; border: 1px solid transparent; outline: none; }
#folders { background: transparent; border-color: transparent; padding: 0; }
#folders::item { padding: 3px 0; }
#folders::item:selected, #folders::branch:selected { background: $selected; }
#folders { selection-background-color: $selected; }
QTableView#bare::item { border: none; }
QSplitter::handle { background: transparent; }
QTextEdit#bare:focus { border-color: $accent; }
QPushButton[role="link"] {
    color: $accent_text; background: transparent; border-color: transparent;
    padding: 0 4px; min-height: 0;
}
QPushButton[role="link"]:focus, QPushButton[role="link"]:hover { border-color: $accent; }
QPushButton[role="example"] { padding: 2px 9px; color: $accent_text; }

QProgressBar { background: $line; border: none; border-radius: 3px; max-height: 6px; }
QProgressBar::chunk { background: $accent; border-radius: 3px; }
QProgressBar[tone="warning"]::chunk { background: $warning_deep; }

QTableView {
    color: $text; background: transparent; border: none; outline: none;
    selection-background-color: $accent_wash; selection-color: $text;
}
QTableView::item { border: none; border-bottom: 1px solid $hover; padding: 0 8px; }
QTableView::item:selected { background: $accent_wash; color: $text; }
QTableView::item:focus { border-bottom-color: $accent; }
QHeaderView { background: transparent; }
QHeaderView::section {
    color: $muted; background: transparent; border: none; border-bottom: 1px solid $line;
    padding: 8px 8px 8px 11px; font-size: ${small}pt;
}

QScrollBar { background: transparent; }
QScrollBar:vertical { width: 12px; }
QScrollBar:horizontal { height: 12px; }
QScrollBar::handle { background: $edge; border-radius: 3px; margin: 3px; }
QScrollBar::handle:vertical { min-height: 32px; }
QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
QScrollBar::add-page, QScrollBar::sub-page { background: none; }

QToolTip { color: $text; background: $surface; border: 1px solid $edge; padding: 4px; }
QMenu { color: $text; background: $surface; border: 1px solid $edge; padding: 4px; }
QMenu::item { padding: 7px 24px 7px 12px; border-radius: 5px; }
QMenu::item:selected { background: $accent_wash; }
QMenu::item:disabled { color: $faint; }
QMenu::separator { background: $line; height: 1px; margin: 4px 6px; }
""")


def apply(choice: str) -> None:
    """One of light, dark and system, which goes on following the desktop."""
    global _choice
    if choice == _choice:
        return
    hints = QGuiApplication.styleHints()
    if _choice is None:
        hints.colorSchemeChanged.connect(_set_palette, Qt.ConnectionType.QueuedConnection)
    _choice = choice
    hints.setColorScheme(_SCHEMES.get(choice, Qt.ColorScheme.Unknown))  # for the title bar
    _set_palette()


def _set_palette() -> None:
    scheme = _SCHEMES.get(_choice or "", QGuiApplication.styleHints().colorScheme())
    dark = scheme is Qt.ColorScheme.Dark
    if scheme is Qt.ColorScheme.Unknown:  # some desktops say it only by their own palette
        QGuiApplication.setPalette(QPalette())
        dark = QGuiApplication.palette().window().color().lightnessF() < 0.5
    base, text, accent = _DARK if dark else _LIGHT
    colors = _colors(base, text, accent)
    palette, role = QPalette(colors["canvas"]), QPalette.ColorRole
    for roles, shade in (
        ((role.Base, role.ToolTipBase), base),
        ((role.Text, role.WindowText, role.ButtonText, role.ToolTipText), text),
        ((role.Highlight, role.Accent, role.Link), accent),
        ((role.HighlightedText,), "white"),
    ):
        for each in roles:
            palette.setColor(each, QColor(shade))
    for each in role.Text, role.WindowText, role.ButtonText:
        palette.setColor(QPalette.ColorGroup.Disabled, each, colors["faint"])
    QGuiApplication.setPalette(palette)


def color(name: str) -> QColor:
    palette = QGuiApplication.palette()
    brushes = palette.base(), palette.text(), palette.highlight()
    return _colors(*(brush.color().name() for brush in brushes))[name]


def style_sheet() -> str:
    size = QGuiApplication.font().pointSizeF()
    sizes = {"small": size * 0.9, "medium": size * 1.2, "large": size * 1.6}
    values: dict[str, object] = {name: round(points, 1) for name, points in sizes.items()}
    values |= {name: icon_file(name).as_posix() for name in ("tick", "chevron")}
    colors = {name: color(name).name() for name in _SHEET.get_identifiers() if name not in values}
    return _SHEET.substitute(values | colors)


def icon_file(name: str) -> Path:
    return RESOURCES / "icons" / f"{name}.svg"


def icon(name: str, tint: str = "text") -> QIcon:
    return _icon(name, color(tint).name(), color("faint").name())


def state_icon(look: Look) -> QIcon:
    return icon(f"state-{look}")


@cache
def _colors(base_name: str, text_name: str, highlight_name: str) -> dict[str, QColor]:
    base, text, accent = QColor(base_name), QColor(text_name), QColor(highlight_name)
    dark = base.lightnessF() < text.lightnessF()
    surface = _mix(base, text, 0.05) if dark else base
    ink = _mix(text, accent, 0.14)  # greys take a trace of the accent
    colors = {
        "surface": surface,
        "canvas": base if dark else _mix(base, ink, 0.03),
        "sidebar": _mix(base, ink, 0.03 if dark else 0.06),
        "hover": _mix(surface, ink, 0.05),
        "line": _mix(surface, ink, 0.11),
        "edge": _mix(surface, ink, 0.2),
        "faint": _mix(surface, ink, 0.45),
        "muted": _mix(surface, ink, 0.7),
        "text": _mix(surface, text, 0.9),
        "selected": _mix(surface, accent, 0.24 if dark else 0.18),
        "accent": accent,
        "accent_text": _mix(accent, text, 0.35 if dark else 0.1),
        "on_accent": QColor("black" if accent.lightnessF() > 0.7 else "white"),
    }
    for name, tone in {"accent": accent, **{n: QColor(c) for n, c in _TONES.items()}}.items():
        colors[f"{name}_wash"] = _mix(surface, tone, 0.18 if dark else 0.1)
        colors[f"{name}_line"] = _mix(surface, tone, 0.35)
        colors[f"{name}_deep"] = tone.darker(115)
    return colors


def _mix(one: QColor, other: QColor, share: float) -> QColor:
    pairs = (one.red(), other.red()), (one.green(), other.green()), (one.blue(), other.blue())
    red, green, blue = (round(a + (b - a) * share) for a, b in pairs)
    return QColor(red, green, blue)


@cache
def _icon(name: str, tint: str, disabled_tint: str) -> QIcon:
    source, result = icon_file(name).read_text(), QIcon()
    for mode in QIcon.Mode.Normal, QIcon.Mode.Selected, QIcon.Mode.Disabled:
        ink = disabled_tint if mode is QIcon.Mode.Disabled else tint
        renderer = QSvgRenderer(QByteArray(source.replace("currentColor", ink).encode()))
        for side in 16, 22, 32, 48, 112:
            pixmap = QPixmap(side, side)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                renderer.render(painter)
            result.addPixmap(pixmap, mode)
    return result
