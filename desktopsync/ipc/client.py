"""The one client of the engine, for the window, the command line and other programs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from desktopsync.core import errors
from desktopsync.core.accounts import Sending
from desktopsync.core.old_mail import OldMail
from desktopsync.core.probing import ProbeReport
from desktopsync.core.settings import HookForm, Settings
from desktopsync.core.status import (
    AccountStatus,
    Check,
    Conflict,
    Fault,
    Keep,
    Overview,
    Preview,
    Problem,
    Stats,
    TaskStatus,
)
from desktopsync.core.tasks import Priority
from desktopsync.ipc.accounts import AccountCalls
from desktopsync.ipc.archives import ArchiveCalls
from desktopsync.ipc.calling import Call, StrPath, Subscription
from desktopsync.ipc.exporting import ExportCalls
from desktopsync.ipc.history import HistoryCalls
from desktopsync.ipc.library import LibraryCalls
from desktopsync.ipc.reading import ReadingCalls


class Client(AccountCalls, ArchiveCalls, ExportCalls, HistoryCalls, LibraryCalls, ReadingCalls):
    """Talks to the engine of `profile`, whichever is running at the time of each call.

    It may be used from any thread. Methods raise the errors of `desktopsync.core.errors`:
    EngineGone if no engine answers, BadInput for an unknown name or id.
    """

    def overview(self) -> Overview:
        return self._ask(Overview, "overview")

    def accounts(self) -> list[AccountStatus]:
        return self._ask(list[AccountStatus], "accounts")

    def queue(self) -> list[TaskStatus]:
        """Unfinished tasks, running ones first."""
        return self._ask(list[TaskStatus], "queue")

    def history(self) -> list[TaskStatus]:
        """Finished tasks, newest first."""
        return self._ask(list[TaskStatus], "history")

    def problems(self) -> list[Problem]:
        """Dismissed ones too."""
        return self._ask(list[Problem], "problems")

    def conflicts(self) -> list[Conflict]:
        """Those that wait, and then those that were settled, newest first."""
        return self._ask(list[Conflict], "conflicts")

    def resolve(self, id: str, keep: Keep) -> TaskStatus:
        """Answer a waiting conflict. The task carries it out; what loses is kept in Removed/."""
        return self._ask(TaskStatus, "resolve", id=id, keep=keep)

    def dismiss(self, id: str | None = None) -> None:
        """Dismiss a problem or a settled conflict; with no id, every settled conflict.

        No file is touched. A problem stays counted, and returns if its item or its cause changes.
        """
        self._tell("dismiss", id=id)

    def bring_back(self, id: str) -> None:
        """A dismissed problem needs attention again."""
        self._tell("bring_back", id=id)

    def preview(
        self,
        name: str | None = None,
        *,
        full: bool = False,
        collection: str | None = None,
        as_if: Mapping[str, Sending | None] | None = None,
    ) -> list[Preview]:
        """List both sides and say what `sync` would do. No file and no service is changed.

        `as_if` stands in for the two-way settings of the services that it names.
        """
        return self._ask(
            list[Preview], "preview", name=name, full=full, collection=collection, as_if=as_if
        )

    def stats(self) -> Stats:
        return self.overview().stats

    def subscribe(self) -> "Subscription":
        """Follow the engine. Subscribe before `sync` to miss nothing of its tasks."""
        return Subscription(Call(self, "subscribe", {}))

    def sync(
        self,
        name: str | None = None,
        *,
        full: bool = False,
        collection: str | None = None,
        priority: Priority = Priority.MANUAL,
    ) -> list[TaskStatus]:
        """Queue a sync of one account, or of every enabled one, and return its tasks at once.

        A request merges into an unfinished task for the same work. It does not lift a pause.
        """
        return self._ask(
            list[TaskStatus], "sync", name=name, full=full, collection=collection, priority=priority
        )

    def unpublished(self, name: str) -> list[str]:
        """The files of an account's books that are saved but not committed, as "Book/Page.md"."""
        return self._ask(list[str], "unpublished", name=name)

    def publish(self, name: str, message: str = "") -> list[TaskStatus]:
        """Commit those files, and queue the sync that sends them. It needs two-way sync."""
        return self._ask(list[TaskStatus], "publish", name=name, message=message)

    def verify(self, name: str | None = None, accept_losses: bool = False) -> list[TaskStatus]:
        """Queue a check of each source. Each task ends with a report, and queues any repair.

        With `accept_losses`, the losses that an earlier check found are taken off the record.
        """
        return self._ask(list[TaskStatus], "verify", name=name, accept_losses=accept_losses)

    def old_mail(self) -> list[OldMail]:
        """What Thunderbird, Apple Mail and Outlook keep on this computer, to import."""
        return self._ask(list[OldMail], "old_mail")

    def pause(self, name: str | None = None) -> None:
        """Pause one account, or everything, until `resume`, across restarts."""
        self._tell("pause", name=name)

    def resume(self, name: str | None = None) -> None:
        """Lift every pause on one account, or every pause there is."""
        self._tell("resume", name=name)

    def cancel(self, name: str | None = None) -> None:
        """Cancel the tasks of one account, or all tasks. What has arrived stays."""
        self._tell("cancel", name=name)

    def pause_task(self, task: int) -> None:
        self._tell("pause_task", task=task)

    def resume_task(self, task: int) -> None:
        self._tell("resume_task", task=task)

    def cancel_task(self, task: int) -> None:
        self._tell("cancel_task", task=task)

    def retry(self, id: int | str) -> TaskStatus:
        """Try a task (by its number) or a problem (by its id) again now."""
        return self._ask(TaskStatus, "retry", id=str(id))

    def clear_history(self) -> None:
        self._tell("clear_history")

    def set_auto_sync(self, on: bool) -> None:
        self._tell("set_auto_sync", on=on)

    def settings(self) -> Settings:
        return self._ask(Settings, "settings")

    def put_setting(self, path: Sequence[str], value: object) -> None:
        """Save and apply one, such as `("app", "theme")`. None gives it its default."""
        self._tell("put_setting", path=path, value=value)

    def proxies(self) -> dict[str, str]:
        """The engine's proxies for "https" and "mail", without passwords. Empty: there is none."""
        return self._ask(dict[str, str], "proxies")

    def set_metered(self, on: bool) -> None:
        """Tell the engine whether the network is metered. It cannot find out by itself."""
        self._tell("set_metered", on=on)

    def sync_anyway(self) -> None:
        """Stop holding back on this metered network, until the network changes."""
        self._tell("sync_anyway")

    def connect_alerts(self, form: HookForm, url: str) -> None:
        """Save the address of the alerts' webhook, once it has taken a test message."""
        self._tell("connect_alerts", form=form, url=url)

    def test_alerts(self) -> None:
        self._tell("test_alerts")

    def disconnect_alerts(self) -> None:
        self._tell("disconnect_alerts")

    def check_up(self) -> list[Check]:
        """Try the settings, the keyring, and each enabled account's folder and logins."""
        return self._ask(list[Check], "check_up")

    def probe(self, name: str, *, write: bool = False) -> ProbeReport:
        """Try what is assumed of an account's provider. The report holds no private text.

        With `write` it makes, changes and trashes one item of its own in each service, without
        asking. Look at the report's `left` afterwards.
        """
        return self._ask(ProbeReport, "probe", name=name, write=write)

    def write_support_file(self, path: StrPath) -> None:
        """Run `check_up`, and save JSON that holds no secret, content, name or address."""
        from desktopsync.ipc import support

        try:
            checks = self.check_up()
        except errors.EngineGone as error:
            checks = [Check("engine", fault=Fault.of(error))]
        support.write(Path(path).expanduser(), self, checks)

    def shut_down(self) -> None:
        """Ask the engine to stop. Its unfinished tasks go on when it next starts."""
        self._tell("shut_down")
