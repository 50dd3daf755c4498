import ipaddress
import os
import sys

import pytest

from desktopsync.config.profile import Profile
from tests import lock_rules


def _refuse_other_hosts(event, args):
    if event == "socket.getaddrinfo":
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    try:
        local = host in (None, "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = False
    if not local:
        raise RuntimeError(f"tests may only reach loopback, not {host}")


pytest.register_assert_rewrite("tests.engine.fake_drive", "tests.engine.solo", "tests.support")
sys.addaudithook(_refuse_other_hosts)
os.environ["LANGUAGE"] = "en"  # whatever the machine's locale
lock_rules.install()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI may skip nothing: {report.longrepr}"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """There is one screen, so the tests that use it take turns in one worker."""
    for item in items:
        if "desktop" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("desktop"))


@pytest.fixture(autouse=True)
def profile(tmp_path, monkeypatch):
    """Every test, and every program it starts, gets a home folder and a profile of its own."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DESKTOPSYNC_HOME", str(tmp_path / "profile"))
    return Profile.current()


@pytest.fixture(autouse=True)
def lock_order():
    """Every test fails in which some thread of this process has broken a rule of the locks."""
    yield
    assert not (broken := lock_rules.take_violations()), "\n\n".join(broken)


@pytest.fixture
def desktop():
    """A private display, tray, notification daemon and keyring: never the developer's own."""
    if "DESKTOP_DIR" not in os.environ:
        pytest.skip("needs tests/rig/desktop.sh")


@pytest.fixture
def google():
    # Not at the top, where they would load before their assertions can be rewritten.
    from desktopsync.demo.google import GoogleSimulator
    from tests.google.parts import ADDRESS
    from tests.support import FastClock

    with GoogleSimulator(FastClock()) as simulator:
        simulator.add_user(ADDRESS)
        yield simulator
