"""Labels as tags, and the folders that they stand for."""

from collections.abc import Iterable, Iterator

from desktopsync.connectors.google.api import Denied, GoogleApi
from desktopsync.connectors.google.gmail.replies import Labels, Record
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import DRAFT, FLAGGED, SEEN, Collection, Retag, Tags

ROUTES = (
    ("TRASH", "Trash"),
    ("SPAM", "Spam"),
    ("CHAT", "Chats"),
    ("DRAFT", "Drafts"),
    ("INBOX", "Inbox"),
    ("SENT", "Sent"),
)
_TAGS = {"UNREAD": (), "STARRED": (FLAGGED,), "DRAFT": ("DRAFT", DRAFT)}
READ = frozenset({SEEN})
PLACES = frozenset({"INBOX", "SPAM", "TRASH"})  # Gmail refuses to add two of them
_GMAILS_OWN = {"SENT": "Sent", "DRAFT": "Drafts", "CHAT": "Chats"}


def label_names(api: GoogleApi) -> dict[str, str]:
    return {label.id: label.name for label in api.call("labels.list", Labels, userId="me").labels}


def make_label(api: GoogleApi, name: str) -> None:
    try:
        api.do("labels.create", userId="me", body={"name": name})
    except Denied as error:
        # A conflict may also be with a name that differs, as in its letter case.
        if name not in label_names(api).values():
            raise ItemRejected(
                msg(
                    "The label {name!r} cannot be made. {message}", name=name, message=error.message
                ),
                remedy=msg("Choose a name that is neither taken nor one of Gmail's own."),
            ) from error


def check_retag(collection: Collection, retag: Retag) -> None:
    for tag in sorted(retag.add | retag.remove):
        if tag in _GMAILS_OWN:
            raise ItemRejected(
                msg(
                    "Only Gmail itself moves messages into and out of {folder}.",
                    folder=_GMAILS_OWN[tag],
                ),
                remedy=msg("Undo the change."),
            )
        if tag in _TAGS:
            raise ItemRejected(
                msg("{tag} follows the message's flags, and cannot be set as a label.", tag=tag),
                remedy=msg("Take it out of labels.jsonl, and mark the message in a mail program."),
            )
        # A label that has been deleted is as good as removed.
        if tag in retag.add and tag not in (SEEN, FLAGGED) and tag not in collection.tag_names:
            raise ItemRejected(msg("Gmail has no label for {tag!r}.", tag=tag))
    if len(retag.add & PLACES) > 1:
        raise ItemRejected(msg("A message can be in only one of Inbox, Spam and Trash."))


def labelling(add: Tags, remove: Tags) -> tuple[Tags, Tags]:
    """The labels to add and to remove: the reverse of `retagging`."""

    def labels(tags: Tags, opposite: Tags) -> Tags:
        plain = frozenset("STARRED" if tag == FLAGGED else tag for tag in tags - READ)
        return plain | {"UNREAD"} if SEEN in opposite else plain

    return labels(add, remove), labels(remove, add)


def labels_of(collection: Collection, tags: Tags) -> Tags:
    """For a new message. Tags that Gmail has no label for are left out."""
    labels = labelling(tags, READ - tags)[0].intersection(collection.tag_names) - {"CHAT", "DRAFT"}
    return labels.difference([label for label, _ in ROUTES if label in labels & PLACES][1:])


def retags_of(record: Record) -> Iterator[Retag]:
    """One for each message, because a second with the same revision would not count as newer."""
    changes: dict[str, tuple[list[str], list[str]]] = {}
    for side, group in enumerate((record.labels_added, record.labels_removed)):
        for change in group:
            changes.setdefault(change.message.id, ([], []))[side].extend(change.label_ids)
    for id, (added, removed) in changes.items():
        yield Retag(id, *retagging(added, removed), revision=int(record.id))


def retagging(added: Iterable[str], removed: Iterable[str] = ()) -> tuple[Tags, Tags]:
    """The tags to add and to remove. UNREAD works the other way round from all other labels."""
    gained, lost = tags_of(added), tags_of(removed)
    return gained - READ | READ - lost, lost - READ | READ - gained


def tags_of(labels: Iterable[str]) -> Tags:
    labels = set(labels)
    tags = frozenset(tag for label in labels for tag in _TAGS.get(label, (label,)))
    return tags if "UNREAD" in labels else tags | READ
