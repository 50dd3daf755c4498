"""Errors, classed by what the engine does next and worded for the person."""

from enum import StrEnum

from desktopsync.core.messages import Message, sentences


class Action(StrEnum):
    """What the person can do about an error. The window chooses its button by it."""

    RETRY = "retry"
    SIGN_IN = "sign in"
    SERVER_SETTINGS = "server settings"
    """Correct the port, the security or the CA file."""
    ACCEPT_HOST = "accept host"
    FIND_COPY = "find copy"


class SyncError(Exception):
    """Something went wrong that trying again will not fix.

    `message` names the cause and `remedy` what to do; both are whole sentences, and neither ever
    holds a secret. Make them with `core.messages.msg`, so that they can be translated.
    """

    action = Action.RETRY

    def __init__(self, message: str, *, remedy: str = "", action: Action | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy
        self.action = action or self.action

    def __str__(self) -> str:
        whole = sentences(self.message, self.remedy)
        has_template = isinstance(self.message, Message) or isinstance(self.remedy, Message)
        return whole if has_template else str(whole)


class BadInput(SyncError):
    """A wrong argument, setting or file. Nothing was changed."""


class NoSuchCollection(BadInput):
    """The request is at fault, and not the account."""


class HostNotAllowed(BadInput):
    """A sign-in has led to a host that nobody has approved, and has sent it no secret.

    Show it to the person. If they agree, begin again with `host` in `allowed_hosts`.
    """

    def __init__(self, message: str, *, remedy: str = "", host: str = "") -> None:
        super().__init__(message, remedy=remedy)
        self.host = host


class NeedsLogin(SyncError):
    """The saved login is missing or refused. The account rests until the person signs in."""

    action = Action.SIGN_IN
    doubtful = False
    """The server gave no sign that the login is wrong, and may only be busy."""


class SignInRefused(SyncError):
    """A sign-in in the browser was denied, blocked or left unfinished. Nothing was saved."""

    action = Action.SIGN_IN


class ServiceOff(SyncError):
    """One service is not allowed or not enabled. It rests, and the account's others go on."""


class NoSuchService(ServiceOff):
    """The account does not have it at all, as a Google account may have no mailbox."""


class CopyMissing(SyncError):
    """The account's folder has lost its marker. Nothing is written until it is back."""

    action = Action.FIND_COPY


class NotConnected(CopyMissing):
    """The disk that holds the copy is away. Work waits, and goes on when it is back."""


class HostChanged(SyncError):
    """The copy was made from the same user at another host. It waits for the person's yes."""

    action = Action.ACCEPT_HOST


class UsersUnknown(SyncError):
    """A domain's users cannot be listed. Those who are known go on being copied."""


class DiskError(SyncError):
    """The local disk is full, read-only or failing."""


class ItemRejected(SyncError):
    """The service will not give or take this item. It is listed as a problem and the rest go on.

    With `soon` the cause may pass, so it is tried again at the next sync, and then ever less often.
    """

    def __init__(
        self, message: str, *, remedy: str = "", action: Action | None = None, soon: bool = False
    ) -> None:
        super().__init__(message, remedy=remedy, action=action)
        self.soon = soon


class FileChanged(ItemRejected):
    """A local file was changed or renamed while it was being sent. It is looked at afresh."""


class UploadsSpent(ItemRejected):
    """The day's allowance is used. A sync lists the item and goes on; a restore waits."""


class CursorExpired(SyncError):
    """The service no longer knows the cursor. The collection is listed afresh."""


class Transient(SyncError):
    """One request failed in a way that may pass. It is tried again after a growing delay."""


class Unavailable(Transient):
    """The service takes no work just now. No item is blamed, and all the task's work waits."""


class Mismatch(Transient):
    """A download does not have the checksum that was expected. `digest` is its SHA-256."""

    def __init__(self, message: str, digest: bytes = b"") -> None:
        super().__init__(message)
        self.digest = digest


class Unreachable(Unavailable):
    """No connection could be made at all. Whoever asked hears so at once; retries go on."""


class CopyBusy(Unreachable):
    """Another engine holds the account folder's lock."""


class KeyringUnavailable(SyncError):
    """The keyring is locked or not running. That is no sign-out: work waits for it."""


class Throttled(SyncError):
    """A quota is spent. Work waits until `until`, in seconds since the epoch.

    With `backlog_only`, the share that is reserved for new items can still be spent.
    """

    def __init__(self, message: str, *, until: float = 0, backlog_only: bool = False) -> None:
        super().__init__(message)
        self.until = until
        self.backlog_only = backlog_only


class Postponed(Throttled):
    """A collection's first listing waits for quota. Those that are listed are synced meanwhile."""


class Interrupted(SyncError):
    """The work was paused or cancelled."""


class EngineGone(SyncError):
    """No engine answers for this profile."""
