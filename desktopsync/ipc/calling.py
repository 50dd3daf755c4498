"""A client's end of the control protocol."""

import os
import threading
from collections.abc import Iterator
from multiprocessing import connection
from typing import Any, Self, TypeVar

import msgspec

from desktopsync.config.profile import Profile
from desktopsync.core import errors, messages
from desktopsync.core.messages import msg, with_command
from desktopsync.core.status import Snapshot, Update
from desktopsync.ipc.wire import MAX_REQUEST_BYTES, Contact, Request, contact_file, unwrap

T = TypeVar("T")
StrPath = str | os.PathLike[str]


class Caller:
    def __init__(self, profile: Profile | None = None, *, templates: bool = False) -> None:
        """With `templates`, text for people comes as `core.messages.Message`, to be translated."""
        self.profile = profile or Profile.current()
        self.templates = templates

    def _ask(self, kind: type[T] | Any, method: str, /, **params: object) -> T:
        call = Call(self, method, params)
        with call.connection:
            return call.receive(kind)

    def _tell(self, method: str, /, **params: object) -> None:
        self._ask(type(None), method, **params)


class Subscription:
    """Iterate for updates, the first of which holds everything; `snapshot` is their sum.

    Iteration raises EngineGone when the engine stops, and ends soon after `close`.
    """

    def __init__(self, call: "Call") -> None:
        self.snapshot = Snapshot()
        self._call = call
        self._closed = False
        self._reading = threading.Lock()

    def next(self, timeout_s: float) -> Update | None:
        """The next update, or None if there is none in time."""
        with self._reading:
            if self._closed or not self._call.ready(timeout_s):
                return None
            update = self._call.receive(Update)
        self.snapshot.apply(update)
        return update

    def __iter__(self) -> Iterator[Update]:
        while not self._closed:
            if update := self.next(0.5):
                yield update

    def close(self) -> None:
        """May be called from any thread."""
        self._closed = True
        with self._reading:
            self._call.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Call:
    def __init__(self, caller: Caller, method: str, params: dict[str, object]) -> None:
        self._templates = caller.templates
        try:
            contact = msgspec.json.decode(contact_file(caller.profile).read_bytes(), type=Contact)
            request = msgspec.json.encode(messages.plain(Request(contact.key, method, params)))
            if len(request) > MAX_REQUEST_BYTES:
                raise self._error(
                    errors.BadInput,
                    msg(
                        "A request can have {max_request_bytes:,} bytes at most.",
                        max_request_bytes=MAX_REQUEST_BYTES,
                    ),
                    remedy=msg("Shorten it."),
                )
            self.connection = connection.Client(contact.address)
            self.connection.send_bytes(request)
        except (OSError, msgspec.DecodeError) as error:
            raise self._gone() from error
        except UnicodeEncodeError as error:
            raise self._error(
                errors.BadInput,
                msg("{object!r} is not valid text.", object=error.object),
                remedy=msg("Type it again in UTF-8."),
            ) from error

    def ready(self, timeout_s: float) -> bool:
        try:
            return self.connection.poll(timeout_s)
        except OSError as error:
            raise self._gone() from error

    def receive(self, kind: type[T]) -> T:
        try:
            reply = self.connection.recv_bytes()
        except (OSError, EOFError) as error:
            raise self._gone() from error
        return unwrap(reply, kind, templates=self._templates)

    def _gone(self) -> errors.SyncError:
        return self._error(
            errors.EngineGone,
            msg("The sync engine is not running."),
            remedy=with_command(msg("Start the app, or run: desktopsync daemon")),
        )

    def _error(self, kind: type[errors.SyncError], message: str, remedy: str) -> errors.SyncError:
        if self._templates:
            return kind(message, remedy=remedy)
        return kind(str(message), remedy=str(remedy))


def absolute(path: StrPath | None) -> str | None:
    """The engine has another working directory."""
    return os.path.abspath(os.path.expanduser(path)) if path else None
