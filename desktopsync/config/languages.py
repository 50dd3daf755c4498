"""The translations in resources/languages/, and which of them a person reads."""

import locale
import os

from desktopsync.config.profile import RESOURCES


def translations(language: str) -> dict[str, str]:
    """By the English template. `language` is a locale's name, such as zh_TW.UTF-8 or zh-Hans.

    Empty for English, and for a language that there are none for.
    """
    if not language.lower().startswith(("zh", "chinese")):
        return {}
    import tomllib

    files = sorted((RESOURCES / "languages" / "zh_CN").glob("*.toml"))
    return {k: v for file in files for k, v in tomllib.loads(file.read_text("utf-8")).items()}


def terminal_language() -> str:
    """By gettext's rules. Windows sets no variables, but names its locale to Python."""
    given = filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG")))
    name = next(given, None) or locale.setlocale(locale.LC_CTYPE)
    if name.partition(".")[0] in ("C", "POSIX"):
        return "en"
    return os.environ.get("LANGUAGE") or name
