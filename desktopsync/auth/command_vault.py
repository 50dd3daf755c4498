"""Secrets in a store that the administrator's own commands reach, such as pass or OpenBao."""

import threading
import time
from base64 import b64decode, b64encode

from desktopsync.auth.command import first_line, run_command
from desktopsync.auth.vault import DOMAIN_KEY_START
from desktopsync.core.errors import KeyringUnavailable
from desktopsync.core.messages import msg
from desktopsync.core.settings import Secrets

_ENCODED = "desktopsync-base64:"
"""Marks a secret that would not survive as one line."""
_KEY_KEPT_S = 30


class CommandVault:
    """A `Vault`. To see what others have written, it caches only domains' keys, and briefly."""

    def __init__(self, settings: Secrets) -> None:
        self._settings = settings
        self._turn = threading.RLock()
        self._keys: dict[str, tuple[str, float]] = {}

    def get(self, account_id: str) -> str | None:
        with self._turn:
            key, until = self._keys.get(account_id, ("", 0))
            if key and time.monotonic() < until:
                return key
            secret = self._read(account_id)
            if secret and secret.startswith(DOMAIN_KEY_START):
                self._keys[account_id] = secret, time.monotonic() + _KEY_KEPT_S
            return secret

    def _read(self, account_id: str) -> str | None:
        self._keys.pop(account_id, None)
        line = self._run("get", self._settings.get_command, account_id)
        secret = first_line(line, lambda what: _failure(msg("The get command {what}.", what=what)))
        if not secret.startswith(_ENCODED):
            return secret or None
        try:
            return b64decode(secret.removeprefix(_ENCODED), validate=True).decode()
        except ValueError:
            raise _failure(msg("The get command printed a damaged secret.")) from None

    def set(self, account_id: str, secret: str) -> None:
        line = secret
        if not secret.isprintable() or secret.startswith(_ENCODED):
            line = _ENCODED + b64encode(secret.encode()).decode()
        with self._turn:
            if self._read(account_id) == secret:
                return
            self._run("set", self._settings.set_command, account_id, f"{line}\n")
            if self._read(account_id) != secret:
                raise _failure(
                    msg("The get command does not print what the set command was given.")
                )

    def delete(self, account_id: str) -> None:
        with self._turn:
            if self._read(account_id) is not None:
                self._run("delete", self._settings.delete_command, account_id)

    def _run(self, verb: str, command: str | None, account_id: str, given: str = "") -> bytes:
        if not command:
            raise KeyringUnavailable(
                msg("Secrets are kept by commands, but there is no {verb} command.", verb=verb),
                remedy=msg("Name a {verb}_command under secrets in config.yaml.", verb=verb),
            )
        # In the environment, so that an id is never read as part of the command.
        variables = {"DESKTOPSYNC_SECRET_ID": account_id}
        with self._turn:
            return run_command(command, verb, _failure, variables=variables, given=given.encode())


def _failure(message: str) -> KeyringUnavailable:
    return KeyringUnavailable(
        message,
        remedy=msg(
            "Check the commands under secrets in config.yaml. For an unknown id, the get command "
            "must print nothing and succeed."
        ),
    )
