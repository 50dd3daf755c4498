"""Fields that write operators into the search box, and show those that were typed there."""

import re
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QDate, QLocale, Qt
from PySide6.QtGui import QTextCharFormat
from PySide6.QtWidgets import (
    QCalendarWidget,
    QCheckBox,
    QComboBox,
    QFrame,
    QLabel,
    QLineEdit,
    QMenu,
    QWidgetAction,
)

from desktopsync.gui.library import terms
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.basic import STRETCH, Button, column, row
from desktopsync.text import language
from desktopsync.text.language import tr

_DATES = "after", "before"
_WHOLE_DATE = re.compile(r"(\d{4}([-/.]0?[1-9]\d?){0,2})?")
_SIZES_MB = 1, 5, 10, 25


class _Calendar(QMenu):
    """Drops from an icon at the end of a date's field."""

    def __init__(self, edit: QLineEdit, take: Callable[[str], object]) -> None:
        super().__init__(edit)
        self._edit, self._take = edit, take
        self._opener = edit.addAction(
            theme.icon("event", "muted"), QLineEdit.ActionPosition.TrailingPosition
        )
        self._opener.setText(tr("Choose a date"))
        self._opener.triggered.connect(self._drop)

    def _drop(self) -> None:
        self.clear()
        days, holder = QCalendarWidget(), QWidgetAction(self)
        days.setVerticalHeaderFormat(QCalendarWidget.VerticalHeaderFormat.NoVerticalHeader)
        days.setHorizontalHeaderFormat(QCalendarWidget.HorizontalHeaderFormat.SingleLetterDayNames)
        if language.current():
            days.setLocale(QLocale("zh_CN"))
        for day in Qt.DayOfWeek.Saturday, Qt.DayOfWeek.Sunday:  # red is for faults
            days.setWeekdayTextFormat(day, QTextCharFormat())
        if (text := self._edit.text()) and _WHOLE_DATE.fullmatch(text):
            year, month, day_number, *_ = *map(int, re.split("[-/.]", text)), 1, 1
            days.setSelectedDate(QDate(year, month, day_number))
        days.clicked.connect(self._pick)
        days.activated.connect(self._pick)
        holder.setDefaultWidget(days)
        self.addAction(holder)
        self.popup(self._edit.mapToGlobal(self._edit.rect().bottomLeft()))
        days.setFocus()

    def _pick(self, day: QDate) -> None:
        self.hide()
        self._take(day.toString(Qt.DateFormat.ISODate))


class Filters(QFrame):
    def __init__(self, box: QLineEdit) -> None:
        super().__init__()
        self._box = box
        self._followers: list[Callable[[str], object]] = []
        self.first = self._field("from", tr("From"))
        edits = (
            self.first,
            self._field("to", tr("To")),
            self._field("subject", tr("Subject")),
            self._field("after", tr("Since"), "2019-03-31"),
            self._field("before", tr("Before"), "2021"),
        )
        fields = row(
            *(part for edit in edits for part in (4, QLabel(edit.accessibleName()), edit)), gap=6
        )
        kinds = {
            "": tr("Any kind"),
            "mail": tr("Mail"),
            "event": tr("Events"),
            "task": tr("Tasks"),
            "contact": tr("Contacts"),
            "file": tr("Files"),
            "page": tr("Pages"),
        }
        sizes = {"": tr("Any size")} | {f"{n}M": tr("Over {size} MB", size=n) for n in _SIZES_MB}
        ages = {
            "": tr("Any time"),
            "7d": tr("Past week"),
            "1m": tr("Past month"),
            "6m": tr("Past 6 months"),
            "1y": tr("Past year"),
        }
        choices = row(
            self._choice("newer_than", tr("Age"), ages),
            self._choice("kind", tr("Kind"), kinds),
            self._choice("larger", tr("Size"), sizes),
            6,
            self._tick("has", "attachment", tr("Has an attachment")),
            6,
            self._tick("is", "unread", tr("Unread")),
            6,
            self._tick("is", "starred", tr("Starred")),
            STRETCH,
            Button(tr("Clear the search"), box.clear, role="link"),
            gap=6,
        )
        self.setLayout(column(fields, choices, gap=6))
        box.textChanged.connect(self._follow)

    def _follow(self, text: str) -> None:
        for follow in self._followers:
            follow(text)

    def _term(self, operator: str) -> str:
        return terms.term(operator, terms.value(self._box.text(), operator))

    def _put(self, operator: str, value: str, among: tuple[str, ...] = ()) -> None:
        self._box.setText(terms.changed(self._box.text(), operator, value, among))

    def _field(self, operator: str, name: str, example: str = "") -> QLineEdit:
        edit = QLineEdit()
        edit.setAccessibleName(name)
        edit.setPlaceholderText(tr("such as {example}", example=example) if example else "")
        edit.setMaxLength(300)

        def typed(text: str) -> None:
            if operator not in _DATES or _WHOLE_DATE.fullmatch(text):
                self._put(operator, text)

        def finish() -> None:
            """What never became a date is searched for all the same, and refused with a reason."""
            if terms.term(operator, edit.text()) != self._term(operator):
                self._put(operator, edit.text())

        def follow(text: str) -> None:
            if terms.term(operator, edit.text()) != self._term(operator):
                edit.setText(terms.value(text, operator))

        if operator in _DATES:
            _Calendar(edit, partial(self._put, operator))
        edit.textEdited.connect(typed)
        edit.editingFinished.connect(finish)
        self._followers.append(follow)
        return edit

    def _choice(self, operator: str, name: str, options: dict[str, str]) -> QComboBox:
        choice = QComboBox()
        choice.setAccessibleName(name)
        for value, label in options.items():
            choice.addItem(label, value)

        def follow(text: str) -> None:
            value = terms.value(text, operator)
            place = choice.findData(value)
            choice.setPlaceholderText(value)
            choice.setCurrentIndex(place)

        choice.activated.connect(lambda: self._put(operator, choice.currentData()))
        self._followers.append(follow)
        return choice

    def _tick(self, operator: str, value: str, name: str) -> QCheckBox:
        tick, present = QCheckBox(name), partial(terms.value, operator=operator, among=(value,))
        tick.clicked.connect(lambda on: self._put(operator, value if on else "", (value,)))
        self._followers.append(lambda text: tick.setChecked(bool(present(text))))
        return tick
