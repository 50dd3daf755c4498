"""Puts the command line into the person's language, with its help and click's own words."""

import inspect
import sys
from collections.abc import Callable

import click

from desktopsync.config.app_choices import app_choices
from desktopsync.config.languages import terminal_language, translations
from desktopsync.config.profile import Profile
from desktopsync.core.messages import Message
from desktopsync.text import language

_ENGLISH_ONLY = {"daemon", "worker"}
"""They only log."""
_CLICK_MODULES = "core", "decorators", "exceptions", "formatting", "parser", "termui", "types"
_UNWRAPPED = 10_000


def choose_language(root: click.Group, arguments: list[str]) -> None:
    """What other programs read stays English."""
    serves = arguments[:1] and arguments[0] in _ENGLISH_ONLY and not {"-h", "--help"} & {*arguments}
    if serves or "--json" in arguments:
        return
    choice = app_choices(Profile.current()).language
    if not (catalogue := translations(terminal_language() if choice == "system" else choice)):
        return
    language.use(catalogue)
    # Click reads gettext's compiled catalogues, by the locale alone.
    for name in _CLICK_MODULES:
        vars(sys.modules[f"click.{name}"]).update(_=_looked_up, ngettext=_counted)
    # Click wraps at spaces, by the number of characters. The terminal does better with Chinese.
    root.context_settings["terminal_width"] = _UNWRAPPED
    translate_help(root)


def translate_help(command: click.Command, say: Callable[[str], str] | None = None) -> None:
    """Each paragraph is a key. A group's commands are translated too, unless they load later."""

    def paragraphs(text: str | None) -> str | None:
        if isinstance(text, Message):
            return language.shown(text)
        return text and "\n\n".join(
            each if each.startswith("\b") else (say or _looked_up)(" ".join(each.split()))
            for each in inspect.cleandoc(text).split("\n\n")
        )

    command.help = paragraphs(command.help)
    command.short_help = paragraphs(command.short_help)
    command.epilog = paragraphs(command.epilog)
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            parameter.help = paragraphs(parameter.help)
    if isinstance(command, click.Group):
        for each in command.commands.values():
            translate_help(each, say)


def _looked_up(english: str) -> str:
    return language.current().get(english, english)


def _counted(one: str, several: str, number: int) -> str:
    return _looked_up(one if number == 1 else several)
