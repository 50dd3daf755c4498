"""The tray app beside Maestral, in a private desktop with a StatusNotifierItem host.

To install Maestral: python3 -m venv /tmp/maestral && /tmp/maestral/bin/pip install maestral-qt
MAESTRAL names another such environment.
"""

import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from jeepney import MatchRule, message_bus
from jeepney.io.blocking import open_dbus_connection

from desktopsync.demo import samples
from desktopsync.demo.google import (
    GoogleSimulator,
    Limits,
    calendar_samples,
    drive_samples,
    people_samples,
)
from desktopsync.demo.yuque import YuqueSimulator
from desktopsync.demo.yuque import samples as yuque_samples
from tests.bench.harness import (
    DESKTOP,
    PROGRAM,
    SCALE,
    benchmark,
    daemon,
    environment,
    mail_account,
    need,
    new_profile,
    show,
    unwind_on_sigterm,
)
from tests.rig import running_dovecot
from tests.support import eventually

MAESTRAL = Path(os.environ.get("MAESTRAL", "/tmp/maestral"), "bin/maestral")
STARTS = max(1, round(7 * SCALE))
SETTLE_S, IDLE_S = 15, 300 * SCALE
ADDRESS = "owner@example.com"


@benchmark
def app():
    """With three accounts (all of Google, IMAP, Yuque), beside Maestral with none."""
    need(MAESTRAL, "see tests/bench/app.py")
    inside = [DESKTOP, "--offline", "--tray", "sni", sys.executable, "-m", "tests.bench.app"]
    with subprocess.Popen(inside, stdout=subprocess.PIPE) as rig:
        try:
            got = json.loads(rig.communicate()[0])
        finally:
            rig.terminate()
    show("Maestral: to the tray icon", got["their_icon"], "s")
    show("to the tray icon", got["icon"], "s", at_most=got["their_icon"] / 2)
    show("Maestral: idle memory (PSS)", got["their_memory"], "MiB")
    most = 0.85 * got["their_memory"]
    show("idle memory, started at login", got["memory"], "MiB", at_most=most)
    show("idle memory, with the window open", got["memory_open"], "MiB")
    show(f"idle CPU over {IDLE_S:.0f} s", got["cpu"], "%", at_most=0.2)


@contextlib.contextmanager
def started(command, env):
    """Gives the process and the seconds until it announced its icon."""
    rule = MatchRule(type="signal", member="StatusNotifierItemRegistered")
    with open_dbus_connection() as bus, bus.filter(rule) as announced:
        bus.send_and_get_reply(message_bus.AddMatch(rule))
        began = time.perf_counter()
        process = psutil.Popen(command, env=env, stdout=subprocess.DEVNULL)
        try:
            bus.recv_until_filtered(announced, timeout=60)
            yield process, time.perf_counter() - began
        finally:
            everyone = family(process)
            for member in everyone:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
            psutil.wait_procs(everyone, 5)


def family(process):
    return [process, *process.children(recursive=True)]


def memory_mib(process):
    return sum(member.memory_full_info().pss for member in family(process)) / 2**20


def cpu_s(process):
    return sum(sum(member.cpu_times()[:4]) for member in family(process))


def to_icon_s(command, env):
    def once(stay_s=0):
        with started(command, env) as (_, took_s):
            time.sleep(stay_s)
            return took_s

    once(3)  # a first start compiles and caches, which costs both time and memory
    return statistics.median(once() for _ in range(STARTS))


@contextlib.contextmanager
def three_accounts():
    quota = {"user_units_per_minute": 10**6, "project_units_per_minute": 10**6}
    with (
        running_dovecot() as dovecot,
        GoogleSimulator(limits=Limits(units_per_minute=10**6)) as google,
        YuqueSimulator() as yuque,
        new_profile(
            services={"gmail": quota},
            accounts={"mail": mail_account(dovecot, dovecot.mailbox(500), dovecot.imaps)},
        ) as profile,
    ):
        samples.fill(google.add_user(ADDRESS), 500)
        for more in calendar_samples, people_samples, drive_samples:
            more.fill(google, ADDRESS)
        yuque_samples.fill(yuque, "owner")
        with daemon(profile) as (client, _):
            sign_in = client.begin_add_google(
                "google",
                client_secrets=google.write_client_file(profile.data_dir / "client.json"),
                services=("gmail", "calendar", "contacts", "drive"),
                api_url=google.url,
            )
            google.approve(sign_in.url, ADDRESS)
            client.finish_sign_in(sign_in)
            client.add_yuque("yuque", yuque.add_user("owner"), host=yuque.url)
            eventually(lambda: all(account.synced_at for account in client.accounts()), 120)
            eventually(lambda: not client.search("").indexing, 120)
        yield profile, client


def measure():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Maestral would call Dropbox"
    got = {}
    with tempfile.TemporaryDirectory() as home:
        env = {k: v for k, v in os.environ.items() if not k.endswith("_HOME")} | {"HOME": home}
        got["their_icon"] = to_icon_s([MAESTRAL, "gui"], env)
        with started([MAESTRAL, "gui"], env) as (process, _):
            time.sleep(SETTLE_S)
            got["their_memory"] = memory_mib(process)
    with three_accounts() as (profile, client):
        command, env = [PROGRAM, "--hidden"], environment(profile)
        got["icon"] = to_icon_s(command, env)
        with started(command, env) as (process, _):
            time.sleep(SETTLE_S)
            since = time.time()
            client.sync()  # so that every service's code is loaded
            eventually(lambda: all(account.synced_at > since for account in client.accounts()), 60)
            time.sleep(SETTLE_S)
            before_s = cpu_s(process)
            time.sleep(IDLE_S)
            got["cpu"] = 100 * (cpu_s(process) - before_s) / IDLE_S
            got["memory"] = memory_mib(process)
            subprocess.run([PROGRAM], env=env, check=True)
            time.sleep(5)
            got["memory_open"] = memory_mib(process)
    return got


if __name__ == "__main__":
    unwind_on_sigterm()
    print(json.dumps(measure()))
