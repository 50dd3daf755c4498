"""Where secrets are kept."""

from typing import Protocol

DOMAIN_KEY_START = '{"type": "service_account"'
"""Of a domain's saved key, which each of its users asks for."""


class Vault(Protocol):
    """One secret per account of a profile. Methods raise KeyringUnavailable rather than hang."""

    def get(self, account_id: str) -> str | None:
        """None only if the store is open and has no such secret."""

    def set(self, account_id: str, secret: str) -> None: ...

    def delete(self, account_id: str) -> None:
        """Deleting what is not there is no error."""


class MemoryVault:
    """Forgets everything on exit."""

    def __init__(self) -> None:
        self._secrets: dict[str, str] = {}

    def get(self, account_id: str) -> str | None:
        return self._secrets.get(account_id)

    def set(self, account_id: str, secret: str) -> None:
        self._secrets[account_id] = secret

    def delete(self, account_id: str) -> None:
        self._secrets.pop(account_id, None)
