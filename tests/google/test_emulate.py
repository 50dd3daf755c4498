"""Our client against somebody else's idea of Google: the npm package `emulate`.

It has no getProfile, so a snapshot starts here from a cursor written by the test.
"""

import json
import subprocess
import time
from base64 import urlsafe_b64encode
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests

from desktopsync.connectors.google.auth.login import BrowserSignIn, OAuthClient
from desktopsync.core.change import Discard
from desktopsync.core.errors import NeedsLogin
from desktopsync.core.model import FLAGGED, SEEN, Entry, Gone, Part, Retag
from tests.google.parts import ADDRESS, Reader, account_at, apply
from tests.support import make_folder

FOLDER = Path(__file__).parent / "emulate"

pytestmark = pytest.mark.skipif(
    not (FOLDER / "node_modules").is_dir(), reason="needs: npm ci --prefix tests/google/emulate"
)


@pytest.fixture
def url():
    command, pipe = ["node", FOLDER / "serve.js", ADDRESS], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as node:
        yield f"http://127.0.0.1:{int(node.stdout.readline())}"


@pytest.fixture
def client(url):
    return OAuthClient("id", "secret", f"{url}/o/oauth2/v2/auth", f"{url}/oauth2/token")


@pytest.fixture
def secret(client):
    flow = BrowserSignIn(client, ["gmail"])
    assert ADDRESS in requests.get(flow.url).text
    form = dict(parse_qsl(urlsplit(flow.url).query), email=ADDRESS)
    assert "close this tab" in requests.post(f"{client.auth_uri}/callback", form).text
    return flow.wait()


def test_sign_in_refresh_and_revocation(url, client, secret):
    def labels():
        source = Reader(account_at(url, client), lambda: secret).source
        return source.collections()[0].tag_names

    assert labels()["INBOX"] == "INBOX"
    assert requests.post(f"{url}/oauth2/revoke", {"token": json.loads(secret)["refresh_token"]}).ok
    with pytest.raises(NeedsLogin):
        labels()


def test_labels_and_the_trash(url, client, secret):
    writer = Reader(account_at(url, client), lambda: secret)
    make_folder(writer.source, ("Receipts",))
    (label,) = [id for id, n in writer.source.collections()[0].tag_names.items() if n == "Receipts"]
    raw = f"From: a@example.org\r\nTo: {ADDRESS}\r\nSubject: Bill\r\n\r\n发票\r\n".encode()
    # It cannot read a multipart upload.
    body = {"raw": urlsafe_b64encode(raw).decode(), "labelIds": ["INBOX", "UNREAD"]}
    insert = partial(writer.source._api.call, "messages.insert", dict, userId="me", body=body)
    ids = [insert()["id"] for _ in range(11)]
    writer.push(*(Retag(id, frozenset({SEEN, label})) for id in ids))
    writer.push(Retag(ids[0], frozenset({FLAGGED}), frozenset({"INBOX"})), Discard(Entry(ids[1])))
    fetched = [writer.fetch(id) for id in ids[:3]]
    assert [each.entry.tags - {SEEN, label} for each in fetched] == [
        {FLAGGED},
        {"TRASH"},
        {"INBOX"},
    ]
    assert all(each.entry.tags > {SEEN, label} for each in fetched)


def test_listing_bodies_and_history(url, client, secret):
    form = {"grant_type": "refresh_token", "refresh_token": json.loads(secret)["refresh_token"]}
    token = requests.post(client.token_uri, form).json()["access_token"]

    def write(path, method="POST", **body):
        headers = {"Authorization": f"Bearer {token}"}
        reply = requests.request(
            method, f"{url}/gmail/v1/users/me/{path}", json=body, headers=headers
        )
        assert reply.ok, reply.text
        return reply.content and reply.json()

    def insert(*labels):
        raw = f"From: a@example.org\r\nTo: {ADDRESS}\r\nSubject: {labels}\r\n\r\n发票\r\n".encode()
        message = write("messages", raw=urlsafe_b64encode(raw).decode(), labelIds=labels)
        bodies[message["id"]] = raw
        return message

    bodies, label = {}, write("labels", name="Receipts")["id"]
    unread, filed = insert("INBOX", "UNREAD")["id"], insert(label, "STARRED")["id"]
    newest = insert("TRASH")
    reader = Reader(account_at(url, client), lambda: secret, page_size=2)
    start = {"history_id": newest["historyId"]}
    snapshot = start | {"began_at": time.time(), "polled_at": time.time(), "messages": 3}
    reader.cursor = json.dumps(start | {"snapshot": snapshot})
    pages = reader.pages()
    assert [page.part for page in pages[-2:]] == [Part.LAST, Part.DELTA]
    tags = apply(pages)
    assert tags == {unread: {"INBOX"}, filed: {label, FLAGGED, SEEN}, newest["id"]: {"TRASH", SEEN}}
    for id, raw in bodies.items():
        fetched = reader.fetch(id)
        assert (reader.sink[fetched.body.path], fetched.entry.tags) == (raw, tags[id])

    sent = insert("SENT")["id"]
    write(f"messages/{unread}/modify", addLabelIds=[label], removeLabelIds=["UNREAD"])
    write(f"messages/{filed}", "DELETE")
    assert apply(reader.pages(), tags) == {
        unread: {"INBOX", label, SEEN},
        newest["id"]: {"TRASH", SEEN},
        sent: {"SENT", SEEN},
    }
    assert reader.fetch(filed) == Gone(filed)
