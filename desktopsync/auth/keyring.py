"""Secrets in the operating system's keyring."""

import itertools
import os
import re
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Any, TypeVar

from desktopsync.core.errors import KeyringUnavailable
from desktopsync.core.messages import msg, sentences

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

T = TypeVar("T")

_BACKENDS = {"darwin": "macOS.Keyring", "win32": "Windows.WinVaultKeyring"}
_UNSET = msg("Check PYTHON_KEYRING_BACKEND, or unset it.")
_OTHER_STORES = msg("On a server, set the store under secrets in config.yaml to file or command.")
# Windows holds 1,280 UTF-16 units an entry, and a character may take two.
PART_LENGTH = 600 if sys.platform == "win32" else sys.maxsize
_SERVICE = "DesktopSync"
_POINTER = re.compile(r"DesktopSync parts ([ab]) (\d+)")


class KeyringVault:
    """A `Vault`. A call that is stuck on an unlock prompt is left waiting in a thread of its own,
    and no other starts until it ends, so prompts never pile up.
    """

    def __init__(self, profile_key: str, *, deadline_s: float = 30, shared: bool = False) -> None:
        """Other processes write to a `shared` one, so it asks the keyring every time."""
        self._shared = shared
        self._profile_key = profile_key
        self._deadline_s = deadline_s
        self._secrets: dict[str, str] = {}
        self._turn = threading.Lock()
        self._stuck: Future[Any] | None = None

    def get(self, account_id: str) -> str | None:
        def read(backend: "KeyringBackend") -> str | None:
            if (secret := self._entries(backend, account_id).read()) is not None:
                self._secrets[account_id] = secret
            return secret

        return (not self._shared and self._secrets.get(account_id)) or self._call(read)

    def set(self, account_id: str, secret: str) -> None:
        def write(backend: "KeyringBackend") -> None:
            entries = self._entries(backend, account_id)
            entries.write(secret)
            self._secrets[account_id] = secret
            entries.tidy()

        self._call(write)

    def delete(self, account_id: str) -> None:
        self._secrets.pop(account_id, None)
        self._call(lambda backend: self._entries(backend, account_id).erase())

    def _entries(self, backend: "KeyringBackend", account_id: str) -> "_Entries":
        return _Entries(backend, f"{self._profile_key}/{account_id}")

    def _call(self, action: Callable[["KeyringBackend"], T]) -> T:
        result: Future[T] = Future()

        def run() -> None:
            try:
                result.set_result(action(_backend()))
            except KeyringUnavailable as error:
                result.set_exception(error)
            except Exception as error:  # each backend, and D-Bus beneath it, has its own
                result.set_exception(_unavailable(error))

        with self._turn:
            if self._stuck is None or self._stuck.done():
                threading.Thread(target=run, name="keyring", daemon=True).start()
                self._stuck = result if wait([result], self._deadline_s).not_done else None
            if self._stuck:
                raise KeyringUnavailable(
                    msg("The keyring has not answered."),
                    remedy=msg("Unlock it; its prompt may be behind another window."),
                )
        return result.result()


class _Entries:
    """One secret. A long one lies in parts, and its main entry says which.

    New parts are written beside the old before that entry changes, so a write that is cut short
    leaves the old secret whole.
    """

    def __init__(self, backend: "KeyringBackend", user: str) -> None:
        self._backend, self._user = backend, user

    def read(self) -> str | None:
        main = self._get(_SERVICE)
        if not (pointer := _POINTER.fullmatch(main or "")):
            return main
        parts = [self._get(_part(pointer[1], number)) for number in range(int(pointer[2]))]
        return "".join(filter(None, parts)) if all(parts) else None

    def write(self, secret: str) -> None:
        main = secret
        if len(secret) > PART_LENGTH or _POINTER.fullmatch(secret):
            side = "b" if self._in_use()[0] == "a" else "a"
            starts = range(0, len(secret), PART_LENGTH)
            for number, start in enumerate(starts):
                part = secret[start : start + PART_LENGTH]
                self._backend.set_password(_part(side, number), self._user, part)
            main = f"DesktopSync parts {side} {len(starts)}"
        self._backend.set_password(_SERVICE, self._user, main)
        if self._get(_SERVICE) is None:  # keyring's null backend
            raise KeyringUnavailable(msg("The keyring did not keep the secret."), remedy=_UNSET)

    def erase(self) -> None:
        if self._get(_SERVICE) is not None:
            self._backend.delete_password(_SERVICE, self._user)
        self.tidy()

    def tidy(self) -> None:
        """Delete the parts that are not in use, last first, so that none is ever stranded."""
        used_side, used = self._in_use()
        for side in "ab":
            names = (_part(side, n) for n in itertools.count(used if side == used_side else 0))
            for name in reversed([*itertools.takewhile(self._get, names)]):
                self._backend.delete_password(name, self._user)

    def _in_use(self) -> tuple[str, int]:
        pointer = _POINTER.fullmatch(self._get(_SERVICE) or "")
        return (pointer[1], int(pointer[2])) if pointer else ("", 0)

    def _get(self, service: str) -> str | None:
        return self._backend.get_password(service, self._user)


def _part(side: str, number: int) -> str:
    return f"{_SERVICE} part {side}{number + 1}"


def _backend() -> "KeyringBackend":
    """A new one each time: `keyring.get_keyring` would never notice a service that starts late.

    It would also accept a plain-text store, if one is installed.
    """
    from keyring import core

    usual = "keyring.backends." + _BACKENDS.get(sys.platform, "SecretService.Keyring")
    backend = core.load_keyring(name := os.environ.get("PYTHON_KEYRING_BACKEND") or usual)
    # A backend cannot say whether it encrypts. keyring's own do, or else keep nothing, but for
    # the chainer, which passes secrets on to whatever is installed.
    modules = {kind.__module__ for kind in type(backend).__mro__} - {"keyring.backends.chainer"}
    if not any(module.startswith("keyring.backends.") for module in modules):
        raise KeyringUnavailable(
            msg("The keyring {name} is not used, as it may keep secrets in plain text.", name=name),
            remedy=sentences(_UNSET, _OTHER_STORES),
        )
    return backend


def _unavailable(error: Exception) -> KeyringUnavailable:
    from keyring import errors

    if isinstance(error, errors.KeyringLocked):
        return KeyringUnavailable(msg("The keyring is locked."), remedy=msg("Unlock it."))
    if chosen := os.environ.get("PYTHON_KEYRING_BACKEND"):
        return KeyringUnavailable(
            msg(
                "The keyring {chosen} cannot be used ({name}).",
                chosen=chosen,
                name=type(error).__name__,
            ),
            remedy=_UNSET,
        )
    if sys.platform in _BACKENDS:
        return KeyringUnavailable(
            msg("The keyring cannot be used ({name}).", name=type(error).__name__),
            remedy=msg("Allow DesktopSync to use it, or log in to the desktop again."),
        )
    return KeyringUnavailable(
        msg("No keyring is running."),
        remedy=sentences(
            msg("Start one, such as GNOME Keyring, KWallet or KeePassXC."),
            msg("Most accounts can use a password or token command instead."),
            _OTHER_STORES,
        ),
    )
