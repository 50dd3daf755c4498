"""One account's entry in the vault."""

import shlex
import threading

from desktopsync.auth.vault import Vault
from desktopsync.core.errors import NeedsLogin
from desktopsync.core.messages import msg, with_command


class Secret:
    """Call it for the secret. All of an account's sources, old and new, share one."""

    def __init__(self, vault: Vault, account_id: str, name: str) -> None:
        self.name = name
        self.lock = threading.RLock()
        """Hold it from reading a secret that works only once until its successor is saved."""
        self._vault, self._id = vault, account_id
        self._unsaved: str | None = None

    def __call__(self) -> str:
        if (secret := self.get()) is None:
            raise NeedsLogin(
                msg("The keyring holds no login for {name}.", name=self.name),
                remedy=with_command(
                    msg("Sign in again: desktopsync login {name}", name=shlex.quote(self.name)),
                    msg("Sign in again."),
                ),
            )
        return secret

    def get(self) -> str | None:
        with self.lock:
            if self._unsaved is not None:
                self.put(self._unsaved)
            return self._vault.get(self._id)

    def put(self, secret: str | None) -> None:
        """None deletes it."""
        with self.lock:
            if secret is None:
                self._vault.delete(self._id)
            else:
                self._vault.set(self._id, secret)
            self._unsaved = None

    def rotate(self, successor: str) -> None:
        """As `put`, but if the keyring is locked, each later read tries to save it first."""
        with self.lock:
            self._unsaved = successor
            self.put(successor)
