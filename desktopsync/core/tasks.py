"""The life of a task."""

from enum import IntEnum, StrEnum


class Priority(StrEnum):
    BACKGROUND = "background"
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"
    MANUAL = "manual"

    @property
    def level(self) -> int:
        return _LEVELS[self]


_LEVELS = {priority: level for level, priority in enumerate(Priority)}


class Mode(StrEnum):
    INCREMENTAL = "incremental"
    FULL = "full"


class Look(IntEnum):
    """How much of the service a sync reads. Each covers those before it."""

    NEWS = 0
    """What a watch has heard of."""
    ROUTINE = 1
    """Collections whose tokens have changed, and some of those whose tokens are rough."""
    EXACT = 2
    """Every collection that is not proved to be unchanged."""


class Phase(StrEnum):
    """What a running task is doing."""

    FETCHING = "fetching"
    PROCESSING = "processing"
    CHECKPOINTING = "checkpointing"


class Wait(StrEnum):
    """What a waiting task waits for."""

    RETRY = "retry"
    QUOTA = "quota"
    KEYRING = "keyring"
    DISK = "disk"


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    PAUSED = "paused"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def finished(self) -> bool:
        return not MOVES[self]


MOVES: dict[State, set[State]] = {
    State.QUEUED: {State.RUNNING, State.PAUSED, State.CANCELLED},
    State.RUNNING: {
        State.QUEUED,
        State.WAITING,
        State.PAUSED,
        State.COMPLETED,
        State.FAILED,
        State.CANCELLED,
    },
    State.WAITING: {State.QUEUED, State.PAUSED, State.CANCELLED},
    State.PAUSED: {State.QUEUED, State.CANCELLED},
    State.COMPLETED: set(),
    State.FAILED: set(),
    State.CANCELLED: set(),
}
"""Every legal move."""
