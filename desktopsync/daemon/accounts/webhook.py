"""Giving out the address at which an account takes events."""

from desktopsync.core import registry
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, series, term
from desktopsync.daemon.accounts.fields import given_secret
from desktopsync.daemon.accounts.manager import AccountManager
from desktopsync.daemon.webhook import address


class WebhookAddress:
    def __init__(self, manager: AccountManager) -> None:
        self._manager = manager

    def webhook_url(self, name: str) -> str:
        live = self._manager.with_server(name)
        account = live.config
        provider = registry.provider(account.kind)
        if not (provider.webhook and provider.secret):
            senders = series(term(p.title) for p in registry.providers().values() if p.webhook)
            raise BadInput(msg("{name} is not a {title} account.", name=live.name, title=senders))
        webhook = self._manager.dependencies.settings().webhook
        if not webhook.port:
            raise BadInput(
                msg("The webhook receiver is off."),
                remedy=msg("To turn it on, give it a port under 'webhook:' in config.yaml."),
            )
        saved = None if provider.secret_command(account) else live.secret()
        token = given_secret(live.name, account, saved) or ""
        secret = address.secret_of(token.strip(), live.id)
        self._manager.change(live, webhook_digest=address.digest(secret))
        return address.url(webhook, account.kind, secret)
