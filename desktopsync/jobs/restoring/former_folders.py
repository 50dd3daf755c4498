"""Where folders, calendars and books were before the lines that a restore reverses."""

from desktopsync.state.restore_past import Wanted
from desktopsync.state.restore_plan import RestoreItem, RestorePlan

FormerFolders = dict[tuple[int, str], Wanted]
"""By collection and id, from the top down."""


def former_folders(plan: RestorePlan) -> FormerFolders:
    """Of each, what its oldest line says. Traces are numbered from the newest line back."""
    folders, after = {}, 0
    while traces := plan.past.traces_after(after, 1000):
        for trace, _, _ in traces:
            after, wanted = trace.number or 0, trace.wanted
            if not (wanted and wanted.before and wanted.path.endswith("/")):
                continue
            if plan.has(f"{wanted.path}\n{after}"):  # which a search leaves out
                is_top = wanted.before.collection and wanted.path.count("/") == 2
                id = wanted.before.id or ("" if is_top else wanted.path)
                folders[wanted.before.collection, id] = Wanted(wanted.path, moves=True)
    return dict(sorted(folders.items(), key=lambda pair: pair[1].path))


def passing_names(items: list[RestoreItem], former: FormerFolders) -> set[str]:
    """The directories that a folder had only after the one that it goes back to."""
    named = {item.path for item in items if item.path.endswith("/") and item.wanted.before}
    return {path[:-1] for path in named - {wanted.path for wanted in former.values()}}
