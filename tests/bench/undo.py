"""Undoing a loss of mail at 40 ms, through the command line, beside mbsync."""

import contextlib
import statistics
import subprocess

import msgspec

from tests.bench.harness import PROGRAM, SCALE, benchmark, new_profile, show, slow_link
from tests.bench.mail import ROUNDS, Mbsync, Ours, contents, filled, timed
from tests.rig import mailrig, running_dovecot


class Undoing(Ours):
    def notice(self, kind):
        """Gives the ids of the new changes of that kind. A large loss makes `sync` exit with 1."""
        known = self._changes(kind)
        subprocess.run([PROGRAM, "sync", "--no-index"], env=self.env, capture_output=True)
        return self._changes(kind) - known

    def run(self, *arguments):
        return timed([PROGRAM, *arguments, "--yes"], env=self.env)[0]

    def _changes(self, kind):
        said = subprocess.check_output([PROGRAM, "changes", "--json"], env=self.env)
        return {change["id"] for change in msgspec.json.decode(said) if change["kind"] == kind}


@contextlib.contextmanager
def copied(count, folders, *, small):
    """Gives our client, with a full copy of a new mailbox."""
    with (
        running_dovecot() as server,
        slow_link(server.imaps, rtt_ms=40) as (port, _),
        new_profile() as place,
    ):
        user = filled(server, int(count * SCALE), folders, small=small)
        ours = Undoing("ours", server, user, port, place.data_dir)
        ours.start_afresh()
        ours.sync()
        yield ours


def picture(client):
    folders = mailrig.folders(client.server.root, client.user)
    return {name: contents(path / "cur") + contents(path / "new") for name, path in folders.items()}


def in_each_folder(client, act):
    with client.server.connect(client.user) as imap:
        for name in mailrig.folders(client.server.root, client.user):
            if int(imap.select(f'"{mailrig.encode_folder(name)}"')[1][0]):
                act(imap, name)


def erase(imap, _):
    imap.store("1:*", "+FLAGS.SILENT", r"(\Deleted)")
    imap.expunge()


def median(name, seconds, **target):
    middle = statistics.median(seconds)
    show(f"{name} ({min(seconds):.2f} to {max(seconds):.2f})", middle, "s", **target)
    return middle


@benchmark
def undo_deleted():
    """10,000 deleted messages (about 210 MB, in 20 folders) put back at 40 ms."""
    with copied(10_000, 20, small=False) as ours:
        before, runs = picture(ours), ([], [])
        peer = Mbsync("mbsync", ours.server, ours.user, ours.port, ours.home.parent)
        peer.start_afresh()
        peer.sync()
        for _ in range(ROUNDS):
            in_each_folder(ours, erase)
            runs[0].append(ours.run("undo", *ours.notice("deleted")))
            assert picture(ours) == before
            ours.check()
        for _ in range(ROUNDS):
            in_each_folder(ours, erase)
            for state in peer.home.rglob(".mbsyncstate"):  # so that all its mail counts as new
                state.unlink()
            runs[1].append(peer.sync()[0])
            assert picture(ours) == before
    undone, uploaded = median("ours", runs[0]), median("mbsync", runs[1])
    show("against mbsync's defaults", uploaded / undone, "x", at_least=2)


@benchmark
def undo_moved():
    """10,000 messages that were moved from 20 folders into one, moved back at 40 ms."""

    def move(imap, name):
        if name != "Wrong":
            assert imap.uid("MOVE", "1:*", "Wrong")[0] == "OK"

    with copied(10_000, 20, small=True) as ours:
        with ours.server.connect(ours.user) as imap:
            imap.create("Wrong")
        before, seconds = picture(ours), []
        for _ in range(ROUNDS):
            in_each_folder(ours, move)
            seconds.append(ours.run("undo", *ours.notice("moved")))
            assert picture(ours) == before
            ours.check()
    median("ours", seconds, at_most=3)
