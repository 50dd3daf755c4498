"""Changing the labels of messages, and moving them to the trash, in as few units as can be."""

from collections import defaultdict
from collections.abc import Iterator

from desktopsync.connectors.google.api import Denied, GoogleApi, Refused
from desktopsync.connectors.google.gmail.labels import PLACES, label_names, labelling
from desktopsync.core.change import Discard, Pushed, Receipt
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import Failed, Gone, Retag, Tags
from desktopsync.net.quota import Meter

MOST_IDS = 1000


class Retagger:
    def __init__(self, api: GoogleApi, meter: Meter) -> None:
        self._api, self._meter = api, meter

    def retag(self, retags: list[Retag]) -> Iterator[Receipt]:
        groups: defaultdict[tuple[Tags, Tags], list[str]] = defaultdict(list)
        for retag in retags:
            groups[retag.add, retag.remove].append(retag.id)
        for tags, ids in groups.items():
            for start in range(0, len(ids), MOST_IDS):
                yield from self._modify(ids[start : start + MOST_IDS], *labelling(*tags))

    def discard(self, discards: list[Discard]) -> Iterator[Receipt]:
        """A label costs less than `messages.trash`, but a draft takes none."""
        trash = frozenset({"TRASH"})
        drafts = {change.id for change in discards if "DRAFT" in (change.entry.tags or ())}
        others = [change.id for change in discards if change.id not in drafts]
        yield from self.retag([Retag(id, trash, PLACES - trash) for id in others])
        for id in drafts:
            try:
                self._api.do("messages.trash", userId="me", id=id)
                yield Pushed(id)
            except (Denied, ItemRejected) as error:
                yield _unchanged(id, error)

    def _modify(self, ids: list[str], add: Tags, remove: Tags) -> Iterator[Receipt]:
        """It may be repeated: adding a label that is there, or removing none, is no error."""
        prices = self._meter.limits.prices
        singly = len(ids) * prices.get("messages.modify", 1) < prices.get("messages.batchModify", 1)
        for part in [[id] for id in ids] if singly else [ids]:
            try:
                self._send(part, add, remove)
                yield from map(Pushed, part)
            except Refused as error:
                yield from self._after_refusal(part, add, remove, error)
            except (Denied, ItemRejected) as error:
                yield from (_unchanged(id, error) for id in part)

    def _send(self, ids: list[str], add: Tags, remove: Tags) -> None:
        if not add | remove:  # Gmail refuses a call that changes nothing
            return
        body = {"addLabelIds": sorted(add), "removeLabelIds": sorted(remove)}
        if len(ids) == 1:
            self._api.do("messages.modify", userId="me", id=ids[0], body=body)
        else:
            self._api.do("messages.batchModify", userId="me", body=body | {"ids": ids})

    def _after_refusal(
        self, ids: list[str], add: Tags, remove: Tags, error: Refused
    ) -> Iterator[Receipt]:
        """Gmail does not say whether a label or a message is at fault, nor which."""
        labels = label_names(self._api)
        if add.difference(labels):
            deleted = ItemRejected(msg("A label for this message has been deleted in Gmail."))
            yield from (Failed(id, deleted) for id in ids)
        elif deleted_too := remove.difference(labels):
            yield from self._modify(ids, add, remove - deleted_too)
        elif half := len(ids) // 2:
            yield from self._modify(ids[:half], add, remove)
            yield from self._modify(ids[half:], add, remove)
        else:
            yield _unchanged(ids[0], error)


def _unchanged(id: str, error: Denied | ItemRejected) -> Receipt:
    if isinstance(error, Refused) and error.status == 404:
        return Gone(id)
    return Failed(id, ItemRejected(error.message, remedy=error.remedy))
