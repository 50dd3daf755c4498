"""Counts what a batch of an import has found, alike whether or not a crash came in between."""

from collections import Counter
from collections.abc import Iterable

from desktopsync.core.status import Finding
from desktopsync.formats.mail.saved_mail import ADDED, PRESENT, Skip
from desktopsync.importers.steps import Place
from desktopsync.mirror.names import as_text
from desktopsync.state.job_progress import JobProgress


class BatchCount:
    def __init__(self, progress: JobProgress, adding: Iterable[Skip]) -> None:
        """Make it before the files go into the copy, where after a crash they would seem old."""
        self._progress = progress
        self._earlier = {finding.path: finding for finding in progress.pending()}
        if new := list(map(_finding, adding)):
            progress.set_pending([*self._earlier.values(), *new])

    def finish(self, outcomes: Iterable[Skip], place: Place | None) -> None:
        """Call it inside a transaction."""
        unnamed = Counter[str]()
        for outcome in outcomes:
            earlier = self._earlier.pop(as_text(outcome.where), None) if self._earlier else None
            if earlier and outcome.label == PRESENT:
                outcome = Skip(earlier.label, earlier.path, earlier.detail)
            if outcome.label in (ADDED, PRESENT):
                unnamed[outcome.label] += 1
            else:
                self._progress.note(outcome.label, as_text(outcome.where), outcome.detail)
        for label, number in unnamed.items():
            self._progress.count(label, number)
        self._progress.set_pending(self._earlier.values())
        if place:
            self._progress.advance(place)


def _finding(outcome: Skip) -> Finding:
    return Finding(outcome.label, as_text(outcome.where), outcome.detail)
