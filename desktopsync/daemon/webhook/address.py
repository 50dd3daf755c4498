"""The address that an account's events go to.

Its secret is derived from the token, so it needs no keyring. The settings keep only a digest of
it, so the receiver never waits for a keyring or a token command.
"""

import hashlib
import hmac

from desktopsync.core import registry
from desktopsync.core.settings import Settings, Webhook


def secret_of(token: str, account_id: str) -> str:
    return hmac.new(token.encode(), f"webhook {account_id}".encode(), "sha256").hexdigest()[:40]


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def url(webhook: Webhook, kind: str, secret: str) -> str:
    host = f"[{webhook.bind}]" if ":" in webhook.bind else webhook.bind
    root = webhook.public_url or f"http://{host}:{webhook.port}"
    return f"{root.rstrip('/')}/{kind}/{secret}"


def owner(settings: Settings, path: str) -> tuple[str, str] | None:
    """The name and kind of the account whose address this is.

    A proxy may leave its own prefix on the path.
    """
    for kind, provider in registry.providers().items():
        if provider.webhook:
            given = digest(path.rstrip("/").rpartition(f"/{kind}/")[2]).encode()
            for name, account in settings.accounts.items():
                saved: str = getattr(account, "webhook_digest", "")
                if account.kind == kind and hmac.compare_digest(saved.encode(), given):
                    return name, kind
    return None
