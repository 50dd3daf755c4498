"""Adds accounts, signs them in and removes them. A step that fails leaves nothing behind."""

from collections.abc import Callable
from typing import Any

from desktopsync.daemon.accounts.alerts import AlertsHook
from desktopsync.daemon.accounts.domain import Domains
from desktopsync.daemon.accounts.folders import FolderChoice
from desktopsync.daemon.accounts.google import GoogleAccounts
from desktopsync.daemon.accounts.mail import MailAccounts
from desktopsync.daemon.accounts.manager import AccountManager
from desktopsync.daemon.accounts.moving import Moving
from desktopsync.daemon.accounts.removal import Removal
from desktopsync.daemon.accounts.restore import RestorePermission
from desktopsync.daemon.accounts.two_way import TwoWayChoice
from desktopsync.daemon.accounts.yuque import YuqueAccounts
from desktopsync.daemon.attempts import Attempts
from desktopsync.daemon.indexer import Indexer
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.engine.engine import Engine


def methods(
    engine: Engine, config: LiveConfig, attempts: Attempts, indexer: Indexer
) -> list[Callable[..., Any]]:
    manager = AccountManager(engine, config)
    google, mail = GoogleAccounts(manager, attempts), MailAccounts(manager, attempts)
    folders, yuque = FolderChoice(manager), YuqueAccounts(manager, attempts)
    domain = Domains(manager, engine, config)
    removal, leave = Removal(manager, engine, config, indexer), RestorePermission(manager, attempts)
    hook = AlertsHook(config, engine.dependencies.vault)
    return [
        *(hook.connect_alerts, hook.test_alerts, hook.disconnect_alerts),
        *(domain.add_domain, domain.login_domain, removal.remove, removal.remove_domain),
        *(google.begin_add_google, google.begin_login_google, google.switch_services),
        *(google.check_google_client, manager.folder_for),
        *(mail.look_up, mail.begin_add_mail, mail.begin_login_mail),
        *(yuque.begin_add_yuque, yuque.begin_login_yuque, yuque.webhook_url),
        *(folders.folders, folders.choose_folders, folders.free_bytes),
        *(leave.begin_allow_restore, leave.begin_allow_put_back),
        Moving(manager, engine, config, indexer).move,
        TwoWayChoice(manager, google).set_two_way,
        *(manager.account_settings, manager.accept_host, domain.start_over, manager.find_copy),
    ]
