"""The address that an account's events go to.

Its secret is derived from the token, so it needs no keyring. The settings keep only a digest of
it, so the receiver never waits for a keyring or a token command.
"""

import hashlib
import hmac

from desktopsync.connectors.yuque.settings import YuqueAccount
from desktopsync.core.settings import Settings, Webhook


def secret_of(token: str, account_id: str) -> str:
    return hmac.new(token.encode(), f"webhook {account_id}".encode(), "sha256").hexdigest()[:40]


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def url(webhook: Webhook, secret: str) -> str:
    host = f"[{webhook.bind}]" if ":" in webhook.bind else webhook.bind
    root = webhook.public_url or f"http://{host}:{webhook.port}"
    return f"{root.rstrip('/')}/yuque/{secret}"


def owner(settings: Settings, path: str) -> str | None:
    """The account whose address this is. A proxy may leave its own prefix on the path."""
    given = digest(path.rstrip("/").rpartition("/yuque/")[2]).encode()
    for name, account in settings.accounts.items():
        if isinstance(account, YuqueAccount) and hmac.compare_digest(
            account.webhook_digest.encode(), given
        ):
            return name
    return None
