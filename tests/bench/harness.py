"""What the benchmarks share."""

import contextlib
import functools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from desktopsync.config.profile import Profile
from desktopsync.core.errors import EngineGone
from desktopsync.ipc.client import Client
from tests.rig.mailrig import HOST, PASSWORD
from tests.support import eventually

PROGRAM = str(Path(sys.executable).with_name("desktopsync"))
DESKTOP = Path(__file__).parents[1] / "rig/desktop.sh"
SEED = int(os.environ.get("SEED") or random.randrange(10**6))
SCALE = float(os.environ.get("SCALE", 1))
BENCHMARKS = {}
missed = []


class Missing(Exception):
    """Something that a benchmark needs is not installed."""


def need(program, how=None):
    if not shutil.which(program):
        how = how or f"apt-get install {'isync' if program == 'mbsync' else program}"
        raise Missing(f"{program} is not installed. To install it: {how}")


def unwind_on_sigterm():
    """So that servers are stopped and folders deleted."""

    def leave(*_):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sys.exit(143)

    signal.signal(signal.SIGTERM, leave)


@functools.cache
def desktop():
    """Moves this process into a private desktop with a keyring, which ends when it does."""
    script = "import json, os; print(json.dumps({**os.environ}), flush=True); os.read(0, 1)"
    command = [DESKTOP, sys.executable, "-c", script]
    reading, _never_closed = os.pipe()  # Qt cannot outlive its display
    rig = subprocess.Popen(command, stdin=reading, stdout=subprocess.PIPE, start_new_session=True)
    if not (said := rig.stdout.readline()):
        raise Missing(f"The private desktop did not start. See: {DESKTOP} --help")
    os.environ.clear()
    os.environ.update(json.loads(said))
    return rig


def benchmark(function):
    BENCHMARKS[function.__name__] = function
    return function


def show(what, value, unit="", *, at_most=None, at_least=None):
    line = f"  {what:<58}{value:>10,.2f} {unit:<6}"
    if at_most is not None or at_least is not None:
        met = value <= at_most if at_least is None else value >= at_least
        target = f"at most {at_most:,.4g}" if at_least is None else f"at least {at_least:,.4g}"
        line += f"{target}: {'met' if met else 'MISSED'}"
        if not met:
            missed.append(what)
    print(line, flush=True)


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def peak_mb(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@contextlib.contextmanager
def new_profile(**config):
    """Accounts that name no folder get one inside the profile."""
    with tempfile.TemporaryDirectory(prefix="bench-") as home:
        profile = Profile.at(Path(home))
        profile.config_file.write_bytes(msgspec.json.format(msgspec.json.encode(config)))  # is YAML
        yield profile


def environment(profile):
    return os.environ | {"DESKTOPSYNC_HOME": str(profile.data_dir), "HOME": str(profile.data_dir)}


def mail_account(server, user, port, kind="imap"):
    return {
        "kind": kind,
        "user": user,
        "host": HOST,
        "port": port,
        "ca_file": str(server.ca_file),
        "password_command": f"echo {PASSWORD}",
    }


@contextlib.contextmanager
def daemon(profile):
    """Gives its client and its process id."""
    client = Client(profile)

    def answers():
        with contextlib.suppress(EngineGone):
            return client.overview()

    options = {"env": environment(profile), "stderr": subprocess.DEVNULL}
    with subprocess.Popen([PROGRAM, "daemon"], **options) as process:
        try:
            eventually(answers, 60)
            yield client, process.pid
        finally:
            process.terminate()


@contextlib.contextmanager
def slow_link(port, **options):
    """A Proxy in a process of its own, so that it shares no interpreter lock with a stopwatch."""
    script = (
        "import sys; from tests.rig.mailrig import Proxy\n"
        f"with Proxy({port}, **{options!r}) as link:\n"
        "    print(link.port, flush=True)\n"
        "    for _ in sys.stdin: print(link.stats()['down'], flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as process:

        def bytes_down():
            print(file=process.stdin, flush=True)
            return int(process.stdout.readline())

        yield int(process.stdout.readline()), bytes_down
