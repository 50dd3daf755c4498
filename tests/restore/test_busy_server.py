"""A restore to a mail server that turns busy on the way."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.imap.relay import EXCHANGE, Relay
from tests.imap.test_writes import texts
from tests.restore.parts import message, nobody
from tests.restore.test_other_servers import old_copy
from tests.rig import running_dovecot


@pytest.fixture(scope="module")
def exchange():
    with running_dovecot(offers=EXCHANGE) as server:
        yield server


@pytest.mark.parametrize("refused", [range(1, 3), range(1, 45)], ids=["briefly", "for a batch"])
def test_what_a_busy_server_has_refused_is_sent_again(exchange, computer, tmp_path, refused):
    user, here = nobody(), computer()
    mail = [message(f"m{number}") for number in range(30)]
    with closing(Relay(exchange)) as relay:
        relay.refused_uploads = refused
        here.add_imap("new", SimpleNamespace(imaps=relay.port, ca_file=relay.ca_file), user)
        assert here.restore(old_copy(tmp_path / "old", mail)).counts == {"new": 30}
    assert texts(exchange, user) == sorted(mail)
    assert len(relay.sent(b"APPEND")) == 30 + len(refused)
