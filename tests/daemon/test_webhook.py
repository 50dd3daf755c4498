import http.client
import json
import socket
import threading
from contextlib import ExitStack, closing

import pytest

from desktopsync.config.file import put
from desktopsync.connectors.yuque.settings import YuqueAccount
from desktopsync.core.settings import Settings, Webhook
from desktopsync.daemon.webhook.address import digest
from desktopsync.daemon.webhook.receiver import Receiver
from tests.support import eventually

PATH = "/yuque/one"
ACCOUNTS = {
    "first": YuqueAccount(user="a", webhook_digest=digest("one")),
    "second": YuqueAccount(user="b", webhook_digest=digest("two")),
    "unasked": YuqueAccount(user="c"),
}


def event(action="update", book=7, **fields):
    return json.dumps({"data": {"action_type": action, "book": {"id": book}, **fields}})


def post(port, body, path=PATH, method="POST"):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        connection.request(method, path, body)
        return connection.getresponse().status


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def receiver(poke, **settings):
    webhook = Webhook(port=free_port(), **settings)
    return webhook.port, closing(Receiver(webhook, lambda: Settings(accounts=ACCOUNTS), poke))


def test_only_changes_of_documents_poke_and_only_the_account_of_the_secret():
    pokes = []
    port, running = receiver(lambda *poke: pokes.append(poke))
    with running:
        answers = [
            post(port, event("publish", 1)),
            post(port, event("update", 2), "/hooks/yuque/two"),
            post(port, event("delete", 3, status=0)),
            post(port, event("update", 4, status=0)),
            post(port, event("comment_create", 5)),
            post(port, event("new_review", 6)),
        ]
    assert answers == [200] * 6
    assert sorted(pokes) == [("first", "1"), ("first", "3"), ("second", "2")]


def test_a_wrong_request_is_refused_and_its_path_is_not_logged(caplog):
    pokes = []
    caplog.set_level(0)
    port, running = receiver(lambda *poke: pokes.append(poke), max_body_bytes=5000)
    with running:
        for path in "/", "/yuque/", "/yuque/on", "/yuque/%E8%AF%AD", f"/yuque/{digest('one')}":
            assert post(port, event(), path) == 404
        for body in "", "[]", b"\xff", event(book="../7"), event(book=-1), '{"x":' + "[" * 4000:
            assert post(port, body) == 400
        assert post(port, None, method="GET") == 405
        assert post(port, event().ljust(5001)) == 413
        assert post(port, event().ljust(5000)) == 200
    assert pokes == [("first", "7")]
    assert PATH not in caplog.text


@pytest.mark.parametrize(("network", "status"), [("192.0.2.0/24", 403), ("127.0.0.0/8", 200)])
def test_only_allowed_senders_are_heard(network, status):
    pokes = []
    port, running = receiver(lambda *poke: pokes.append(poke), allow=("::1", network))
    with running:
        assert post(port, event()) == status
    assert bool(pokes) == (status == 200)


def test_a_burst_is_merged_and_none_missed_while_senders_stall_and_the_engine_is_busy():
    pokes, free = [], threading.Event()
    port, running = receiver(lambda _, book: (pokes.append(book), free.wait(30)))
    with running, ExitStack() as stack:
        for _ in range(20):
            stalled = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            stalled.sendall(f"POST {PATH} HTTP/1.1\r\nContent-Length: 99\r\n\r\n{{".encode())
        post(port, event(book=1))
        eventually(lambda: pokes)
        assert {post(port, event(book=1 + n % 3)) for n in range(300)} == {200}
        free.set()
    assert sorted(pokes) == ["1", "1", "2", "3"]


def test_the_receiver_follows_the_settings_and_a_taken_port_is_reported(start, profile):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        first, second = taken.getsockname()[1], free_port()
        client = start(f"webhook: {{port: {first}}}")
        assert "address already in use. Syncing goes on" in client.overview().config_error.message
    eventually(lambda: not client.overview().config_error)
    assert post(first, event()) == 404
    put(profile.config_file, ("webhook", "port"), second)
    assert not client.overview().config_error
    assert (listens(first), listens(second)) == (False, True)
    put(profile.config_file, ("webhook", "port"), None)
    client.overview()
    assert not listens(second)
