"""Takes one service through its assumptions, stage by stage."""

import logging
import secrets
from collections.abc import Callable
from contextlib import closing
from itertools import dropwhile

from desktopsync.core import errors
from desktopsync.core.errors import SyncError, Throttled, Transient
from desktopsync.core.messages import msg
from desktopsync.core.probing import (
    Assumption,
    HasProbe,
    Leftover,
    NotChecked,
    Probe,
    ProbeRow,
    Stage,
    Trial,
    Untrue,
    Verdict,
)
from desktopsync.core.registry import ServiceSpec
from desktopsync.core.source import Source, Writable
from desktopsync.daemon.probe.items import item_name
from desktopsync.daemon.probe.listing import Memory
from desktopsync.daemon.probe.privacy import without_private_text
from desktopsync.daemon.probe.reading import Reading
from desktopsync.daemon.probe.writing import ReadOnly, Writing
from desktopsync.net.quota import Meter
from desktopsync.text.probing import NEEDS_WRITE

log = logging.getLogger(__name__)

_LONGEST_WAIT_S, _RETRY_S = 20, 2
_STOPPING = (
    *(errors.NeedsLogin, errors.KeyringUnavailable, errors.ServiceOff, errors.BadInput),
    *(errors.Throttled, errors.Unavailable, errors.Interrupted),
)
"""These say nothing of an assumption, and trying on could get the account locked."""


class ServiceProbe:
    def __init__(self, spec: ServiceSpec, source: Source, meter: Meter) -> None:
        self.service, self._meter = spec.name, meter
        self.rows: list[ProbeRow] = []
        self.left: Leftover | None = None
        self.read_only = self.stopped = False
        trial = Trial(memory := Memory(), secrets.token_hex(4))
        self._probe = source.probe(trial) if isinstance(source, HasProbe) else Probe(trial)
        self.provider = self._probe.provider
        self._reading = Reading(source, self._probe, memory, online=spec.lists_online)
        self._writing: Writing | None = None
        if isinstance(source, Writable):
            self._writing = Writing(spec, source, meter, self._probe, memory, self._reading)
        self._obstacle = ""
        """Why no more is checked."""

    def run(self, *, write: bool, read_only: bool) -> None:
        general = self._reading.assumptions() + (
            self._writing.assumptions() if self._writing else []
        )
        wanted = [each for each in general if each.id not in self._probe.omits]
        wanted += self._probe.assumptions()
        name = item_name(self._probe.trial.mark)
        with closing(self._probe):
            try:
                for stage in Stage:
                    if stage is Stage.READY and self._writing and not self._obstacle:
                        self._obstacle = self._before_writing(self._writing, write, read_only)
                        if not self._obstacle:
                            log.info("The probe of %s makes an item called %s.", self.service, name)
                    self.rows += [self._row(each) for each in wanted if each.stage is stage]
            finally:
                if self._writing and (not self._writing.clean_up() or self._trash_in_doubt()):
                    self.left = Leftover(self.service, name)

    def _trash_in_doubt(self) -> bool:
        """The service said that it had trashed the item, and what followed did not agree."""
        rows = list(dropwhile(lambda row: row.id != "trash", self.rows))
        disagreed = any(row.needed and row.verdict is Verdict.FAILED for row in rows)
        return disagreed and rows[0].verdict is Verdict.HELD

    def _before_writing(self, writing: Writing, write: bool, read_only: bool) -> str:
        def prepare() -> None:
            if read_only:
                raise ReadOnly
            writing.prepare()

        return self._outcome(prepare, reads=True)[1] if write else NEEDS_WRITE

    def _row(self, each: Assumption) -> ProbeRow:
        if self._obstacle:
            verdict, note = Verdict.NOT_CHECKED, self._obstacle
        elif each.costly and self._meter.calls_per_day:
            verdict, note = Verdict.NOT_CHECKED, msg("The plan has few calls to spare.")
        else:
            verdict, note = self._outcome(each.check, reads=each.stage is Stage.READ)
            is_basic = each.id in ("create", "trash") or not self._probe.trial.collections
            if is_basic and verdict is Verdict.FAILED:
                self._obstacle = msg("The step before it failed.")
        return ProbeRow(self.service, each.id, each.text, verdict, each.needed, note)

    def _outcome(self, check: Callable[[], str | None], *, reads: bool) -> tuple[Verdict, str]:
        try:
            return Verdict.HELD, (self._patiently(check) if reads else check()) or ""
        except Untrue as untrue:
            return Verdict.FAILED, untrue.args[0]
        except NotChecked as reason:
            if isinstance(reason, ReadOnly):
                self.read_only, self._obstacle = True, reason.args[0]
            return Verdict.NOT_CHECKED, reason.args[0]
        except _STOPPING as error:
            self.stopped, self._obstacle = True, msg("The probe had stopped.")
            return Verdict.NOT_CHECKED, without_private_text(error)
        except SyncError as error:
            return Verdict.FAILED, without_private_text(error)
        except Exception as bug:  # a reply that nobody foresaw is just what is looked for
            log.exception("A check of %s went wrong.", self.service)
            return Verdict.FAILED, msg(
                "The reply could not be handled ({kind}).", kind=type(bug).__name__
            )

    def _patiently(self, check: Callable[[], str | None]) -> str | None:
        """A passing fault proves nothing, and POP3 may want a short pause between logins."""
        try:
            return check()
        except Throttled as error:
            if (wait_s := error.until - self._meter.clock.now()) > _LONGEST_WAIT_S:
                raise
            self._meter.clock.wait(self._meter.halt, wait_s + 1)
        except Transient:
            self._meter.clock.wait(self._meter.halt, _RETRY_S)
        return check()
