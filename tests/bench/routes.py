"""The three ways to use the product, with the same methods. Each returns when the result shows."""

import contextlib
import json
import subprocess
import time

from desktopsync.core.tasks import State
from desktopsync.ipc import errands, plans
from tests.bench.harness import PROGRAM, daemon, environment
from tests.bench.window import dressed_qt
from tests.rig.mailrig import HOST, PASSWORD

PATIENCE_S = 300


class Cli:
    """Cold commands, with no engine running."""

    def __init__(self, stack, profile):
        self.profile = profile

    @contextlib.contextmanager
    def aside(self):
        """A client, for what is not timed."""
        with daemon(self.profile) as (client, _):
            yield client

    def run(self, *words):
        options = {"env": environment(self.profile), "stdin": subprocess.DEVNULL, "text": True}
        done = subprocess.run([PROGRAM, *words], capture_output=True, **options)
        assert not done.returncode, (words, done.stdout[-2000:], done.stderr[-2000:])
        return done.stdout

    def add(self, name, world):
        server = f"--host={HOST}", f"--port={world.port}", f"--ca-file={world.server.ca_file}"
        login = f"--user={world.user}", f"--password-command=echo {PASSWORD}"
        self.run("add", "imap", name, *server, *login)

    def sync(self):
        self.run("sync", "--no-index")

    def index(self):
        self.run("sync")

    def dry_run(self, name):
        return self.run("sync", name, "--dry-run")

    def search(self, query):
        return self.run("search", query, "--json").count('"removed"')

    def items(self):
        return sum(account["items"] for account in json.loads(self.run("status", "--json")))

    def rows(self, page):
        return len(json.loads(self.run(page, "--json")))

    def verify(self, name):
        return self.run("verify", name)

    def import_from(self, name, path):
        return self.run("import", name, path)

    def restore(self, origin, to):
        return self.run("restore", origin, to, "--yes")

    def remove(self, name):
        self.run("remove", name, "--erase")


class Python:
    """The client of a running engine, which indexes by itself while it syncs."""

    def __init__(self, stack, profile):
        self.client, _ = stack.enter_context(daemon(profile))

    def aside(self):
        return contextlib.nullcontext(self.client)

    def finish(self, request):
        with self.client.subscribe() as updates:
            waiting, ended = {task.id for task in request()}, {}
            while waiting - ended.keys():
                update = updates.next(PATIENCE_S)
                for task in (*update.tasks, *(update.history or ())):
                    if task.id in waiting:
                        assert not task.error, task
                        if task.state is State.COMPLETED:
                            ended[task.id] = task
        return list(ended.values())

    def errand(self, request):
        return errands.outcome(self.finish(request))

    def add(self, name, world):
        world.add(self.client, name)

    def sync(self):
        self.finish(self.client.sync)

    def index(self):
        self.client.index()

    def dry_run(self, name):
        return plans.summary(self.client.preview(name))

    def search(self, query):
        return len(self.client.search(query).hits)

    def items(self):
        return sum(account.items for account in self.client.accounts())

    def rows(self, page):
        return len(getattr(self.client, page)())

    def verify(self, name):
        return self.errand(lambda: self.client.verify(name))

    def import_from(self, name, path):
        return self.errand(lambda: [self.client.import_from(name, path)])

    def restore(self, origin, to):
        self.finish(lambda: self.client.restore(origin, to, dry_run=True))  # as the others do
        return self.errand(lambda: self.client.restore(origin, to))

    def remove(self, name):
        self.client.remove(name, erase=True)


class Window(Python):
    """Clicks and keys, on such an engine. Indexing has no button."""

    def __init__(self, stack, profile):
        self.qt = dressed_qt()
        from desktopsync.gui.shell.app import App
        from tests.gui.person import Person

        super().__init__(stack, profile)
        self.app = App(profile, None)
        stack.callback(self.app.close)
        self.person, self.window = Person(self, self.app), self.app.window
        self.person.until(lambda: self.app.bridge.view.connected)

    def waitUntil(self, check, timeout):
        """What Person needs of pytest-qt, which looks only every 10 ms."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            self.qt.processEvents()
            with contextlib.suppress(AssertionError):
                if check() is not False:
                    return
            assert time.monotonic() < deadline, self.person.text()
            time.sleep(0.002)

    @contextlib.contextmanager
    def aside(self):
        yield self.client
        bridge, accounts = self.app.bridge, self.client.accounts()
        now = {account.name for account in accounts}, len(self.client.queue())
        self.person.until(lambda: (bridge.view.accounts.keys(), len(bridge.view.queue)) == now)

    def choose(self, name, entry):
        self.window.show_page("accounts")
        self.person.choose("More actions", entry, self.person.card(name))

    def dismissed(self, once_it_says):
        self.person.until(lambda: self.person.dialog and once_it_says in self.person.text())
        said = self.person.text()
        self.person.dialog.reject()
        return said

    def add(self, name, world):
        self.person.fill_in_imap(name, world.server, world.user)
        self.person.click("Add account")
        self.person.until(lambda: not self.person.dialog)
        self.person.card(name)

    def sync(self):
        self.person.sync()

    def dry_run(self, name):
        """The window previews whatever would send more."""
        self.choose(name, "Two-way sync…")
        self.person.until(lambda: self.person.dialog)
        self.person.click("Send deletions too")
        self.person.click("Preview")
        self.person.until(lambda: self.person.dialog.confirm.text() == "Turn on")
        return self.dismissed("")

    def search(self, query):
        self.window.find_something()
        page = self.window.library
        page.box.insert(query)
        self.person.until(lambda: page.answered == query and page.finder.totals)
        self.window.repaint()
        return page.list.model().rowCount()

    def items(self):
        self.window.show_page("accounts")
        self.window.repaint()
        return sum(account.items for account in self.app.bridge.view.accounts.values())

    def rows(self, page):
        self.window.show_page(page)
        count = self.person.until(getattr(self.window, page).table.model.rowCount)
        self.window.repaint()
        return count

    def verify(self, name):
        self.choose(name, "Verify that the copy is intact")
        return self.dismissed("Finished")

    def import_from(self, name, path):
        self.choose(name, "Import…")
        self.person.drop(path)
        self.person.click("Import")
        return self.dismissed("Finished")

    def restore(self, origin, to):
        from PySide6.QtWidgets import QComboBox

        self.choose(origin, "Move to another account…")
        self.person.find(QComboBox, "Into").setCurrentText(to)
        self.person.click("Preview")
        self.person.click("Upload")
        return self.dismissed("Finished")

    def remove(self, name):
        self.choose(name, "Remove…")
        self.person.click("Erase the copy for good")
        self.person.click("Remove and erase")
        self.person.until(lambda: name not in self.app.bridge.view.accounts)


ROUTES = {"cli": Cli, "python": Python, "window": Window}
