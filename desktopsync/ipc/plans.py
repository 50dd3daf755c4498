"""What a sync would do, in the words of both the window and the command line."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from desktopsync.core.messages import count, msg
from desktopsync.core.registry import service
from desktopsync.core.status import Intent, Preview
from desktopsync.text.language import joined, shown, tr
from desktopsync.text.services import title

_HERE = {
    Intent.DOWNLOAD: msg("Download"),
    Intent.ARRANGE: msg("Rename or move on this computer"),
    Intent.RETIRE: msg("Move to Removed/ on this computer"),
}
_HELD = {
    Intent.REFUSED: msg("Cannot be sent"),
    Intent.CONFLICT: msg("Changed on both sides"),
}
_THERE = {
    Intent.MAKE_FOLDER: msg("Make folders on the service"),
    Intent.UPLOAD: msg("Upload"),
    Intent.RETAG: msg("Change flags or labels on the service"),
    Intent.MOVE: msg("Rename or move on the service"),
    Intent.OVERWRITE: msg("Overwrite on the service"),
    Intent.TRASH: msg("Move to the service's trash"),
}
_ERASE = msg("Delete on the service, which has no trash, and keep in Removed/")


class Step(Struct, frozen=True):
    heading: str
    paths: list[str]
    risky: bool


def steps(previews: Sequence[Preview]) -> list[Step]:
    """The mildest come first. Each says whose it is, where that could be in doubt."""
    accounts = len({preview.account for preview in previews}) > 1
    found = []
    for intent, verb in (_HERE | _HELD | _THERE).items():
        for preview in previews:
            if number := preview.counts.get(intent):
                whose = f"{preview.account}, " * accounts + title(preview.service)
                place = f" ({whose})" if len(previews) > 1 else ""
                is_final = intent is Intent.TRASH and not service(preview.service).has_trash
                name = _ERASE if is_final else verb
                heading = tr("{name}: {state}", name=name, state=count(number, "item")) + place
                risky = intent in (Intent.OVERWRITE, Intent.TRASH)
                found.append(Step(heading, _paths(preview, intent), risky))
    return found


def summary(previews: Sequence[Preview]) -> str:
    def total(intents: Iterable[Intent]) -> int:
        return sum(preview.counts.get(intent, 0) for preview in previews for intent in intents)

    here, held, there = map(total, (_HERE, _HELD, _THERE))
    if not (here or held or there):
        return tr("Both sides agree: a sync would change nothing.")
    sent = count(there, "change") if there else tr("nothing")
    made = count(here, "change")
    said = [
        tr("A sync would send {sent} and make {made} on this computer.", sent=sent, made=made)
        if here
        else tr("A sync would send {sent}.", sent=sent)
    ]
    if conflicts := total([Intent.CONFLICT]):
        said.append(tr("It would meet {conflicts}.", conflicts=count(conflicts, "conflict")))
    if waiting := sum(preview.braked for preview in previews):
        said.append(tr("Of the changes, {number:,} would wait for your yes.", number=waiting))
    return joined(said)


def _paths(preview: Preview, intent: Intent) -> list[str]:
    listed = [change for change in preview.changes if change.intent is intent]
    # Mail that is not downloaded yet has only its folder, many times over.
    paths = dict.fromkeys(f"{c.path} ({shown(c.detail)})" if c.detail else c.path for c in listed)
    more = preview.counts[intent] - len(listed)
    return [*paths, tr("and {number:,} more", number=more)] if more > 0 else [*paths]
