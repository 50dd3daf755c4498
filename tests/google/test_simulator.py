"""The simulator is held to Google's description of the API, and to what it claims to enforce."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
from googleapiclient.discovery_cache import get_static_doc

from desktopsync.connectors.google.auth.login import BrowserSignIn
from desktopsync.connectors.google.auth.scopes import SCOPES
from desktopsync.core.change import Create, Discard
from desktopsync.core.model import SEEN, Entry, Retag
from desktopsync.demo.google import gmail
from tests.google.parts import ADDRESS, Outgoing, mail, whose
from tests.support import make_folder

DOCUMENT = json.loads(get_static_doc("gmail", "v1"))
# The example pair of RFC 7636, appendix B.
VERIFIER = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
CHALLENGE = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"


def described(call):
    *resources, method = ["users", *call.split(".")]
    node = DOCUMENT
    for resource in resources:
        node = node["resources"][resource]
    return node["methods"][method]


def check(value, schema):
    schema = DOCUMENT["schemas"][schema["$ref"]] if "$ref" in schema else schema
    kinds = {"object": dict, "array": list, "string": str, "integer": int, "boolean": bool}
    assert type(value) is kinds[schema["type"]]
    assert value in schema.get("enum", [value])
    if schema.get("format", "").endswith("int64"):
        assert -(2**63) <= int(value) < 2**64
    if isinstance(value, dict):
        for name, part in value.items():
            check(part, schema["properties"][name])
    if isinstance(value, list):
        for part in value:
            check(part, schema["items"])


def test_requests_and_replies_fit_the_discovery_document(google, box, connect):
    first, second = (box.deliver(mail(n), ["INBOX", box.create_label(f"{n}")]) for n in range(2))
    reader, seen = connect(page_size=1), []
    whose(reader.source)
    google.observer = lambda *call: seen.append(call)
    reader.pages()
    reader.fetch(box.deliver(mail(3)))
    box.relabel(first, add=["STARRED"], remove=["INBOX"])
    box.delete(second)
    reader.pages()

    assert len({name for name, _, _ in seen}) == 5
    assert SCOPES["gmail"][0] in gmail.SCOPES
    check_calls(seen)


def test_writes_fit_the_discovery_document(google, box, writer):
    ids, seen = [box.deliver(mail(n)) for n in range(11)], []
    draft = Entry(box.deliver(mail(11), ["DRAFT"]), frozenset({"DRAFT"}))
    whose(writer.source)
    google.observer = lambda *call: seen.append(call)
    make_folder(writer.source, ("Receipts",))
    writer.push(*(Retag(id, frozenset({SEEN})) for id in ids))
    writer.push(Discard(Entry(ids[0])), Discard(draft))
    for tag in ("INBOX", "DRAFT"):
        writer.push(Create("0" * 32, Outgoing(mail(0)), tags=frozenset({tag})))

    assert len({name for name, request, _ in seen if request.method == "POST"}) == 6
    check_calls(seen)


def check_calls(seen):
    for name, request, reply in seen:
        method = described(name)
        assert request.method == method["httpMethod"]
        path = "/" + method["path"]
        if request.get("uploadType"):
            path = method["mediaUpload"]["protocols"]["simple"]["path"]
        assert re.fullmatch(re.sub(r"{\w+}", "[^/]+", path), request.path)
        assert gmail.route(request).scopes <= set(method["scopes"])
        for parameter, values in request.params.items():
            schema = (DOCUMENT["parameters"] | method["parameters"])[parameter]
            assert len(values) == 1 or schema["repeated"]
            check(values[0] if schema["type"] == "string" else json.loads(values[0]), schema)
        assert bool(reply.body) == ("response" in method)
        if reply.body:
            check(json.loads(reply.body), method["response"])


def authorize(google, **changes):
    query = {
        "client_id": google.oauth.client_id,
        "redirect_uri": google.url,
        "response_type": "code",
        "scope": SCOPES["gmail"][0],
        "code_challenge": CHALLENGE,
        "code_challenge_method": "S256",
        "user": ADDRESS,
    }
    return requests.get(f"{google.url}/o/oauth2/auth", query | changes, allow_redirects=False)


def redeem(google, verifier=VERIFIER, **changes):
    back = dict(parse_qsl(urlsplit(authorize(google, **changes).headers["Location"]).query))
    form = {"grant_type": "authorization_code", "redirect_uri": google.url, "code": back["code"]}
    basic = google.oauth.client_id, google.oauth.client_secret
    reply = requests.post(f"{google.url}/token", form | {"code_verifier": verifier}, auth=basic)
    return reply.json()


@pytest.fixture
def get(google):
    def get(path, token=redeem(google)["access_token"], **params):  # noqa: B008
        url = f"{google.url}/gmail/v1/users/me/{path}"
        return requests.get(url, params, headers={"Authorization": f"Bearer {token}"})

    return get


def test_pkce_is_enforced(google):
    assert authorize(google, code_challenge_method="plain").status_code == 400
    assert redeem(google, "w" * 43)["error"] == "invalid_grant"
    assert redeem(google)["scope"] == SCOPES["gmail"][0]


def test_scopes_expiry_and_revocation_are_enforced(google, get):
    assert get("profile", redeem(google, scope="openid")["access_token"]).status_code == 403
    assert get("profile").status_code == 200
    google.clock.advance(3600)
    assert get("profile").status_code == 401
    tokens = redeem(google)
    assert requests.post(f"{google.url}/revoke", {"token": tokens["refresh_token"]}).ok
    assert get("profile", tokens["access_token"]).status_code == 401


def test_the_consent_page_is_a_form_that_signs_in(client):
    fields = []

    class Form(HTMLParser):
        def handle_starttag(self, tag, attrs):
            field = dict(attrs)
            if tag == "input" or field.get("value") == ADDRESS:
                fields.append((field["name"], field["value"]))

    flow = BrowserSignIn(client, ["gmail"])
    Form().feed(requests.get(flow.url).text)
    assert "close this tab" in requests.get(client.auth_uri, fields).text
    assert json.loads(flow.wait())["scopes"] == list(SCOPES["gmail"])


def test_a_listing_is_capped_and_hides_spam_unless_asked(box, get):
    for number in range(501):
        box.deliver(mail(number), arrived_at=number)
    spam = box.deliver(mail(0), ["SPAM"])
    listed = get("messages", maxResults=9999).json()["messages"]
    assert len(listed) == 500
    assert listed[0]["id"] != spam
    assert get("messages", includeSpamTrash="true").json()["messages"][0]["id"] == spam


def test_the_minute_slides(google, get):
    google.limits.units_per_minute = 10
    statuses = []
    for wait_s in (0, 40, 0, 21, 0):
        google.clock.advance(wait_s)
        statuses.append(get("messages").status_code)
    assert statuses == [200, 200, 403, 200, 403]


def test_calling_during_a_lock_out_prolongs_it(google, get):
    google.limits.bytes_per_day = 0
    assert "Retry after" in get("profile").json()["error"]["message"]
    google.limits.bytes_per_day = 10**6
    statuses = []
    for wait_s in (600, 600, 901):
        google.clock.advance(wait_s)
        statuses.append(get("profile").status_code)
    assert statuses == [429, 429, 200]


def test_calls_beyond_the_concurrency_limit_are_refused(google, get):
    google.limits.concurrent, google.delay_s = 1, 1
    with ThreadPoolExecutor() as pool:
        replies = pool.map(get, ["profile"] * 2)
        assert sorted(reply.status_code for reply in replies) == [200, 429]
