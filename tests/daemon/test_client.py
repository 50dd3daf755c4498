"""What another program gets from `Client` is ordinary data."""

import msgspec
import pytest

from desktopsync.config.languages import translations
from desktopsync.core.errors import BadInput, EngineGone
from desktopsync.core.status import AccountStatus
from desktopsync.ipc.client import Client
from desktopsync.ipc.errands import every_finding
from desktopsync.text.language import translated
from tests.rig import mailrig
from tests.support import finished


def test_results_hold_ordinary_strings_unless_templates_are_asked_for(start, dovecot, tmp_path):
    client = start(scheduling=False)
    login = {"host": mailrig.HOST, "port": dovecot.imaps, "ca_file": dovecot.ca_file}
    copy = tmp_path / "copy"
    client.add_imap("a", user=dovecot.mailbox(2), password=mailrig.PASSWORD, folder=copy, **login)
    finished(client, client.sync())
    next(mailrig.messages(copy / "Mail")).unlink()
    report = finished(client, client.verify()).report
    findings = list(every_finding(report))
    (finding,) = every_finding(report, templates=True)
    finished(client, client.sync())
    copy.rename(tmp_path / "elsewhere")
    failed = finished(client, client.sync())
    with client.subscribe() as updates:
        update = updates.next(10)

    assert [each.detail for each in findings] == ["Its file is gone."]
    results = [findings, report, update, client.history(), client.check_up(), str(failed.error)]
    assert msgspec.json.decode(msgspec.json.encode(results))[-1].startswith("The copy in")
    accounts = client.accounts()
    assert accounts[0].error
    assert msgspec.json.decode(msgspec.json.encode(accounts), type=list[AccountStatus]) == accounts

    chinese = translations("zh_CN")
    assert "副本" in translated(str(Client(templates=True).accounts()[0].error), chinese)
    assert "文件" in translated(finding.detail, chinese)


def test_errors_hold_ordinary_strings(start):
    with pytest.raises(EngineGone) as gone:
        Client().accounts()
    with pytest.raises(BadInput) as unknown:
        start(scheduling=False).sync("nobody")
    for error in gone.value, unknown.value:
        assert {type(text) for text in (error.message, error.remedy, str(error))} == {str}
