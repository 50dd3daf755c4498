"""Sends an edited page. Yuque has no conditional write, so what slips in is recovered."""

from collections.abc import Callable
from functools import partial
from typing import Any

from desktopsync.connectors.yuque.api import Api, read, together
from desktopsync.connectors.yuque.bodies import Data
from desktopsync.connectors.yuque.patch import patch_lake
from desktopsync.connectors.yuque.patch.body import patch_body
from desktopsync.connectors.yuque.render import render
from desktopsync.connectors.yuque.replies import Doc, Version, seconds
from desktopsync.connectors.yuque.rules import check_links, check_page
from desktopsync.core.change import damaged
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.formats.markdown.blocks import same_meaning
from desktopsync.formats.markdown.merge import merge_markdown

_MOST_MERGES = 2
_CALLS = 3


class PageEdit:
    """`set_aside` makes a document beside this one, from the fields that it is given."""

    def __init__(self, api: Api, path: str, set_aside: Callable[[Data], object]) -> None:
        self._api, self._path, self._set_aside = api, path, set_aside

    def send(self, base: Data, edited: str, source: Data | None = None) -> Data:
        """Returns the document as Yuque has it afterwards.

        `source` is the format and body of an older version, which are sent as they are.
        """
        shown, doc = self._markdown(base), read(base, Doc)
        if same_meaning(shown, edited):
            return base
        if source:
            # Yuque guards rich text against Markdown. The copy has that rich text.
            is_guarded = doc.format == "lake" != source["format"]
            fields: Data = source | ({"_force_asl": 1} if is_guarded else {})
        else:
            check_page(edited, shown)
            fields = self._fields(base, edited)
        self._api.meter.check(calls=_CALLS)  # no write that could not be followed up
        merges = 0
        while True:
            ours = self._api.call("PUT", self._path, fields | visibility(doc)).data
            data, slipped, is_last = self._read_back(doc, read(ours, Doc))
            if not slipped:
                if (
                    not merges
                    and read(data, Doc).latest_version_id == doc.latest_version_id
                    and self._markdown(data) == shown
                ):
                    raise Transient(msg("Yuque accepted the edit, but does not have it."))
                if is_last and fields["format"] == "markdown":
                    check_whole(data, fields["body"])
                return data
            doc, merges = read(data, Doc), merges + 1
            theirs = self._version(slipped, base)
            merged = merge_markdown(shown, edited, self._markdown(theirs))
            if merged is None or merges > _MOST_MERGES or not is_last or doc.has_draft:
                break
            try:  # over their source, which may have rich content that ours lacks
                fields = self._fields(theirs, merged)
            except ItemRejected:
                break
            # Whoever slips in next started from what we had just written.
            shown, edited = self._markdown(data), merged
        self._set_aside(
            {
                "slug": f"version-{slipped.id}",
                "title": f"{doc.title} (version {slipped.id}, saved at the same time)",
                "format": theirs["format"],
                "body": theirs["body_lake" if theirs["format"] == "lake" else "body"],
                **visibility(doc),
            }
        )
        return data

    def _read_back(self, before: Doc, ours: Doc) -> tuple[Data, Version | None, bool]:
        """The document, the version that ours replaced unseen, and whether ours is the latest."""
        get = self._api.get
        answers = together(
            [partial(get, self._path), partial(get, "/doc_versions", doc_id=before.id)], 2
        )
        data, versions = read(answers[0].data, Data), read(answers[1].data, list[Version])
        ids = [version.id for version in versions]  # newest first
        at = ids.index(ours.latest_version_id) if ours.latest_version_id in ids else 0
        previous = next(iter(versions[at + 1 :]), None)
        if not previous or ours.latest_version_id == before.latest_version_id is not None:
            return data, None, True
        if before.latest_version_id:
            unseen = previous.id > before.latest_version_id
        else:
            unseen = seconds(previous.created_at) > seconds(before.published_at)
        return data, previous if unseen else None, at == 0

    def _version(self, version: Version, base: Data) -> Data:
        """In the shape of a document."""
        found = read(self._api.get(f"/doc_versions/{version.id}").data, Data)
        lake = found.get("body_asl") or ""
        return base | {
            "format": found.get("format") or ("lake" if lake else "markdown"),
            "body": found.get("body_md") or found.get("body") or "",
            "body_lake": lake,
        }

    def _markdown(self, data: Data) -> str:
        return render(data, self._api.host).markdown

    def _fields(self, data: Data, edited: str) -> dict[str, Any]:
        if data.get("format") == "markdown":
            held = data.get("body") or ""
            body = patch_body(held, edited, lambda text: self._markdown(data | {"body": text}))
            check_links(body, held)
            return {"format": "markdown", "body": body}
        if data.get("format") == "lake" and isinstance(lake := data.get("body_lake"), str) and lake:
            return {"format": "lake", "body": patch_lake(lake, edited, self._api.host, data["id"])}
        raise ItemRejected(
            msg("Yuque keeps this document in a form that Markdown would destroy."),
            remedy=msg("Undo the edit, and make it in a browser."),
        )


def check_whole(data: Data, sent: str) -> None:
    """Yuque may write Markdown anew, so only a body that is cut short is known to be wrong."""
    stored = (data.get("body") or "").rstrip()
    if data.get("format") == "markdown" and sent.rstrip() != stored and sent.startswith(stored):
        raise damaged()


def visibility(doc: Doc) -> Data:
    """Left out of a write, it may be reset."""
    return {} if doc.public is None else {"public": doc.public}
