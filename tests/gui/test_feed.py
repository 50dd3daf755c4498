from desktopsync.ipc.client import Client
from tests.feeds.parts import KEY, Calendar
from tests.rig.httprelay import Relay


def test_adding_a_feed_and_signing_in_with_its_reset_address(person, tmp_path):
    with Relay(tls=False) as relay:
        calendar = Calendar(relay)
        calendar.add("Picnic")
        person.start_adding("Calendar feed")
        person.fill({"Account name": "family"})
        person.click("Continue")
        person.sees("Secret address in iCal format")
        person.fill({"Secret address": calendar.url})
        person.click("Add account")
        person.until(lambda: not person.dialog)
        person.sync()
        person.sees("Synced", card := person.card("family"))
        assert len(list(tmp_path.glob("DesktopSync/family/Calendar/Family/*Picnic.ics"))) == 1

        calendar.path = "/reset.ics"
        person.sync()
        person.sees("It may have been reset.", card)
        assert KEY not in person.text()
        person.click("Sign in again", card)
        person.until(lambda: person.dialog)
        person.fill({"Secret address": calendar.url})
        person.click("Sign in")
        person.until(lambda: not person.dialog)
        person.sees("Synced", card)
        assert Client().changes() == []
