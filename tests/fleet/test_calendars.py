"""A fleet keeps CalDAV, CardDAV and feed accounts as it keeps any other."""

from desktopsync.daemon.host import connect
from tests.dav.parts import card, event
from tests.rig import PASSWORD, cyrus, dav, new_dav, server_name  # noqa: F401
from tests.rig.httprelay import Relay, answer


def test_workers_sync_and_verify_them(fleet, profile, dav, tmp_path):  # noqa: F811
    dav.put(dav.calendar, event("Dentist"))
    dav.put(dav.book, card("Sample One"))
    fleet.configure(domains={})
    with Relay(tls=False) as publisher:
        publisher.switches.append(answer(200, event("Concert")))
        login = f"--user={dav.name}", f"--password-command=echo {PASSWORD}"
        place = f"--url={dav.url}", f"--ca-file={dav.ca_file}", f"--folder={tmp_path}/dav"
        fleet.run("add", "dav", "mine", *login, *place)
        address = f"--url-command=echo {publisher.url}secret.ics"
        fleet.run("add", "ical", "feed", address, f"--folder={tmp_path}/feed")
        (worker,) = fleet.start()
        fleet.run("sync")
        dav.put(dav.calendar, event("Picnic"))
        fleet.run("sync", "mine")
        fleet.run("verify")
    names = sorted(path.name for path in tmp_path.glob("*/C*/*/*.*"))
    events = [f"2026-03-01 {title}.ics" for title in ("Concert", "Dentist", "Picnic")]
    assert names == [*events, "Sample One.vcf"]
    assert len(fleet.log(worker, "task")) >= 8
    with connect(profile) as client:
        assert {a.name: a.items for a in client.accounts()} == {"mine": 3, "feed": 1}
