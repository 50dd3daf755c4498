"""What stands above an item's body, as HTML. Whatever came from the item is escaped."""

from collections.abc import Sequence
from html import escape
from itertools import groupby, islice

from desktopsync.core.hits import Hit
from desktopsync.core.messages import count, term
from desktopsync.core.shown import PICTURE, Attachment, Shown
from desktopsync.gui.dialogs.opening import may_open
from desktopsync.gui.reader.prepared import PORTRAIT
from desktopsync.text import hits, words
from desktopsync.text.language import shown, tr
from desktopsync.text.reading import title

ACTION = "desktopsync"
"""The scheme of the pane's own links. Cleaned HTML cannot have it."""
PAPERCLIP = f"{PICTURE}paperclip"
FEW = 4

_MOST_ROWS, _MOST_LETTERS = 60, 400
_REORDERING = dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)])
"""With these, "fdp.exe" can pass for "exe.pdf"."""


def action(text: str, name: str, number: int = 0) -> str:
    return f'<a href="{ACTION}:{name}/{number}">{_cut(text, 120)}</a>'


def remark(text: str) -> str:
    return f'<p class="remark">{escape(text)}</p>'


def facts(item: Shown, more: Sequence[tuple[str, str]] = (), *, whole: bool = False) -> str:
    """The title and the fields. Long ones are cut, unless they are wanted `whole`."""
    letters, lines = (None, None) if whole else (_MOST_LETTERS, _MOST_ROWS)
    html = f'<p class="title">{_cut(title(item), letters)}</p>'
    if item.portrait:
        photo = f'<td width="84"><img src="{PORTRAIT}" width="72"></td>'
        html = f'<table width="100%"><tr>{photo}<td valign="middle">{html}</td></tr></table>'
    rows = []
    for name, group in islice(groupby([*item.fields, *more], lambda field: field[0]), lines):
        values = [_cut(shown(value), letters) for _, value in group]
        if lines is not None:
            kept = values[:lines]
            lines = max(1, lines - len(kept))
            values = kept + [tr("and {number} more", number=len(values) - len(kept))] * (
                kept != values
            )
        value = "<br>".join(values)
        label = f'<td class="muted" style="white-space: nowrap">{escape(shown(term(name)))}  </td>'
        rows.append(f"<tr>{label}<td>{_sender(value) if name == 'From' else value}</td></tr>")
    table = (
        f'<table cellspacing="0" cellpadding="1" style="margin-top: 6px">{"".join(rows)}</table>'
    )
    return html + (table.replace("  </td>", "&nbsp;&nbsp;</td>") if rows else "")


def attachments(files: Sequence[Attachment], every: bool) -> str:
    rows = []
    for number, file in enumerate(files[: _MOST_ROWS if every or len(files) == FEW + 1 else FEW]):
        name = file.name if len(file.name) < 100 else f"{file.name[:70]}…{file.name[-25:]}"
        size = words.size(file.size).replace(" ", "&nbsp;")
        opens = [action(tr("Open"), "open", number)] if may_open(file.name) else []
        rows.append(
            _row(
                f'<img src="{PAPERCLIP}" width="14"> {action(name, "preview", number)} '
                f'<span class="muted">{size}</span>',
                " &nbsp; ".join([*opens, action(tr("Save"), "save", number)]),
            )
        )
    if len(files) > 1:
        rest = tr("and {number} more", number=len(files) - len(rows)) * (len(rows) < len(files))
        rest = action(rest, "attachments") if rest and not every else rest
        rows.append(_row(rest, action(tr("Save all"), "save-all")))
    return _panel(rows)


def conversation(messages: Sequence[Hit], at: int, unfolded: bool) -> str:
    """`at` is the one that is being read."""
    if len(messages) < 2:
        return ""
    said = tr("Conversation: {messages}", messages=count(len(messages), "message"))
    rows = [_row(action(f"{'▾' if unfolded else '▸'} {said}", "conversation"), "")]
    first = max(0, min(at - _MOST_ROWS // 2, len(messages) - _MOST_ROWS))
    for number, hit in islice(enumerate(messages if unfolded else ()), first, first + _MOST_ROWS):
        who = hit.who.partition(" <")[0] or hits.title(hit)
        name = f"<b>{_cut(who, 120)}</b>" if number == at else action(who, "message", number)
        date = hits.local_time(hit.date).isoformat(" ", "minutes")[:16]
        rows.append(_row(name, f'<span class="muted">{date}</span>'))
    return _panel(rows)


def _panel(rows: list[str]) -> str:
    table = '<table class="panel" width="100%" cellspacing="0" cellpadding="4">'
    return f"{table}{''.join(rows)}</table>" if rows else ""


def _row(left: str, right: str) -> str:
    return f'<tr><td>{left}</td><td align="right" style="white-space: nowrap">{right}</td></tr>'


def _sender(html: str) -> str:
    name, bracket, address = html.partition(" &lt;")
    return f'<b>{name}</b><span class="muted">{bracket}{address}</span>'


def _cut(text: str, most: int | None) -> str:
    text = text if most is None or len(text) <= most else f"{text[:most]}…"
    return escape(text.translate(_REORDERING))
