"""The real engine's spans, as an OTLP receiver gets them."""

import logging
import os
import socket
import subprocess
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from desktopsync.auth.vault import MemoryVault
from desktopsync.core import tracing
from desktopsync.core.errors import BadInput
from desktopsync.core.status import TaskStatus
from desktopsync.core.tasks import Mode, Priority, State
from desktopsync.core.tracing import trigger
from desktopsync.daemon.host import Host
from desktopsync.daemon.tracing import exporting
from desktopsync.ipc.client import Client
from tests.feeds.parts import KEY, Calendar
from tests.google.parts import ADDRESS
from tests.imap.helpers import append, configure, files
from tests.rig.httprelay import Relay
from tests.rig.mailrig import PASSWORD
from tests.support import eventually, finished
from tests.yuque.conftest import yuque  # noqa: F401

MESSAGE = b"Subject: PLANTED subject\r\nFrom: planted@example.com\r\n\r\nPLANTED text\r\n"
ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
DOWN_TO_SLICE = ["trigger", "task", "slice"]


@dataclass
class Span:
    name: str
    trace: bytes
    parent: bytes
    links: list[bytes]
    failed: bool
    attributes: dict

    def __getitem__(self, key):
        return self.attributes.get(key, self.attributes.get(f"desktopsync.{key}"))


def plain(value):
    held = getattr(value, value.WhichOneof("value"))
    return [plain(each) for each in held.values] if value.HasField("array_value") else held


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.url, self.status = f"http://127.0.0.1:{self.server_port}", 200
        self.requests, self.bytes, self.spans, self.resource = [], b"", {}, {}

    def take(self, body):
        self.bytes += body
        for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.resource = {a.key: plain(a.value) for a in batch.resource.attributes}
            self.spans = self.spans | {
                span.span_id: Span(
                    span.name,
                    span.trace_id,
                    span.parent_span_id,
                    [link.span_id for link in span.links],
                    span.status.code == span.status.STATUS_CODE_ERROR,
                    {a.key: plain(a.value) for a in span.attributes},
                )
                for scope in batch.scope_spans
                for span in scope.spans
            }

    def chain(self, span):
        return [*(self.chain(self.spans[span.parent]) if span.parent else []), span.name]

    def named(self, name):
        return [span for span in self.spans.values() if span.name == name]

    def below_slices(self):
        chains = [self.chain(span) for span in self.spans.values()]
        assert all(chain[:3] == DOWN_TO_SLICE[: len(chain)] for chain in chains)
        return {" > ".join(chain[3:]) for chain in chains if chain[3:]}

    def ids(self, name):
        return {id for span in self.named(name) for id in span["item.ids"]}

    def leaked(self, *secrets):
        assert self.bytes
        return [
            text for text in ("planted", *secrets) if text.lower().encode() in self.bytes.lower()
        ]


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append((self.path, self.headers))
        self.server.take(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def collector(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    with Collector() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv(ENDPOINT, server.url)
        yield server
        server.shutdown()


def sync(client):
    task = finished(client, client.sync())
    assert (task.state, task.failed) == (State.COMPLETED, 0)
    return task


def run(*args, **options):
    command = [sys.executable, *args]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def status(state):
    return TaskStatus(
        id=7,
        account="mail",
        service="imap",
        mode=Mode.FULL,
        collection="PLANTED",
        priority=Priority.NORMAL,
        state=state,
        queued_at=0,
    )


def one_run(work=lambda: None):
    trace = tracing.TaskTrace()
    trace.moved(status(State.RUNNING))
    with trace.span.child("slice"):
        work()
    trace.moved(status(State.COMPLETED))


def test_an_inline_sync_of_imap_is_traced_to_its_commits_before_it_exits(
    collector, dovecot, profile, monkeypatch
):
    user = dovecot.mailbox(3)
    with dovecot.connect(user) as server:
        server.create("PLANTED")
        server.append("PLANTED", None, None, MESSAGE)
    copy = configure(profile, dovecot, user, dovecot.imaps)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20key-1")
    done = run("-m", "desktopsync", "sync")
    assert done.returncode == 0, done.stderr
    assert collector.below_slices() == {"IMAP", "fetch", "fetch > IMAP", "commit"}
    assert {
        (s["account"], s["service"], s["mode"], s["trigger"], s["task.id"], s.failed)
        for s in collector.spans.values()
    } == {("mail", "imap", "incremental", "sync now", 1, False)}
    assert len({span.trace for span in collector.spans.values()}) == 1
    assert collector.named("task")[-1]["task.state"] == "completed"
    assert sum(span["item.count"] for span in collector.named("commit")) == len(files(copy)) == 4
    assert collector.ids("commit") == collector.ids("fetch")
    assert {id.partition("-")[2] for id in collector.ids("commit")} == {"1", "2", "3"}
    assert {"LIST", "UID FETCH"} <= {v for s in collector.named("IMAP") for v in s["commands"]}
    assert collector.resource["service.name"] == "desktopsync"
    path, headers = collector.requests[0]
    assert (path, headers["Authorization"]) == ("/v1/traces", "Bearer key-1")
    assert not collector.leaked(PASSWORD, user, "INBOX", str(copy), "key-1")


def test_a_feeds_address_is_in_no_span(collector, profile):
    with Relay(tls=False) as relay, Host(profile, vault=MemoryVault(), scheduling=False):
        calendar, client = Calendar(relay), Client(profile)
        calendar.add("Planted")
        client.add_ical("feed", calendar.url)
        sync(client)
    assert collector.named("HTTP")
    assert not collector.leaked(KEY, "basic.ics")


def test_a_daemon_names_the_schedule_and_the_push_as_triggers(collector, dovecot, profile):
    user = dovecot.mailbox(1)
    copy = configure(profile, dovecot, user, dovecot.imaps)
    with Host(profile, vault=MemoryVault()):
        client = Client(profile)
        eventually(client.history)
        append(dovecot, user, MESSAGE)
        eventually(lambda: len(files(copy)) == 2)
    assert [span["trigger"] for span in collector.named("commit")] == ["schedule", "push"]


def test_pop3_is_traced_with_digests_for_its_ids(collector, dovecot, profile):
    user = dovecot.mailbox(2)
    append(dovecot, user, MESSAGE)
    configure(profile, dovecot, user, dovecot.pop3s, kind="pop3")
    with Host(profile, vault=MemoryVault(), scheduling=False):
        sync(Client(profile))
    assert collector.below_slices() == {"POP3", "fetch", "fetch > POP3", "commit"}
    assert [id[:7] for id in collector.ids("commit")] == ["sha256:"] * 3
    assert {"UIDL", "TOP"} <= {v for s in collector.named("POP3") for v in s["commands"] or []}
    assert not collector.leaked(PASSWORD, user)


def test_a_failure_shows_only_its_class(collector, dovecot, profile):
    wrong = {"password_command": "echo PLANTED"}
    configure(profile, dovecot, "planted", dovecot.imaps, account=wrong)
    with Host(profile, vault=MemoryVault(), scheduling=False):
        task = finished(client := Client(profile), client.sync())
    assert "planted" in task.error.message
    assert {(s.name, s["error.type"]) for s in collector.spans.values() if s.failed} == {
        (name, "NeedsLogin") for name in ("task", "slice", "IMAP")
    }
    assert not collector.leaked("refused")


def test_gmail_is_traced_without_its_tokens_labels_or_addresses(
    collector, google, profile, tmp_path
):
    box, vault = google.mailboxes[ADDRESS], MemoryVault()
    ids = {box.deliver(MESSAGE, ["INBOX", box.create_label(f"PLANTED {n}")]) for n in range(2)}
    profile.create()
    profile.config_file.write_text("services: {gmail: {user_units_per_minute: null}}")
    with Host(profile, vault=vault, clock=google.clock, scheduling=False):
        client, file = Client(profile), google.write_client_file(tmp_path / "client.json")
        sign_in = client.begin_add_google("work", client_secrets=file, api_url=google.url)
        google.approve(sign_in.url, ADDRESS)
        client.finish_sign_in(sign_in)
        sync(client)
    assert collector.below_slices() == {"HTTP", "fetch", "fetch > HTTP", "commit"}
    assert collector.ids("commit") == collector.ids("fetch") == ids
    assert ("GET", "127.0.0.1", 200, "gmail") in {
        (
            s["http.request.method"],
            s["server.address"],
            s["http.response.status_code"],
            s["service"],
        )
        for s in collector.named("HTTP")
    }
    assert not collector.leaked(ADDRESS, "users/me", "format=", "ya29.", "sample-secret")


def test_yuque_is_traced_both_ways_without_its_titles(collector, yuque, profile, tmp_path):  # noqa: F811
    token, book = yuque.add_user("planted"), yuque.add_book("planted", "PLANTED", "planted-book")
    image = yuque.add_asset(b"PLANTED", "planted.png")
    id = book.add_doc(
        "PLANTED1", f"PLANTED ![planted]({image})\n", parent=book.add_group("PLANTED2")
    )
    profile.create()
    profile.config_file.write_text("sync: {settle_s: 0.01}")
    with Host(profile, vault=MemoryVault(), clock=yuque.clock, scheduling=False):
        client = Client(profile)
        client.add_yuque("notes", token, host=yuque.url, folder=tmp_path / "copy", two_way=True)
        sync(client)
        (page := tmp_path / "copy/Yuque/PLANTED/PLANTED3.md").write_text("PLANTED too\n")
        os.utime(page, (1e9, 1e9))
        finished(client, client.publish("notes"))
    assert collector.below_slices() == {
        *("HTTP", "fetch", "fetch > HTTP", "send", "send > HTTP", "commit")
    }
    assert str(id) in collector.ids("commit")
    assert not collector.leaked(token, "api/v2")


def test_a_webhook_is_a_trigger_and_an_outer_name_wins(collector, yuque, profile):  # noqa: F811
    token, book = yuque.add_user("team"), yuque.add_book("team", "Book")
    with Host(profile, vault=MemoryVault(), clock=yuque.clock) as host:
        client = Client(profile)
        client.add_yuque("notes", token, host=yuque.url)
        eventually(client.history)
        host.engine.poke("notes", str(book.id))
        eventually(lambda: client.history()[1:])
        with trigger("fleet turn"):
            finished(client, host.engine.sync())
    assert [span["trigger"] for span in collector.named("trigger")][1:] == ["webhook", "fleet turn"]


def test_an_id_that_may_be_a_path_or_a_title_is_replaced_and_a_long_list_is_cut(collector):
    ids = ["PLANTED", "2026/PLANTED1", "PLANTED 1", "planted1.md", "1@planted", "发票1", "\udcff"]
    with exporting():
        one_run(lambda: tracing.span("commit").items([*ids, *map(str, range(500))]).end())
    (span,) = collector.named("commit")
    assert [id[:7] for id in span["item.ids"]] == ["sha256:"] * 7 + [*map(str, range(93))]
    assert span["item.count"] == 507
    assert not collector.leaked()


def test_a_long_task_is_seen_while_it_runs_and_goes_on_in_a_linked_trace(collector, monkeypatch):
    def work():
        tracing.span("commit").end()
        monkeypatch.setattr(tracing, "PART_S", 0)
        monkeypatch.setattr(tracing, "TRACE_S", 0)
        tracing.span("commit").end()
        eventually(lambda: len(collector.named("commit")) == 2)
        assert collector.chain(collector.named("commit")[0]) == [*DOWN_TO_SLICE, "commit"]

    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
    with exporting():
        one_run(work)
    assert collector.below_slices() == {"commit"}
    first, second = collector.named("commit")
    assert first.trace != second.trace
    assert collector.spans[second.parent].links == [first.parent]


def test_the_traces_endpoint_the_service_name_and_the_sampler_are_obeyed(collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{collector.url}/own")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "archive")
    for sampler in "always_off", "always_on":
        monkeypatch.setenv("OTEL_TRACES_SAMPLER", sampler)
        with exporting():
            one_run()
    assert [path for path, _ in collector.requests] == ["/own"]
    assert (len(collector.spans), collector.resource["service.name"]) == (3, "archive")


@pytest.mark.parametrize(
    ("name", "value"), [("OTEL_SDK_DISABLED", "True"), ("OTEL_TRACES_EXPORTER", "none")]
)
def test_it_can_be_switched_off_whatever_else_is_set(collector, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    with exporting():
        one_run()
    assert not collector.requests


def test_unasked_it_imports_nothing_of_opentelemetry(dovecot, profile, monkeypatch):
    monkeypatch.delenv(ENDPOINT)
    configure(profile, dovecot, dovecot.mailbox(1), dovecot.imaps)
    done = run("-X", "importtime", "-m", "desktopsync", "sync")
    assert (done.returncode, "desktopsync.daemon.tracing" in done.stderr) == (0, True)
    assert "opentelemetry" not in done.stderr


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "only as http/protobuf"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json", "only as http/protobuf"),
        ("OTEL_TRACES_EXPORTER", "zipkin", "only by OTLP"),
        (ENDPOINT, "user:PLANTED@localhost:4318", "not an http or https address"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Authorization: PLANTED", "cannot use"),
        ("OTEL_TRACES_SAMPLER", "sometimes", "cannot use"),
    ],
)
def test_a_setting_that_cannot_be_used_is_named(monkeypatch, caplog, capfd, name, value, said):
    monkeypatch.setenv(name, value)
    with pytest.raises(BadInput, match=f"{name}.*{said}|{said}.*{name}") as raised, exporting():
        pass
    assert "PLANTED" not in f"{raised.value}{caplog.text}{capfd.readouterr()}"


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "desktopsync.daemon.otlp", None)
    with pytest.raises(BadInput, match=r'pip install "\.\[server\]"'), exporting():
        pass


def test_a_collector_that_refuses_is_logged_once_and_so_is_its_return(
    collector, monkeypatch, caplog
):
    monkeypatch.setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")
    caplog.set_level(logging.INFO, "desktopsync")
    collector.status = 401
    with exporting():
        one_run()
        eventually(lambda: len(collector.spans) == 3)
        collector.status = 200
        one_run()
    assert [record.levelname for record in caplog.records] == ["WARNING", "INFO"]


def test_a_collector_that_never_answers_holds_up_neither_the_sync_nor_the_exit(
    dovecot, profile, monkeypatch
):
    copy = configure(profile, dovecot, dovecot.mailbox(3), dovecot.imaps)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv(ENDPOINT, f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "100000")
        monkeypatch.setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")
        done = run("-m", "desktopsync", "sync")
    assert (done.returncode, len(files(copy))) == (0, 3)
    assert "did not take the last spans" in (profile.log_dir / "engine.log").read_text()
