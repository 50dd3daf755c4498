"""What the browser shows at the end of a sign-in."""

from html import escape

from desktopsync.config.app_choices import app_choices
from desktopsync.config.languages import translations
from desktopsync.config.profile import Profile
from desktopsync.text.language import translated

_PAGE = """<!doctype html>
<html lang="{language}"><meta charset="utf-8"><title>DesktopSync</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<body style="font: 17px/1.5 system-ui, sans-serif; max-width: 30em; margin: 20vh auto">
<p style="opacity: 0.6; margin: 0">DesktopSync</p>
<h1 style="font-size: 1.6em; margin: 0">{title}</h1><p>{text}</p>
"""


def page(title: str, text: str, browser_language: str) -> bytes:
    """In `app.language`, or else the browser's: an engine may have been started with no locale."""
    choice = app_choices(Profile.current()).language
    catalogue = translations(browser_language if choice == "system" else choice)
    return _PAGE.format(
        language="zh-CN" if catalogue else "en",
        title=escape(translated(title, catalogue)),
        text=escape(translated(text, catalogue)),
    ).encode()
