"""Adds accounts, signs them in and removes them. A step that fails leaves nothing behind."""

from collections.abc import Callable
from typing import Any

from desktopsync.core.registry import Setup
from desktopsync.daemon.accounts.alerts import AlertsHook
from desktopsync.daemon.accounts.archives import Archives
from desktopsync.daemon.accounts.domain import Domains
from desktopsync.daemon.accounts.fields import FieldAccounts
from desktopsync.daemon.accounts.folders import FolderChoice
from desktopsync.daemon.accounts.forecast import Forecasts
from desktopsync.daemon.accounts.google import GoogleAccounts
from desktopsync.daemon.accounts.mail import MailAccounts
from desktopsync.daemon.accounts.manager import AccountManager
from desktopsync.daemon.accounts.moving import Moving
from desktopsync.daemon.accounts.publishing import Publishing
from desktopsync.daemon.accounts.removal import Removal
from desktopsync.daemon.accounts.restore import RestorePermission
from desktopsync.daemon.accounts.sign_ins import SignIns
from desktopsync.daemon.accounts.two_way import TwoWayChoice
from desktopsync.daemon.accounts.webhook import WebhookAddress
from desktopsync.daemon.attempts import Attempts
from desktopsync.daemon.history.logs import Logs
from desktopsync.daemon.indexer import Indexer
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.engine.engine import Engine


def methods(
    engine: Engine, config: LiveConfig, attempts: Attempts, indexer: Indexer
) -> list[Callable[..., Any]]:
    manager = AccountManager(engine, config)
    google = GoogleAccounts(manager, attempts)
    mail = MailAccounts(manager, attempts)
    archives = Archives(manager, engine, config, attempts)
    fields = FieldAccounts(manager, attempts)
    sign_ins = SignIns(
        {Setup.FIELDS: fields, Setup.GOOGLE: google, Setup.MAIL: mail, Setup.ARCHIVE: archives}
    )
    folders = FolderChoice(manager)
    domain = Domains(manager, engine, config)
    removal = Removal(manager, engine, config, indexer)
    permission = RestorePermission(manager, attempts, Logs(engine, indexer.directory))
    hook = AlertsHook(config, engine.dependencies.vault)
    publishing = Publishing(manager, engine)
    return [
        *(hook.connect_alerts, hook.test_alerts, hook.disconnect_alerts),
        *(domain.add_domain, domain.login_domain, removal.remove, removal.remove_domain),
        *(sign_ins.begin_add, sign_ins.begin_login, manager.folder_for, mail.look_up),
        *(archives.add_archive, archives.look_at_copy, archives.close_account),
        *(google.switch_services, google.check_google_client),
        fields.offers,
        *(publishing.unpublished, publishing.publish),
        WebhookAddress(manager).webhook_url,
        Forecasts(manager).download_forecast,
        *(folders.folders, folders.choose_folders, folders.free_bytes),
        *(permission.begin_allow_restore, permission.begin_allow_put_back),
        permission.begin_allow_undo,
        Moving(manager, engine, config, indexer).move,
        TwoWayChoice(manager, google).set_two_way,
        *(manager.account_settings, manager.accept_host, domain.start_over, manager.find_copy),
    ]
