"""Adds accounts, signs them in and removes them. A step that fails leaves nothing behind."""

from collections.abc import Callable
from typing import Any

from desktopsync.daemon.attempts import Attempts
from desktopsync.daemon.enrolment.alerts import AlertsHook
from desktopsync.daemon.enrolment.domain import DomainEnrolment
from desktopsync.daemon.enrolment.folders import FolderChoice
from desktopsync.daemon.enrolment.google import GoogleEnrolment
from desktopsync.daemon.enrolment.mail import MailEnrolment
from desktopsync.daemon.enrolment.moving import Moving
from desktopsync.daemon.enrolment.register import Register
from desktopsync.daemon.enrolment.removal import Removal
from desktopsync.daemon.enrolment.restore import RestoreLeave
from desktopsync.daemon.enrolment.two_way import TwoWayChoice
from desktopsync.daemon.enrolment.yuque import YuqueEnrolment
from desktopsync.daemon.indexer import Indexer
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.engine.engine import Engine


def methods(
    engine: Engine, config: LiveConfig, attempts: Attempts, indexer: Indexer
) -> list[Callable[..., Any]]:
    register = Register(engine, config)
    google, mail = GoogleEnrolment(register, attempts), MailEnrolment(register, attempts)
    folders, yuque = FolderChoice(register), YuqueEnrolment(register, attempts)
    domain = DomainEnrolment(register, engine, config)
    removal, leave = Removal(register, engine, config, indexer), RestoreLeave(register, attempts)
    hook = AlertsHook(config, engine.parts.vault)
    return [
        *(hook.connect_alerts, hook.test_alerts, hook.disconnect_alerts),
        *(domain.add_domain, domain.login_domain, removal.remove, removal.remove_domain),
        *(google.begin_add_google, google.begin_login_google, google.switch_services),
        *(google.check_google_client, register.folder_for),
        *(mail.look_up, mail.begin_add_mail, mail.begin_login_mail),
        *(yuque.begin_add_yuque, yuque.begin_login_yuque, yuque.webhook_url),
        *(folders.folders, folders.choose_folders, folders.free_bytes),
        *(leave.begin_allow_restore, leave.begin_allow_put_back),
        Moving(register, engine, config, indexer).move,
        TwoWayChoice(register, google).set_two_way,
        *(register.account_settings, register.accept_host, domain.start_over, register.find_copy),
    ]
