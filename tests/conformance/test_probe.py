"""The probe of every service, on each server that the conformance suite has for it."""

from pathlib import Path

from desktopsync.core import registry
from tests.conformance.backend import FIRST, TRASH, for_services
from tests.probe.parts import failed, probed, unchecked
from tests.support import finished


@for_services()
def test_it_leaves_the_account_and_the_log_as_they_were(client, backend, service):
    two_way = registry.service(service).two_way
    folder = Path(
        backend.add_account(client, "Planted", **{"two_way": True} if two_way else {}).folder
    )
    backend.store("Alpha") if two_way else backend.add()
    finished(client, client.sync())
    for write in False, True:
        report = probed(client, write)
        assert report.ok, failed(report)
        assert "push" not in failed(report)
        if two_way:
            assert {"create", "change", "trash-listed"}.isdisjoint(unchecked(report)) is write
            assert backend.texts(FIRST) == ["Alpha"]
            assert len(backend.texts(TRASH)) <= write
    assert not finished(client, client.sync()).failed
    assert client.changes() == client.problems() == client.conflicts() == []
    assert not (folder / "Removed").exists()
