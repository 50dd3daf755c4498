"""Why a server has refused a write. Its status says little: each has its own for the same cause."""

from desktopsync.connectors.dav.errors import Answer, error_of
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg

_UID_CONFLICTS = {"no-uid-conflict", "unique-scheduling-object-resource"}
_INVALID = "valid-calendar", "valid-address", "supported-calendar-data", "supported-address-data"


def is_uid_taken(answer: Answer) -> bool:
    in_words = b"with uid already exists" in answer.body  # Nextcloud
    return in_words or bool(answer.conditions & _UID_CONFLICTS)


def read_only(name: str) -> ItemRejected:
    return ItemRejected(
        msg("This account may only read {name}.", name=name),
        remedy=msg("Undo the change here, or ask the owner for the right to write."),
    )


def wrong_kind(name: str) -> ItemRejected:
    return ItemRejected(
        msg(
            "{name} does not take this kind of item: an event, a task or a journal entry.",
            name=name,
        ),
        remedy=msg("Move the file to a calendar that does."),
    )


def refusal(answer: Answer, name: str) -> ItemRejected | Transient:
    """`name` is that of the collection."""
    conditions = answer.conditions
    if is_uid_taken(answer):
        return ItemRejected(
            msg("{name} has another item with the same UID.", name=name),
            remedy=msg("Undo the change here, or delete one of the two."),
        )
    if "supported-calendar-component" in conditions:
        return wrong_kind(name)
    if "need-privileges" in conditions:
        return read_only(name)
    if answer.status == 413 or "max-resource-size" in conditions:
        return ItemRejected(
            msg("The file is larger than the server allows."),
            remedy=msg("Take a picture or an attachment out of it."),
        )
    if answer.status == 507:
        return ItemRejected(
            msg("The account's storage on the server is full."),
            remedy=msg("Make room there."),
            soon=True,
        )
    if answer.status == 423:
        return Transient(msg("Another program is writing to {name}.", name=name))
    if answer.status in (400, 412, 415, 422) or any(c.startswith(_INVALID) for c in conditions):
        return ItemRejected(
            msg("The server does not accept what the file says."),
            remedy=msg("Correct the file, or export it again."),
        )
    return error_of(answer)
