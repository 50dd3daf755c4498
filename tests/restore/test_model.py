"""After any story, a restore as of a sync gives the picture taken then, plus what came later.

MODEL_SEEDS=100 runs that many stories on each server, and MODEL_SEEDS=17:18 only that one.

MODEL_IMAP names an empty mailbox on another IMAP server on this computer, to take Dovecot's place:
{"imaps": 9993, "ca_file": "ca.pem", "user": "ann", "password": "secret"}. It is left empty.
"""

import contextlib
import imaplib
import json
import os
import ssl

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.config.profile import Profile
from desktopsync.daemon.host import Host
from desktopsync.demo.google import GoogleSimulator, Limits
from desktopsync.demo.yuque import YuqueSimulator
from desktopsync.ipc.client import Client
from tests.engine.test_power_cut import disks  # noqa: F401
from tests.google.parts import UNPACED
from tests.restore import model_servers, parts
from tests.restore.model import AppendingDisk, Computer, Model, story
from tests.rig.mailrig import HOST, PASSWORD
from tests.support import FastClock

SEEDS = range(*map(int, os.environ.get("MODEL_SEEDS", "3").split(":")))
LOGIN = "imaps", "ca_file", "user", "password"


def imap(stack, one, clock, request):
    if other := os.environ.get("MODEL_IMAP"):
        port, ca_file, user, password = map(json.loads(other).get, LOGIN)
    else:
        dovecot = request.getfixturevalue("dovecot")
        port, ca_file, user, password = dovecot.imaps, dovecot.ca_file, parts.nobody(), PASSWORD
    context = ssl.create_default_context(cafile=ca_file)
    client = stack.enter_context(imaplib.IMAP4_SSL(HOST, port, ssl_context=context, timeout=60))
    client.login(user, password)
    assert (len(client.list()[1]), client.select()[1]) == (1, [b"0"]) or not other, "not empty"
    server = model_servers.Imap(client)
    if other:
        stack.callback(server.clear)
    options = {"host": HOST, "port": port, "ca_file": ca_file, "folder": one.home / "own"}
    one.client.add_imap("own", user=user, password=password, **options)
    return server


def google(stack, one, clock, kind):
    simulator = stack.enter_context(GoogleSimulator(clock, Limits(units_per_minute=10**9)))
    simulator.add_user(parts.NEW)
    one.add_google("own", simulator, parts.NEW, [kind.service])
    return kind(simulator)


def yuque(stack, one, clock):
    simulator = stack.enter_context(YuqueSimulator(clock))
    token = simulator.add_user("ann")
    simulator.add_book("ann", "Handbook")
    one.client.add_yuque("own", token, host=simulator.url, folder=one.home / "own")
    return model_servers.Yuque(simulator, "ann")


@contextlib.contextmanager
def playing(kind, home, disks, request):  # noqa: F811
    """An engine adds the account, and then stands by."""
    (profile := Profile.at(home / "profile")).create()
    services = dict.fromkeys(("gmail", "calendar", "contacts", "drive"), UNPACED)
    profile.config_file.write_text(json.dumps({"services": services}))
    clock, one = FastClock(20), parts.Computer(Client(profile), home)
    disks.append(disk := AppendingDisk())
    with contextlib.ExitStack() as stack:
        host = stack.enter_context(
            Host(profile, vault=MemoryVault(), scheduling=False, clock=clock)
        )
        match kind.service:
            case "imap":
                server = imap(stack, one, clock, request)
            case "yuque":
                server = yuque(stack, one, clock)
            case _:
                server = google(stack, one, clock, kind)
        computer = Computer(host.engine.state.accounts["own"].setup, kind.service, clock, disk)
        stack.callback(lambda: computer.service.close())
        yield server, computer


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["Imap", "Gmail", "Drive", "Calendar", "Contacts", "Yuque"])
def test_a_restore_as_of_any_sync_gives_the_picture_then_plus_what_came_later(
    name,
    seed,
    tmp_path,
    disks,  # noqa: F811
    request,
):
    kind = getattr(model_servers, name)
    with playing(kind, tmp_path, disks, request) as (server, computer):
        Model(server, computer).play(story(kind, seed))
