"""Secrets in one encrypted file, for a machine with no desktop keyring."""

import os
import threading
import zlib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from filelock import FileLock, Timeout
from msgspec import Meta, Struct

from desktopsync.auth.command import MAX_SECRET_BYTES, first_line, run_command
from desktopsync.config import file
from desktopsync.core.errors import KeyringUnavailable
from desktopsync.core.messages import msg, term
from desktopsync.core.settings import Secrets

CREDENTIAL = "desktopsync.passphrase"
"""The name under which systemd hands the passphrase over."""

_MAX_BYTES = 64_000_000
_LOCK_WITHIN_S = 30


class _Sealed(Struct, frozen=True):
    format: Literal["desktopsync-keyring-1"]
    salt: Annotated[bytes, Meta(min_length=16, max_length=16)]
    nonce: Annotated[bytes, Meta(min_length=12, max_length=12)]
    secrets: bytes
    checksum: int
    """Only tells damage from a wrong passphrase. The cipher is what detects tampering."""


class FileVault:
    """A `Vault`. Every call reads the file, so it sees what other processes have written."""

    def __init__(self, path: Path, settings: Secrets) -> None:
        self._path, self._settings = path, settings
        self._turn = threading.Lock()
        self._proven: dict[bytes, AESGCM] = {}
        """By salt. A key that fails is not kept, so a corrected passphrase needs no restart."""

    def get(self, account_id: str) -> str | None:
        with self._turn:
            if sealed := self._read():
                return self._unseal(sealed).get(account_id)
            self._passphrase()  # without one, nothing could be saved either
            return None

    def set(self, account_id: str, secret: str) -> None:
        self._change(account_id, secret)

    def delete(self, account_id: str) -> None:
        self._change(account_id, None)

    def _change(self, account_id: str, secret: str | None) -> None:
        path = Path(os.path.realpath(self._path))
        try:
            with self._turn, FileLock(f"{path}.lock", _LOCK_WITHIN_S, mode=0o600):
                sealed = self._read()
                secrets = self._unseal(sealed) if sealed else {}
                if secrets.pop(account_id, None) == secret:
                    return
                if secret is not None:
                    secrets[account_id] = secret
                file.write(path, self._seal(secrets, sealed.salt if sealed else os.urandom(16)))
        except Timeout:
            raise KeyringUnavailable(
                msg(
                    "Another process has held the keyring file {path} for {lock_within_s} seconds.",
                    path=path,
                    lock_within_s=_LOCK_WITHIN_S,
                ),
                remedy=msg("If it is stuck, end it."),
            ) from None
        except OSError as error:
            raise KeyringUnavailable(
                msg(
                    "The keyring file {path} cannot be written: {reason}.",
                    path=path,
                    reason=term(error.strerror),
                ),
                remedy=msg("Check that its folder is yours and that the disk has room."),
            ) from None

    def _read(self) -> _Sealed | None:
        try:
            with self._path.open("rb") as stream:
                data = stream.read(_MAX_BYTES)
            sealed = msgspec.json.decode(data.decode("utf-8-sig"), type=_Sealed)
            if sealed.checksum == zlib.crc32(sealed.salt + sealed.nonce + sealed.secrets):
                return sealed
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not self._path.is_symlink():
                return None
            raise KeyringUnavailable(
                msg(
                    "The keyring file {path} cannot be read: {reason}.",
                    path=self._path,
                    reason=term(error.strerror),
                ),
                remedy=msg("Make it a file of the user that DesktopSync runs as."),
            ) from None
        except ValueError:
            pass
        raise KeyringUnavailable(
            msg("The keyring file {path} is damaged. It has been left as it is.", path=self._path),
            remedy=msg(
                "Put back a backup of it, or move it away and sign in to each account again."
            ),
        )

    def _unseal(self, sealed: _Sealed) -> dict[str, str]:
        key = self._key(sealed.salt)
        try:
            plain = key.decrypt(sealed.nonce, sealed.secrets, None)
        except InvalidTag:
            raise KeyringUnavailable(
                msg("The passphrase does not open the keyring file {path}.", path=self._path),
                remedy=msg(
                    "Give the one that it was made with. If that is lost, move the file away and "
                    "sign in to each account again."
                ),
            ) from None
        self._proven = {sealed.salt: key}
        return msgspec.json.decode(plain, type=dict[str, str])

    def _seal(self, secrets: dict[str, str], salt: bytes) -> str:
        key, nonce = self._key(salt), os.urandom(12)
        self._proven = {salt: key}
        data = key.encrypt(nonce, msgspec.json.encode(secrets), None)
        sealed = _Sealed(
            "desktopsync-keyring-1", salt, nonce, data, zlib.crc32(salt + nonce + data)
        )
        return msgspec.json.encode(sealed).decode() + "\n"

    def _key(self, salt: bytes) -> AESGCM:
        if salt in self._proven:
            return self._proven[salt]
        # Rounds in place of more memory: this takes 32 MB.
        return AESGCM(Scrypt(salt, 32, n=2**15, r=8, p=3).derive(self._passphrase().encode()))

    def _passphrase(self) -> str:
        if command := self._settings.passphrase_command:
            what = msg("passphrase command")
            line = run_command(command, msg("passphrase"), _no_passphrase)
        else:
            path = self._passphrase_file()
            what = msg("passphrase file {path}", path=path)
            try:
                with open(path, "rb") as stream:
                    line = stream.readline(MAX_SECRET_BYTES + 1)
            except (OSError, ValueError) as error:
                reason = term(getattr(error, "strerror", error))
                raise _no_passphrase(
                    msg("The {what} cannot be read: {reason}.", what=what, reason=reason)
                ) from None
        not_text = msg(
            "The {what} gave no line of UTF-8 text of up to {max_secret_bytes:,} bytes.",
            what=what,
            max_secret_bytes=MAX_SECRET_BYTES,
        )
        if passphrase := first_line(line, lambda _: _no_passphrase(not_text)).strip():
            return passphrase
        raise _no_passphrase(msg("The {what} gave nothing.", what=what))

    def _passphrase_file(self) -> Path:
        if named := self._settings.passphrase_file:
            return self._path.parent / os.path.expanduser(named)
        if credentials := os.environ.get("CREDENTIALS_DIRECTORY"):
            return Path(credentials, CREDENTIAL)
        raise KeyringUnavailable(
            msg("The keyring file has no passphrase."),
            remedy=msg(
                "Start the systemd service, which holds it, or name a passphrase_command or a "
                "passphrase_file under secrets in config.yaml."
            ),
        )


def _no_passphrase(message: str) -> KeyringUnavailable:
    return KeyringUnavailable(
        message, remedy=msg("Its first line must be the passphrase of the keyring file.")
    )
