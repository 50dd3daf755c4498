"""Spans, from a trigger to a commit. Until a `Tracer` is installed, each call here does nothing.

A span takes only what is named in this file: no text of a user or a server has a way in.
"""

import hashlib
import re
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, Self

from desktopsync.core import registry
from desktopsync.core.errors import Interrupted
from desktopsync.core.status import TaskStatus
from desktopsync.core.tasks import Priority, State

Attributes = dict[str, str | int | list[str]]

PART_S = 60
"""A span is exported only when it ends, so a task or slice that lasts longer comes in parts."""
TRACE_S = 600
"""A task goes on in a new trace after this long: collectors refuse one that grows for days."""
_MOST_IDS = 100
_OPAQUE = re.compile(r"(people/)?(?=.*\d)[\w-]{1,100}|\d+/[\da-f]{16}", re.ASCII)
_VERB = re.compile(
    rb"(UID )?(APPEND|COPY|CREATE|EXAMINE|EXPUNGE|FETCH|LIST|MOVE|NOOP|RETR|SEARCH|SELECT|STATUS"
    rb"|STORE|TOP|UIDL)\b"
)
_USUAL_TRIGGERS = {Priority.MANUAL: "sync now", Priority.HIGH: "push"}


class Tracer(Protocol):
    def start(self, name: str, parent: Any, follows: Any, at_ns: int | None, client: bool) -> Any:
        """Gives a handle. Without a `parent` it begins a trace. `follows` is linked to."""

    def end(self, handle: Any, attributes: Attributes, error: str, at_ns: int | None) -> None: ...


class Span:
    """This one records nothing, and nor do its children."""

    def child(self, name: str, *, client: bool = False) -> "Span":
        return self

    def items(self, ids: Iterable[str]) -> Self:
        return self

    def http(self, method: str, host: str | None) -> Self:
        return self

    def status(self, code: int) -> None:
        pass

    def commands(self, lines: Iterable[bytes]) -> None:
        """Only their verbs are kept."""

    def fail(self, error: BaseException | str | None) -> None:
        """Only the class is kept, as a message may quote anything."""

    def end(self) -> None:
        pass

    def __enter__(self) -> Self:
        """Makes it this thread's current span, so it is not for use across a `yield`."""
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        pass


OFF = Span()
_tracer: Tracer | None = None
_current = ContextVar("span", default=OFF)
_trigger = ContextVar("trigger", default="")


@contextmanager
def installed(tracer: Tracer) -> Iterator[None]:
    global _tracer
    _tracer = tracer
    try:
        yield
    finally:
        _tracer = None


@contextmanager
def trigger(name: str) -> Iterator[None]:
    """Names the cause of the tasks that this thread asks for or restores. The outermost counts."""
    token = _trigger.set(_trigger.get() or name)
    try:
        yield
    finally:
        _trigger.reset(token)


def span(name: str, *, client: bool = False) -> Span:
    """A child of this thread's current span. Outside a slice, it records nothing."""
    return _current.get().child(name, client=client)


def thread_pool(count: int, name: str) -> ThreadPoolExecutor:
    """Threads that work under this one's current span."""
    return ThreadPoolExecutor(count, name, _current.set, (_current.get(),))


class TaskTrace:
    """A task has one span for each time it runs, so none stays open while it waits."""

    def __init__(self) -> None:
        self.span = OFF
        self._cause = _trigger.get() or "restart"
        self._queued_ns = time.time_ns()
        self._root: _Trigger | None = None

    def asked(self, task: TaskStatus, priority: Priority) -> None:
        """The next run belongs to this request, unless the task serves a more urgent one."""
        if priority.level >= task.priority.level:
            usual = task.errand.kind if task.errand else _USUAL_TRIGGERS.get(priority, "schedule")
            self._cause, self._root = _trigger.get() or usual, None

    def moved(self, task: TaskStatus) -> None:
        if isinstance(self.span, _Recording):
            self.span.own["desktopsync.task.state"] = task.state.value
            if task.error:
                self.span.fail(task.error.kind)
            self.span.end()
            self.span = OFF
        if task.state is State.QUEUED:
            self._queued_ns = time.time_ns()
        elif task.state is State.RUNNING and _tracer:
            shared: Attributes = {
                "desktopsync.account": task.account,
                "desktopsync.service": task.service,
                "desktopsync.mode": task.errand.kind if task.errand else task.mode.value,
                "desktopsync.task.id": task.id,
                "desktopsync.trigger": self._cause,
            }
            self._root = self._root or _Trigger(_tracer, "trigger", None, shared, self._queued_ns)
            self.span = _Lasting(_tracer, "task", self._root, shared, self._queued_ns)
            self.span.own["desktopsync.task.priority"] = task.priority.value


class _Recording(Span):
    def __init__(
        self,
        tracer: Tracer,
        name: str,
        parent: "_Recording | None",
        shared: Attributes,
        at_ns: int | None = None,
        client: bool = False,
    ) -> None:
        self.own: Attributes = {}
        self._tracer, self._name, self._parent, self._shared = tracer, name, parent, shared
        self._client, self._error, self._handle = client, "", None
        self._verbs: dict[str, None] = {}
        self._lock = threading.Lock()
        self._begin(at_ns)

    def anchor(self) -> Any:
        """The handle that a new child hangs from."""
        return self._handle

    def child(self, name: str, *, client: bool = False) -> Span:
        kind = _Lasting if name == "slice" else _Recording
        return kind(self._tracer, name, self, self._shared, client=client)

    def items(self, ids: Iterable[str]) -> Self:
        every = list(ids)
        # A server may make its ids from what it likes, and an imported file names its own.
        service, mode = self._shared["desktopsync.service"], self._shared["desktopsync.mode"]
        trusted = mode != "import" and registry.service(str(service)).opaque_ids
        self.own["desktopsync.item.count"] = len(every)
        self.own["desktopsync.item.ids"] = [
            id if trusted and _OPAQUE.fullmatch(id) else _digest(id) for id in every[:_MOST_IDS]
        ]
        return self

    def http(self, method: str, host: str | None) -> Self:
        self.own["http.request.method"] = method
        if host:
            self.own["server.address"] = host
        return self

    def status(self, code: int) -> None:
        self.own["http.response.status_code"] = code
        if code >= 400:
            self.fail(str(code))

    def commands(self, lines: Iterable[bytes]) -> None:
        self._verbs |= {verb[0].decode(): None for line in lines if (verb := _VERB.match(line))}
        self.own["desktopsync.commands"] = list(self._verbs)

    def fail(self, error: BaseException | str | None) -> None:
        if error and not isinstance(error, Interrupted):
            self._error = error if isinstance(error, str) else type(error).__name__

    def end(self) -> None:
        self._tracer.end(self._handle, self._shared | self.own, self._error, None)

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        _current.reset(self._token)
        self.fail(error)
        self.end()

    def _begin(self, at_ns: int | None) -> None:
        parent = self._parent and self._parent.anchor()
        self._handle = self._tracer.start(self._name, parent, self._handle, at_ns, self._client)
        self._since = time.monotonic()


class _Lasting(_Recording):
    def anchor(self) -> Any:
        with self._lock:
            if time.monotonic() - self._since >= PART_S:
                self.end()
                self._begin(None)
            return self._handle


class _Trigger(_Recording):
    """A moment, so it is exported ahead of all that it causes."""

    def anchor(self) -> Any:
        with self._lock:
            if time.monotonic() - self._since >= TRACE_S:
                self._begin(None)
            return self._handle

    def _begin(self, at_ns: int | None) -> None:
        super()._begin(at_ns)
        self._tracer.end(self._handle, self._shared, "", at_ns)


def _digest(id: str) -> str:
    return "sha256:" + hashlib.sha256(id.encode(errors="replace")).hexdigest()[:16]
