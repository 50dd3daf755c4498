"""A server that takes only short lines."""

import pytest

from desktopsync.core.change import Pushed, Relocate
from desktopsync.core.errors import ItemRejected
from desktopsync.core.model import FLAGGED, Collection, Retag
from tests.imap.helpers import INBOX, download, entries, held, uid_of
from tests.imap.scripted import asked, body, whole
from tests.rig import running_dovecot

SPARSE = range(1_000_000, 1_000_400, 2)


@pytest.fixture(scope="module", params=[None, "IMAP4rev1 UIDPLUS"], ids=["move", "copy"])
def strict(request):
    with running_dovecot(line_limit=400, offers=request.param) as server:
        yield server


@pytest.mark.parametrize("work", ["fetch", "describe", "flag", "move"])
def test_every_command_with_uids_gets_through(strict, connect, work):
    user = strict.mailbox(500)
    before, source = held(strict, user), connect(strict, user)
    chosen = source.changes(INBOX, None).entries[::2]
    ids = {entry.id for entry in chosen}
    if work == "fetch":
        assert download(source, chosen) == {uid_of(id): before[id][0] for id in ids}
    elif work == "describe":
        assert {head.id for head in source.describe(INBOX, chosen, headers=True)} == ids
    elif work == "flag":
        retags = [Retag(id, add=frozenset({FLAGGED, "Long"})) for id in ids]
        assert [type(receipt) for receipt in source.push(INBOX, retags)] == [Pushed] * 250
        assert {id for id, (_, flags) in held(strict, user).items() if "Long" in flags} == ids
    else:
        with strict.connect(user) as imap:
            imap.create("Old")
        moves = [Relocate(entry, Collection("Old", ("Old",))) for entry in chosen]
        assert [type(receipt) for receipt in source.push(INBOX, moves)] == [Pushed] * 250
        assert held(strict, user).keys() == before.keys() - ids
        moved = [data for data, _ in held(strict, user, "Old").values()]
        assert sorted(moved) == sorted(before[id][0] for id in ids)


@pytest.mark.parametrize("refusal", [b"BAD no", b"NO no", b"* BAD no", b"* BYE no", None])
def test_however_a_long_line_is_refused_it_is_halved(server, connect, refusal):
    server.on(rb".{500}", refusal)
    assert download(connect(server), entries(*SPARSE)) == {uid: body(uid) for uid in SPARSE}
    assert len(server.sent(b"UID FETCH")) < 15


def test_the_limit_is_learnt_once(server, connect):
    server.on(rb".{500}", b"BAD no")
    source = connect(server)
    download(source, entries(*SPARSE))
    server.transcript.clear()
    download(source, entries(*SPARSE))
    assert max(map(len, server.transcript)) < 500


def test_a_bad_message_is_not_taken_for_a_limit(server, connect):
    def answer(command):
        return (
            [b"NO damaged"]
            if SPARSE[99] in asked(command)
            else [*map(whole, asked(command)), b"OK"]
        )

    server.on(rb"UID FETCH", answer)
    source = connect(server)
    found = download(source, entries(*SPARSE))
    assert type(found.pop(SPARSE[99])) is ItemRejected
    assert found == {uid: body(uid) for uid in SPARSE if uid != SPARSE[99]}
    server.transcript.clear()
    download(source, entries(*found))
    assert len(server.sent(b"UID FETCH")) == 1
