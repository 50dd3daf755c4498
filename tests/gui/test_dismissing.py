from desktopsync.gui.condition import Look
from desktopsync.ipc.client import Client
from tests.gui.person import ADDRESS, cells


def test_a_dismissed_problem_is_no_longer_amber_and_can_be_brought_back(
    person, google, client_file
):
    google.drive.stores[ADDRESS].add_file("App.apk", b"app", abusive=True)
    client = Client()
    flow = client.begin_add_google(
        "home",
        client_secrets=client_file,
        api_url=google.url,
        folder=client_file.parent / "copy",
        services=["drive"],
    )
    google.approve(flow.url, ADDRESS)
    client.finish_sign_in(flow)
    client.sync()
    card, bridge = person.card("home"), person.app.bridge
    person.sees("Incomplete", card)
    person.window.show_page("problems")
    table = person.window.problems.table
    person.select_row(table)
    person.click("Dismiss", table)
    person.until(lambda: cells(table)[0][4] == "Dismissed")
    assert (bridge.view.conditions["home"].look, bridge.view.problem_count()) == (Look.SYNCED, 0)
    client.set_auto_sync(True)
    person.sees("Synced, but for 1 dismissed")
    person.click("Bring back", table)
    person.until(lambda: bridge.view.conditions["home"].look is Look.ATTENTION)
