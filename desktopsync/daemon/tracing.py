"""Switches tracing on if OpenTelemetry's standard environment variables ask for it."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, sentences
from desktopsync.core.tracing import installed

_OR_OFF = msg("To go on without tracing, set OTEL_SDK_DISABLED=true.")


@contextmanager
def exporting() -> Iterator[None]:
    """Enter it once per process, around the engine. Raises BadInput if it cannot do as asked."""
    if not _is_wanted():
        yield
        return
    try:
        from desktopsync.daemon.otlp import Otlp
    except ImportError:
        raise BadInput(
            msg("The OTEL_ variables ask for tracing, but OpenTelemetry is not installed."),
            remedy=sentences(msg('In the checkout, run: pip install ".[server]".'), _OR_OFF),
        ) from None
    with closing(Otlp()) as tracer, installed(tracer):
        yield


def _is_wanted() -> bool:
    exporter = _value("OTEL_TRACES_EXPORTER").lower()
    where, endpoint = _otlp_setting("ENDPOINT")
    disabled = _value("OTEL_SDK_DISABLED").lower() == "true" or exporter == "none"
    if disabled or not (exporter or endpoint):
        return False
    if exporter not in ("", "otlp"):
        raise BadInput(
            msg(
                "OTEL_TRACES_EXPORTER is {exporter!r}, but DesktopSync exports only by OTLP.",
                exporter=exporter,
            ),
            remedy=msg("Set it to otlp, or to none."),
        )
    name, protocol = _otlp_setting("PROTOCOL")
    if protocol.lower() not in ("", "http/protobuf"):
        raise BadInput(
            msg(
                "{name} is {protocol!r}, but DesktopSync sends traces only as http/protobuf.",
                name=name,
                protocol=protocol,
            ),
            remedy=sentences(
                msg("Set that, with the collector's HTTP port (usually 4318)."), _OR_OFF
            ),
        )
    if endpoint and not _is_address(os.environ[where]):
        raise BadInput(  # without its value, which may hold a password
            msg("{where} is not an http or https address.", where=where),
            remedy=sentences(msg("Give one such as http://localhost:4318."), _OR_OFF),
        )
    return True


def _value(name: str) -> str:
    return os.environ.get(name, "").strip()


def _otlp_setting(what: str) -> tuple[str, str]:
    """The variable that counts, and its value."""
    own = f"OTEL_EXPORTER_OTLP_TRACES_{what}"
    name = own if _value(own) else f"OTEL_EXPORTER_OTLP_{what}"
    return name, _value(name)


def _is_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        whole = url.hostname and url.port != 0 and text.split() == [text]
    except ValueError:
        return False
    return bool(whole) and url.scheme in ("http", "https")
