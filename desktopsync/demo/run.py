"""The real engine, on sample accounts at the simulator, in a profile that is thrown away."""

import itertools
import re
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from desktopsync.auth.vault import MemoryVault
from desktopsync.config import file as config_file
from desktopsync.config.profile import Profile
from desktopsync.daemon.host import Host
from desktopsync.demo import samples
from desktopsync.demo.google import (
    GoogleSimulator,
    Limits,
    Mailbox,
    calendar_samples,
    drive_samples,
    people_samples,
)
from desktopsync.demo.yuque import YuqueSimulator
from desktopsync.demo.yuque import samples as yuque_samples
from desktopsync.ipc.client import Client
from desktopsync.mirror.folder import PRIVATE

_ACCOUNTS = (
    ("sample-personal", "personal@example.com", 240, ("gmail", "calendar", "contacts", "drive")),
    ("sample-work", "work@example.com", 180, ("gmail", "calendar", "drive")),
)
_YUQUE = "sample-yuque"
_UNITS_PER_MINUTE = 900_000
_NEW_MAIL_EVERY_S = 20


@contextmanager
def sample_engine(folder: Path | None = None, scheduling: bool = True) -> Iterator[Profile]:
    """Copies go under `folder` and are kept; without one they go with the profile."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="desktopsync-demo-")))
        profile = Profile.at(home)
        profile.create()
        copies = folder or home / "copies"
        quota = {
            "user_units_per_minute": _UNITS_PER_MINUTE,
            "project_units_per_minute": _UNITS_PER_MINUTE * len(_ACCOUNTS),
        }
        config_file.put(profile.config_file, ("services", "gmail"), quota)
        config_file.put(profile.config_file, ("sync", "interval_s"), 30)

        limits = Limits(units_per_minute=_UNITS_PER_MINUTE)
        google = stack.enter_context(GoogleSimulator(limits=limits))
        client_file = google.write_client_file(home / "client.json")
        yuque = _start_yuque(stack, copies / _YUQUE)
        stack.enter_context(Host(profile, vault=MemoryVault(), scheduling=scheduling))
        client = Client(profile)
        for name, address, count, services in _ACCOUNTS:
            samples.fill(google.add_user(address), count)
            for more in calendar_samples, people_samples, drive_samples:
                more.fill(google, address)
            sign_in = client.begin_add_google(
                name,
                client_secrets=client_file,
                services=services,
                api_url=google.url,
                folder=copies / name,
            )
            google.approve(sign_in.url, address)
            client.finish_sign_in(sign_in)
        yuque_samples.fill(yuque, "sample")
        client.add_yuque(_YUQUE, yuque.add_user("sample"), host=yuque.url, folder=copies / _YUQUE)

        over = threading.Event()
        stack.callback(over.set)
        boxes = list(google.mailboxes.values())
        threading.Thread(target=_deliver_now_and_then, args=(boxes, over), daemon=True).start()
        yield profile


def _start_yuque(stack: ExitStack, copy: Path) -> YuqueSimulator:
    """A copy belongs to one host, so a kept one needs the port that it was made from."""
    with suppress(OSError):
        if earlier := re.search(rb':(\d{4,5})"', (copy / PRIVATE / "account.json").read_bytes()):
            return stack.enter_context(YuqueSimulator(port=int(earlier[1])))
    return stack.enter_context(YuqueSimulator())


def _deliver_now_and_then(boxes: list[Mailbox], over: threading.Event) -> None:
    for number, box in enumerate(itertools.cycle(boxes), 1000):
        if over.wait(_NEW_MAIL_EVERY_S):
            return
        box.deliver(samples.message(box.address, number, time.time()))
