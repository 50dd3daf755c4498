"""Turns a request into a call, and its outcome into a reply."""

import inspect
import logging
from collections.abc import Callable, Generator
from functools import cache
from typing import Any, TypedDict, get_type_hints

import msgspec

from desktopsync.core import messages
from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.messages import msg
from desktopsync.core.status import Fault
from desktopsync.ipc.wire import Reply

log = logging.getLogger(__name__)


def call(
    methods: Callable[[str], Callable[..., Any]],
    name: str,
    params: dict[str, Any],
    before: Callable[[], None] = lambda: None,
) -> object:
    """The result, or a SyncError. `params` are checked against the method's annotations."""
    try:
        method = methods(name)
        # An option that an older engine passed over might be the one that makes a run dry.
        inspect.signature(method).bind(**params)
        params = msgspec.convert(params, _parameters(getattr(method, "__func__", method)))
    except (KeyError, TypeError, msgspec.ValidationError) as error:
        remedy = msg("If DesktopSync was just upgraded, restart it.")
        return BadInput(
            msg("The engine cannot take {name}: {error}.", name=name[:80], error=str(error)[:200]),
            remedy=remedy,
        )
    try:
        before()
        result = method(**params)
    except Exception as error:
        return _as_reply(name, error)
    return _replies(name, result) if isinstance(result, Generator) else result


def _replies(name: str, values: Generator[object, None, None]) -> Generator[object, None, None]:
    try:
        yield from values
    except Exception as error:
        yield _as_reply(name, error)


def _as_reply(name: str, error: Exception) -> SyncError:
    if isinstance(error, SyncError):
        return error
    log.error("The call %s hit a bug", name, exc_info=error)
    return SyncError(
        msg("DesktopSync hit a fault of its own ({name}).", name=type(error).__name__),
        remedy=msg("Please report it, with the log file."),
    )


def encode(result: object) -> bytes:
    if isinstance(result, SyncError):
        return messages.encode(Reply(error=Fault.of(result)))
    return messages.encode(Reply(msgspec.Raw(messages.encode(result))))


@cache
def _parameters(function: Callable[..., Any]) -> Any:
    hints = get_type_hints(function, include_extras=True)
    hints.pop("return", None)
    return TypedDict("Parameters", hints, total=False)  # type: ignore[operator]
