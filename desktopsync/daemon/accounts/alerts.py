"""The alerts' webhook. Its address is in the vault, which perhaps only the engine can open."""

from desktopsync.auth.vault import Vault
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, with_command
from desktopsync.core.settings import Alerts, HookForm
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.daemon.monitor import hook


class AlertsHook:
    def __init__(self, config: LiveConfig, vault: Vault) -> None:
        self._config = config
        self._vault = vault

    def connect_alerts(self, form: HookForm, url: str) -> None:
        hook.refuse_command(self._settings())
        url = hook.checked(url)
        hook.post(url, form, [])
        self._vault.set(hook.VAULT_KEY, url)
        self._config.put(("alerts", "webhook"), form)

    def test_alerts(self) -> None:
        alerts = self._settings()
        if not alerts.webhook:
            raise BadInput(
                msg("Alerts go to no webhook."),
                remedy=with_command(msg("Run: desktopsync alerts connect --help")),
            )
        hook.post(hook.address(alerts, self._vault), alerts.webhook, [])

    def disconnect_alerts(self) -> None:
        alerts = self._settings()
        if alerts.webhook:
            self._config.put(("alerts", "webhook"), None)
        if not alerts.webhook_command:
            self._vault.delete(hook.VAULT_KEY)

    def _settings(self) -> Alerts:
        self._config.require_sound()
        return self._config().alerts
