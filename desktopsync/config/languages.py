"""The translations in resources/languages/, one folder for each language."""

import tomllib

from desktopsync.config.profile import RESOURCES


def translations(language: str) -> dict[str, str]:
    """By the English text. Empty for English, and for a language that there are none for."""
    files = sorted((RESOURCES / "languages" / language).glob("*.toml"))
    return {k: v for file in files for k, v in tomllib.loads(file.read_text("utf-8")).items()}
