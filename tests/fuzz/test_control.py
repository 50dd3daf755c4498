"""Whatever comes over the control socket is answered or hung up on, and is never a bug."""

import json
from multiprocessing import connection

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from desktopsync.auth.vault import MemoryVault
from desktopsync.config.file import load
from desktopsync.config.profile import Profile
from desktopsync.core import messages
from desktopsync.core.errors import BadInput
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from desktopsync.ipc.wire import Contact, Reply, contact_file
from tests.fuzz.effort import fuzz

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")

# None of these reaches a network.
METHODS = {
    "search": ["query", "limit"],
    "hit_preview": ["path"],
    "cancel_task": ["id"],
    "pause": ["name"],
    "set_enabled": ["name", "on"],
    "verify": ["name"],
    "no_such_method": [],
}
KEYS = ["sync", "interval_s", "auto", "services", "gmail", "prices", "retry", "", "<<", "a: b\n"]
words = st.sampled_from(KEYS) | st.text(max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, -1, 60, 0.5, 2**63, -(2**70), 1e300]) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    profile = Profile.at(tmp_path_factory.mktemp("profile"))
    profile.create()
    profile.config_file.write_text("sync: {auto: false}\n")
    with Host(profile, vault=MemoryVault(), scheduling=False):
        yield profile


def send(profile, frame):
    """The reply, or None if the engine hung up."""
    contact = msgspec.json.decode(contact_file(profile).read_bytes(), type=Contact)
    with connection.Client(contact.address) as link:
        link.send_bytes(frame.replace(b"KEY", contact.key.encode()))
        try:
            return messages.decode(link.recv_bytes(), Reply)
        except EOFError:
            return None


def fault_of(profile, method, **params):
    reply = send(profile, json.dumps({"key": "KEY", "method": method, "params": params}).encode())
    message = reply.error.as_error().message if reply.error else ""
    assert "a fault of its own" not in message
    return message


@fuzz(40)
@given(st.integers(0, 60), st.binary(max_size=4), st.integers(0, 4))
@example(9, b"\xff", 0)
@example(48, b"[" * 400_000, 0)
def test_a_garbled_frame_harms_nothing(engine, at, noise, cut):
    frame = b'{"key":"KEY","method":"pause","params":{"name":["a"]}}'
    send(engine, frame[:at] + noise + frame[at + cut :])
    assert Client(engine).accounts() == []


@fuzz(40)
@given(st.sampled_from(list(METHODS)), st.lists(values, max_size=2))
@example("search", ["a", 2**63])
@example("hit_preview", ["\0"])
def test_any_arguments_get_a_result_or_a_reason(engine, method, arguments):
    fault_of(engine, method, **dict(zip(METHODS[method], arguments, strict=False)))


@fuzz(12)
@given(st.lists(words, max_size=4), values)
@example(["sync", "auto", "auto"], 1)
@example(["services", "gmail"], [])
@example(["services", "nothing"], {})
def test_no_setting_breaks_the_file(engine, path, value):
    before = engine.config_file.read_bytes()
    if fault_of(engine, "put_setting", path=path, value=value):
        assert engine.config_file.read_bytes() == before
    load(engine.config_file)


def test_a_deeply_nested_setting_is_refused(engine):
    nested = json.loads("[" * 600 + "]" * 600)
    assert fault_of(engine, "put_setting", path=["sync", "unknown"], value=nested)
    assert fault_of(engine, "put_setting", path=["sync", *"a" * 5000], value=1)


def test_an_unknown_option_is_refused_and_not_passed_over(engine):
    assert "dry_run" in fault_of(engine, "pause", dry_run=True)


def test_a_request_past_the_limit_is_named(engine):
    with pytest.raises(BadInput, match="1,000,000 bytes"):
        Client(engine).search("x" * 1_000_000)
