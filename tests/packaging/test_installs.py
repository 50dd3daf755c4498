"""Each way of getting the program gives one that works away from the checkout."""

import json
import os
import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from email.message import EmailMessage
from http.client import HTTPConnection
from pathlib import Path

import pytest

from desktopsync.core.errors import EngineGone
from desktopsync.demo.google import GoogleSimulator
from desktopsync.ipc.client import Client
from tests.cli.conftest import daemon_answers
from tests.imports.outlook.items import file, note
from tests.imports.outlook.msg_writer import msg_file
from tests.imports.outlook.pst_writer import Folder, write_pst
from tests.providers.fixtures import internet  # noqa: F401
from tests.providers.microsoft import CLIENT_ID
from tests.rig import dovecot, mailrig  # noqa: F401
from tests.search.test_extract_wrapped import winmail
from tests.support import eventually

ROOT = Path(__file__).parents[2]

pytestmark = [pytest.mark.timeout(600), pytest.mark.xdist_group("packaging")]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_demo(program, tmp_path):
    assert run(program, "--version", cwd=tmp_path).startswith("desktopsync 0.")
    run(program, "auto", "off", cwd=tmp_path)  # needs the template and the migrations
    assert "#interval_s: 300" in (tmp_path / "profile" / "config.yaml").read_text()
    assert "Sample data" in run(program, "demo", "--headless", "--folder", "mail", cwd=tmp_path)
    messages = list(tmp_path.glob("mail/*/Mail/Inbox/*/*"))
    assert messages
    assert all(b"Subject: " in message.read_bytes() for message in messages)
    assert any(
        b"BEGIN:VTIMEZONE" in e.read_bytes() for e in tmp_path.glob("mail/*/Calendar/*/*.ics")
    )
    assert list(tmp_path.glob("mail/*/Contacts/*.vcf"))
    assert list(tmp_path.glob("mail/*/Drive/My Drive/*.txt"))
    assert list(tmp_path.glob("mail/*/Yuque/*/*.md"))
    assert list(tmp_path.glob("mail/*/Yuque/*/.git/refs/heads/main"))


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A new one, with only what the project declares, at the locked versions."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    pins = folder / "pins.txt"
    pins.write_text("\n".join(line.rstrip("\\") for line in lines if "==" in line))

    def install(source):
        run(folder / "bin/pip", "uninstall", "--yes", "desktopsync")
        run(folder / "bin/pip", "install", "--no-compile", "--constraint", pins, source)
        return folder / "bin/desktopsync"

    return folder / "bin/pip", install


def test_a_wheel_works(environment, tmp_path):
    pip, install = environment
    run(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    check_demo(install(*tmp_path.glob("*.whl")), tmp_path)


def test_an_install_from_git_works(environment, tmp_path):
    _, install = environment
    check_demo(install(f"git+{ROOT.as_uri()}"), tmp_path)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    places = ["--distpath", folder / "dist", "--workpath", folder / "build"]
    (clients := folder / "clients").mkdir()
    run(sys.executable, ROOT / "packaging/clients.py", clients, "--microsoft-client-id", CLIENT_ID)
    build = sys.executable, "-m", "PyInstaller", *places, ROOT / "packaging/desktopsync.spec"
    run("env", f"CLIENTS_TO_BUNDLE={clients}", *build)
    return folder / "dist/desktopsync/desktopsync"


def test_the_bundle_works(bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONTZPATH", "")  # as on Windows, which has no zones of its own
    check_demo(bundle, tmp_path)
    documents = bundle.parent.glob("**/discovery_cache/documents/*")
    apis = [
        "admin.directory_v1.json",
        "calendar.v3.json",
        "drive.v3.json",
        "gmail.v1.json",
        "oauth2.v2.json",
        "people.v1.json",
    ]
    assert sorted(document.name for document in documents) == apis
    assert list(bundle.parent.glob("**/tzdata/zoneinfo/Europe/Berlin"))


def test_the_bundle_has_its_notices_and_languages(bundle):
    notices = (bundle.parent / "NOTICES.txt").read_text()
    for title in ("GNU LESSER GENERAL", "\nPython 3.", "\nrequests 2.", "\nlibxcb-cursor0\n"):
        assert title in notices
    assert [file.name for file in bundle.parent.rglob("*.qm")] == ["qtbase_zh_CN.qm"]
    assert list(bundle.parent.glob("_internal/desktopsync/resources/languages/zh_CN/*.toml"))


def test_the_bundle_has_the_clients_that_it_was_given_and_no_other(bundle):
    clients = bundle.parent.glob("_internal/desktopsync/resources/clients/*")
    assert {file.name: file.read_text() for file in clients} == {"microsoft.txt": CLIENT_ID}


@pytest.fixture(scope="module")
def package(bundle):
    """The .deb, unpacked."""
    dist = bundle.parents[1]
    uncompressed = "env", "DPKG_DEB_COMPRESSOR_TYPE=none"
    deb = run(*uncompressed, sys.executable, ROOT / "packaging/installer.py", dist).strip()
    run("dpkg-deb", "--raw-extract", deb, dist / "root")
    return dist / "root"


def test_the_deb_has_a_menu_entry_icons_and_dependencies(package):
    share = package / "usr/share"
    assert run("desktop-file-validate", share / "applications/desktopsync.desktop") == ""
    assert (
        run("identify", "-format", "%w", share / "icons/hicolor/48x48/apps/desktopsync.png") == "48"
    )
    assert "GNU LESSER GENERAL" in (share / "doc/desktopsync/copyright").read_text()
    assert ", libegl1, libgl1, " in (package / "DEBIAN/control").read_text()


def test_the_deb_has_the_service_and_its_user(package, tmp_path):
    unit = (package / "usr/lib/systemd/system/desktopsync.service").read_text()
    assert "ExecStart=/usr/bin/desktopsync daemon\n" in unit
    (tmp_path / "etc").mkdir()
    users = package / "usr/lib/sysusers.d/desktopsync.conf"
    dry_run = ["systemd-sysusers", "--dry-run", f"--root={tmp_path}", users]
    assert "user 'desktopsync'" in subprocess.run(dry_run, capture_output=True, text=True).stderr


def test_the_bundle_has_metrics_but_no_tracing_or_fleet(bundle):
    archive = run(sys.executable, "-m", "PyInstaller.utils.cliutils.archive_viewer", "-lrb", bundle)
    held = archive + " ".join(path.name for path in bundle.parent.glob("_internal/*"))
    packages = set(re.findall(r"(?:^|\s)([a-z]+)", held))
    assert "cryptography" in packages
    assert not packages & {"opentelemetry", "procrastinate", "psycopg"}

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([bundle, "daemon", f"--metrics-port={port}"]) as daemon:
        try:
            eventually(daemon_answers)
            scraper = HTTPConnection("127.0.0.1", port)
            scraper.request("GET", "/metrics")
            assert b"# TYPE desktopsync_" in scraper.getresponse().read()
        finally:
            daemon.terminate()
    assert daemon.returncode == 0


def test_each_lock_holds_the_one_before_it_and_the_apps_has_no_extra():
    locks = runpy.run_path(str(ROOT / "packaging/run"))["LOCKS"]
    app, server, tests = (set(re.findall(r"(?m)^\S+==\S+", p.read_text())) for p in locks)
    assert app < server < tests
    added = {pin.partition("==")[0] for pin in server - app}
    assert {"opentelemetry-sdk", "procrastinate", "prometheus-client", "psycopg"} <= added


def test_the_bundle_looks_up_servers(bundle, internet):  # noqa: F811
    internet.records["shop.test", "MX"] = ["0 mx.hoster.test."]
    internet.records["_imaps._tcp.shop.test", "SRV"] = ["0 0 993 localhost."]
    command = [bundle, "add", "imap", "Work", "--user", "me@shop.test"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert "--host localhost --port 993" in done.stderr
    assert "https://autoconfig.hoster.test/mail/config-v1.1.xml" in internet.heard


def test_programs_that_the_bundle_starts_get_the_systems_libraries(bundle, dovecot, tmp_path):  # noqa: F811
    seen = tmp_path / "seen"
    command = f'printf %s "$LD_LIBRARY_PATH" >{shlex.quote(str(seen))}; echo {mailrig.PASSWORD}'
    server = ["--host", mailrig.HOST, "--port", str(dovecot.imaps), "--ca-file", dovecot.ca_file]
    login = ["--user", dovecot.mailbox(1), "--password-command", command]
    run(bundle, "add", "imap", "Work", *server, *login)
    assert seen.read_text() == os.environ.get("LD_LIBRARY_PATH", "")


def test_the_bundle_searches_inside_attachments(bundle, dovecot):  # noqa: F811
    page = b"BT /F 9 Tf 9 9 Td (Zeppelin) Tj ET"
    pdf = b"""%%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R>> endobj
4 0 obj <</Length %d>> stream\n%b\nendstream endobj
trailer <</Root 1 0 R>>""" % (len(page), page)
    message = EmailMessage()
    message["Subject"] = "Tickets"
    message.set_content("<p>Bon <b>voyage</b></p>", subtype="html")
    message.add_attachment(pdf, "application", "pdf", filename="a.pdf")
    user = dovecot.mailbox(1)
    with dovecot.connect(user) as imap:
        imap.append("INBOX", "", None, bytes(message))
    server = ["--host", mailrig.HOST, "--port", str(dovecot.imaps), "--ca-file", dovecot.ca_file]
    login = ["--user", user, "--password-command", f"echo {mailrig.PASSWORD}"]
    run(bundle, "add", "imap", "Work", *server, *login)
    run(bundle, "sync")
    hits = json.loads(run(bundle, "search", "voyage", "zeppelin", "--json"))
    assert [hit["title"] for hit in hits] == ["Tickets"]


def test_the_bundle_imports_shows_and_exports_with_all_its_readers(bundle, tmp_path):
    (source := tmp_path / "source").mkdir()
    files = [
        file("winmail.dat", winmail(rb"{\rtf1 slate}", b"a.txt", b"gutter")),
        file("b.rtf", rb"{\rtf1 greenhouse}"),
        file("c.txt", "Счёт оплачен полностью, спасибо за покупку".encode("cp1251")),
    ]
    page = {0x1013: b"<style>.a {display: none}</style><p class=a>Hidden</p><p>Roof</p>"}
    write_pst(source / "a.pst", Folder("Inbox", [note("Quote", page, attachments=files)]))
    (source / "b.msg").write_bytes(msg_file(note("Single")))
    run(bundle, "add", "archive", "Old")
    run(bundle, "import", "Old", source)
    assert len(json.loads(run(bundle, "search", "in:anywhere", "--json"))) == 2
    [hit] = json.loads(run(bundle, "search", "gutter greenhouse оплачен", "--json"))
    assert not hit["problem"]
    assert json.loads(run(bundle, "show", hit["path"], "--json"))["html"] == "<p>Roof</p>"
    run(bundle, "export", "Quote", "--format", "pdf", "--to", tmp_path / "quote.pdf")
    assert (tmp_path / "quote.pdf").read_bytes().startswith(b"%PDF")


def test_the_packaged_app_signs_in_syncs_and_searches_with_no_python(package, dovecot, tmp_path):  # noqa: F811
    program = [shutil.which("env"), f"PATH={package}/usr/bin", "desktopsync"]
    server = {"host": mailrig.HOST, "port": dovecot.imaps, "ca_file": dovecot.ca_file}
    with (
        GoogleSimulator() as google,
        subprocess.Popen([ROOT / "tests/rig/desktop.sh", *program]) as desktop,
    ):
        try:
            google.add_user("me@example.com").deliver(b"Subject: Zeppelin\r\n\r\nAll aboard")
            secrets = google.write_client_file(tmp_path / "client.json")
            eventually(daemon_answers)
            client = Client()
            client.add_imap("Work", user=dovecot.mailbox(5), password=mailrig.PASSWORD, **server)
            sign_in = client.begin_add_google("Home", client_secrets=secrets, api_url=google.url)
            google.approve(sign_in.url, "me@example.com")
            client.finish_sign_in(sign_in)
            eventually(
                lambda: {a.name: a.items for a in client.accounts()} == {"Work": 5, "Home": 1}
            )

            # A new engine has only the keyring to get the logins from.
            with client.subscribe() as updates, suppress(EngineGone):
                client.shut_down()
                list(updates)
            eventually(daemon_answers)
            assert [check for check in client.check_up() if check.fault] == []
            client.index()
            hits = json.loads(run(*program, "search", "aboard", "--json"))
            assert [hit["title"] for hit in hits] == ["Zeppelin"]
            assert desktop.poll() is None
            assert not (client.profile.log_dir / "app.log").exists()
        finally:
            desktop.terminate()
    eventually(lambda: not daemon_answers())
