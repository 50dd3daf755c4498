"""Adding calendars and contacts in the window, alone and beside mail."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QLabel, QRadioButton, QTreeWidget

from desktopsync.ipc.client import Client
from tests.providers.calendars import both_authorities, publish
from tests.providers.fixtures import *  # noqa: F403
from tests.rig import PASSWORD, cyrus, dav, new_dav, server_name  # noqa: F401
from tests.rig.httprelay import answer

ALSO = "Also copy my calendars and contacts"


@pytest.fixture
def online(configured, internet, launch):
    return launch()


def test_an_address_leads_to_calendars_that_are_then_chosen(online, internet, dav):  # noqa: F811
    dav.make_calendar("Work")
    online.start_adding("Calendars and contacts")
    online.click("Only those that I choose")
    online.go_on_to("Name this account")
    online.fill({"Account name": "Home"})
    online.go_on_to("Where are they kept?")
    online.fill({"Mail address or user name": "me@gmail.com"})
    online.go_on_to("Add a Google account")
    online.fill({"Mail address or user name": "me@mailbox.org"})
    online.go_on_to("from a month ago to a year ahead")
    online.click("Back")
    online.click("More options")
    online.fill({"Mail address or user name": publish(internet, dav), "CA file": dav.ca_file})
    online.go_on_to("Send your login to this server?")
    online.click("Cancel")
    online.go_on_to("Send your login to this server?")
    online.click("Allow")
    online.sees(f"The password goes to localhost:{dav.relay.port}.")
    online.fill({"Password": "wrong"})
    online.click("Add account")
    online.sees("does not accept the password")
    online.fill({"Password": PASSWORD})
    online.click("Add account")
    online.sees("New calendars are synced.")
    online.find(QTreeWidget, "Calendars").topLevelItem(1).setCheckState(0, Qt.CheckState.Unchecked)
    online.go_on_to("New address books are synced.")
    assert not Client().account_settings("Home").enabled
    online.click("Save and start")
    online.until(lambda: not online.dialog)
    assert Client().account_settings("Home").enabled
    assert [f.name for f in Client().folders("Home", "caldav") if f.selected] == ["Personal"]

    online.choose("More actions", "Sign in again…", online.card("Home"))
    online.until(lambda: online.dialog)
    online.click("Address books")
    online.fill({"Password": PASSWORD})
    online.click("Sign in")
    online.until(lambda: not online.dialog)
    assert Client().account_settings("Home").services == ("caldav",)


@pytest.mark.parametrize("fails", ["imap", "dav"])
def test_mail_and_calendars_take_one_password(online, internet, dav, fails, tmp_path):  # noqa: F811
    online.start_with(publish(internet, dav))
    online.sees("Name this account")
    online.go_on_to("Sign in to your mail")
    assert not online.find(QCheckBox, ALSO).isChecked()  # no preset vouches for its host
    online.click(ALSO)
    online.click("Server settings")
    trusted = both_authorities(dav, tmp_path)
    online.fill({"Password": PASSWORD, "CA file": dav.ca_file if fails == "imap" else trusted})
    if fails == "dav":
        dav.relay.switches.append(answer(500))
    online.click("Add account")
    if fails == "imap":
        online.sees("shop calendars is added, but not yet your mail.")
        online.fill({"CA file": trusted})
    else:
        online.sees("Your mail is added, but not yet your calendars and contacts.")
        dav.relay.switches.clear()
    online.click("Add account")
    online.until(lambda: not online.dialog)
    assert {a.name: a.kind for a in Client().accounts()} == {
        "shop": "imap",
        "shop calendars": "dav",
    }


def without_contacts(request, forward):
    reply = forward(request)
    reply.body = reply.body.replace(b"addressbook-home-set", b"unknown-set")
    return reply


def test_a_server_with_only_calendars_is_said_to_have_only_those(online, dav):  # noqa: F811
    dav.relay.switches.append(without_contacts)
    online.start_adding("Calendars and contacts")
    online.go_on_to("Name this account")
    online.fill({"Account name": "Home"})
    online.go_on_to("Where are they kept?")
    online.click("More options")
    online.fill({"Mail address or user name": dav.name, "Server's address": dav.url})
    online.fill({"CA file": dav.ca_file})
    online.go_on_to("The password goes to")
    online.fill({"Password": PASSWORD})
    online.click("Add account")
    online.sees("Address books were not found at this server, so they are not copied.")
    online.click("Done")
    card = online.card("Home")
    online.sees("Calendars", card)
    assert "Address books" not in online.text(card)
    online.choose("More actions", "Two-way sync…", card)
    online.sees("is deleted on the server, and kept here in Removed/.")


def test_a_server_on_this_computer_leaves_room_for_the_caption_of_its_encryption(online):
    online.start_adding("Enter the server myself")
    online.name_it("Home")
    online.fill({"Server": "localhost"})
    online.find(QRadioButton, "No encryption")
    online.dialog.layout().activate()
    caption = online.find(QLabel, "Encryption")
    assert caption.width() >= caption.sizeHint().width()
