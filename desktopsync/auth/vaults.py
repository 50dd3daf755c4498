"""Picks the store that the settings name."""

import threading
from collections.abc import Callable

from desktopsync.auth.keyring import KeyringVault
from desktopsync.auth.vault import Vault
from desktopsync.config.profile import Profile
from desktopsync.core.settings import Secrets, Settings


def vault_for(profile: Profile, settings: Callable[[], Settings], *, shared: bool = False) -> Vault:
    """It follows a change of the settings. A `shared` one sees other processes' writes."""
    return _Chosen(profile, settings, shared)


class _Chosen:
    def __init__(self, profile: Profile, settings: Callable[[], Settings], shared: bool) -> None:
        self._profile, self._settings, self._shared = profile, settings, shared
        self._lock = threading.Lock()
        self._open: tuple[Secrets, Vault] | None = None

    def get(self, account_id: str) -> str | None:
        return self._vault().get(account_id)

    def set(self, account_id: str, secret: str) -> None:
        self._vault().set(account_id, secret)

    def delete(self, account_id: str) -> None:
        self._vault().delete(account_id)

    def _vault(self) -> Vault:
        wanted = self._settings().secrets
        with self._lock:
            if not self._open or self._open[0] != wanted:
                self._open = wanted, _opened(self._profile, wanted, self._shared)
            return self._open[1]


def _opened(profile: Profile, settings: Secrets, shared: bool) -> Vault:
    if settings.store == "file":
        from desktopsync.auth.file_vault import FileVault

        return FileVault(profile.config_dir / "secrets.keyring", settings)
    if settings.store == "command":
        from desktopsync.auth.command_vault import CommandVault

        return CommandVault(settings)
    return KeyringVault(str(profile.config_dir), shared=shared)
