"""Several accounts in one profile, from the command line."""

import contextlib
import time

from tests.bench import worlds
from tests.bench.harness import SCALE, benchmark, desktop, new_profile, show
from tests.bench.routes import Cli
from tests.bench.search import median_ms

GOOGLE = {worlds.Gmail: 1000, worlds.Calendar: 1000, worlds.Contacts: 500, worlds.Drive: 300}


def household(stack, scale):
    """Gives the command line, and by each copy's folder the worlds that it should hold."""

    def sized(count):
        return max(1, round(count * scale))

    desktop()
    profile = stack.enter_context(new_profile(**worlds.CONFIG))
    cli, google = Cli(stack, profile), stack.enter_context(worlds.GoogleSimulator())
    held = {
        "mail": [worlds.Imap(stack, sized(300_000), 50, small=True)],
        "notes": [worlds.Yuque(stack, sized(1000))],
    }
    with cli.aside() as client:
        for name, (world,) in held.items():
            world.add(client, name)
        for name in "home", "work", "club":
            user = {"google": google, "address": f"{name}@example.com"}
            held[name] = [kind(stack, sized(count), **user) for kind, count in GOOGLE.items()]
            held[name][0].add(client, name, [kind.service for kind in GOOGLE])
    return cli, {profile.data_dir / "DesktopSync" / name: each for name, each in held.items()}


def show_quick_commands(cli, commands):
    """`commands` has the words of each, what it must print and its target in ms."""
    for engine, running in ("no engine", contextlib.nullcontext()), ("an engine", cli.aside()):
        with running as client:
            if client:
                client.index()
            for words, (wanted, most_ms) in commands.items():
                assert wanted in cli.run(*words)
                took_ms = median_ms(lambda words=words: cli.run(*words))
                show(f"{words[0]}, with {engine}: median of 7", took_ms, "ms", at_most=most_ms)


STATUS = {("status",): ("club", 150)}


@benchmark
def status():
    """A cold `desktopsync status`, with five small accounts that have been synced."""
    with contextlib.ExitStack() as stack:
        cli, _ = household(stack, 0.005)
        cli.index()
        show_quick_commands(cli, STATUS)


@benchmark
def newcomer():
    """Three Google accounts, 300,000 small messages by IMAP and a Yuque book, at 40 ms."""
    with contextlib.ExitStack() as stack:
        cli, copies = household(stack, SCALE)

        def show_once(what, action):
            show(what, median_ms(action, 1) / 1000, "s")

        show_once("first sync", cli.sync)
        for copy, held in copies.items():
            for world in held:
                world.check(copy)
        show_once("index", cli.index)
        time.sleep(2)  # a directory that has only just changed is listed every time
        show_once("unchanged sync, with the index", cli.index)
        show_quick_commands(cli, STATUS | {("search", "Meeting"): ("Meeting", 250)})
        show_once("verify", lambda: cli.run("verify"))  # it exits 1 unless all is intact
