"""`doctor NAME --probe` as a person or a script meets it."""

import json

import pytest

from desktopsync.demo.yuque import YuqueSimulator
from tests.cli.conftest import cli  # noqa: F401


@pytest.fixture
def book(client, clock):
    with YuqueSimulator(clock) as yuque:
        book = yuque.add_book("planted", "Planted")
        book.add_doc("Planted", "Planted\n")
        book.yuque = yuque
        client.add_yuque("Planted", yuque.add_user("planted"), host=yuque.url)
        yield book


def test_it_prints_a_table_and_writes_only_after_a_yes(cli, book):  # noqa: F811
    said = cli("doctor", "Planted", "--probe")
    assert "| held        | login " in said
    [unwritten] = (line for line in said.splitlines() if "Writing was not asked for" in line)
    assert unwritten.startswith("| not checked |")
    assert "lake-write" in unwritten
    assert "planted" not in said.lower()
    assert "add --yes" in cli("doctor", "Planted", "--probe", "--write", status=1)
    assert {method for method, _ in book.yuque.calls} == {"GET"}

    terminal = cli.on_terminal("doctor", "Planted", "--probe", "--write")
    terminal.answer("Write to Planted?", "y")
    assert "| held        | lake-write " in terminal.finish()
    assert len(book.deleted) == 1


def test_a_script_gets_json_and_a_status(cli, book):  # noqa: F811
    book.yuque.inject(401, method="POST", times=None)
    report = json.loads(cli("doctor", "Planted", "--probe", "--write", "--yes", "--json", status=1))
    assert (report["ok"], report["read_only"], report["left"]) == (False, ["yuque"], [])
    assert {row["id"]: row["verdict"] for row in report["rows"]}["download"] == "held"
    assert "do not go together" in cli("doctor", "Planted", "--write", status=2)
