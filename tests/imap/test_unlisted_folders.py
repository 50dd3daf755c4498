"""A folder that LIST leaves out."""
# ruff: noqa: F811

import pytest

from tests.imap.helpers import sync
from tests.imap.test_end_to_end import add, client, copy  # noqa: F401


@pytest.mark.parametrize(
    ("status", "kept", "problems"),
    [(b"OK", 3, 0), (b"NO [NOPERM]", 3, 1), (b"NO [NONEXISTENT]", 0, 0)],
)
def test_its_mail_goes_only_if_the_server_has_no_such_folder(
    server, client, add, copy, status, kept, problems
):
    server.on(rb"LIST", b'* LIST () "/" INBOX', b'* LIST () "/" Bills', b"OK")
    add(server, "user", server.port)
    sync(client)
    server.on(rb"LIST", b'* LIST () "/" INBOX', b"OK")
    server.on(rb"STATUS", status)
    sync(client)
    assert (len(list(copy.glob("Mail/Bills/*/*"))), len(client.problems())) == (kept, problems)
