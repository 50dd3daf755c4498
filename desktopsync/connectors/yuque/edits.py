"""Sends an edited page. Yuque has no conditional write, so what slips in is recovered."""

from collections.abc import Callable
from functools import partial
from typing import Any

from desktopsync.connectors.yuque.api import Api, read, together
from desktopsync.connectors.yuque.bodies import Data
from desktopsync.connectors.yuque.entries import version_of
from desktopsync.connectors.yuque.patch import page_behind, patch_lake
from desktopsync.connectors.yuque.patch.body import patch_body
from desktopsync.connectors.yuque.patch.partial import sendable
from desktopsync.connectors.yuque.render import render
from desktopsync.connectors.yuque.replies import Doc, Version, seconds
from desktopsync.connectors.yuque.routes import TYPED_CARDS, Routes, is_plain
from desktopsync.connectors.yuque.rules import check_links, check_page
from desktopsync.core.change import PartlySent, damaged
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.formats.markdown.blocks import same_meaning
from desktopsync.formats.markdown.merge import merge_around

_MOST_MERGES = 2
_CALLS = 3


class PageEdit:
    """`set_aside` makes a document beside this one, from the fields that it is given."""

    def __init__(
        self, api: Api, routes: Routes, path: str, set_aside: Callable[[Data], object]
    ) -> None:
        self._api, self._routes, self._path, self._set_aside = api, routes, path, set_aside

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
            try:
                fields = self._checked(base, shown, edited)
            except ItemRejected as refusal:
                raise self._send_part(base, edited, refusal) from None
            if fields["body"] == base.get("body_lake" if fields["format"] == "lake" else "body"):
                return base
        self._api.meter.check(calls=_CALLS)  # no write that could not be followed up
        merges, over = 0, base
        while True:
            ours, is_usual = self._put(over, fields | visibility(doc))
            data, slipped, is_last = self._read_back(doc, ours)
            if not slipped:
                if (
                    not merges
                    and read(data, Doc).latest_version_id == doc.latest_version_id
                    and self._markdown(data) == shown
                ):
                    raise Transient(msg("Yuque accepted the edit, but does not have it."))
                if is_last and fields["format"] == "markdown":
                    check_whole(data, fields["body"])
                if is_last and not is_usual:
                    self._check_arrived(data, fields["body"])
                return data
            doc, merges = read(data, Doc), merges + 1
            over = theirs = self._version(slipped, base)
            merged = merge_around(shown, edited, self._markdown(theirs))
            if merged is None or merges > _MOST_MERGES or not is_last or doc.has_draft:
                break
            try:  # over their source, which may have rich content that ours lacks
                fields = self._fields(theirs, merged.local)
            except ItemRejected:
                break
            if merged.clashes:
                self._keep_apart(doc, slipped, theirs)
                if same_meaning(merged.local, edited):
                    return data
            # Whoever slips in next started from what we had just written.
            shown, edited = self._markdown(data), merged.local
        self._keep_apart(doc, slipped, theirs)
        return data

    def _checked(self, base: Data, shown: str, edited: str) -> Data:
        check_page(edited, shown)
        return self._fields(base, edited)

    def _send_part(self, base: Data, edited: str, refusal: ItemRejected) -> ItemRejected:
        """Sends the blocks that can go. Returns what to say of the others."""
        shown = page_behind(base, edited, self._api.host)
        part, refused = sendable(shown, edited, partial(self._checked, base, shown), refusal)
        fields = self._fields(base, part)
        data = self.send(base, part)
        meant = self._markdown(data | fields | {"body_lake": fields["body"]})
        if data is base or not same_meaning(self._markdown(data), meant):
            return refused
        return PartlySent(refused, version_of(read(data, Doc)))

    def _put(self, over: Data, fields: Data) -> tuple[int | None, bool]:
        """The version that it made, if Yuque says so, and whether it went the usual way."""
        if fields["format"] == "lake":
            markdown = partial(self._markdown_of_lake, over, fields["body"])
            reply, route = self._routes.put(self._path, over, fields, markdown)
        else:
            reply, route = read(self._api.call("PUT", self._path, fields).data, Data), ""
        if route == "yfm":
            return None, False
        return read(reply, Doc).latest_version_id, route in ("", "lake")

    def _check_arrived(self, data: Data, lake: str) -> None:
        same = same_meaning(self._markdown(data), self._markdown_of_lake(data, lake))
        if not same or (is_plain(data.get("body_lake") or "") and not is_plain(lake, TYPED_CARDS)):
            raise ItemRejected(
                msg("Yuque took the edit, but the document is not as it was sent."),
                remedy=msg("Look at it in a browser. Its history has the version before."),
            )

    def _markdown_of_lake(self, data: Data, lake: str) -> str:
        return self._markdown(data | {"format": "lake", "body_lake": lake})

    def _keep_apart(self, doc: Doc, slipped: Version, theirs: Data) -> None:
        self._set_aside(
            {
                "slug": f"version-{slipped.id}",
                "title": f"{doc.title} (version {slipped.id}, saved at the same time)",
                "format": theirs["format"],
                "body": theirs["body_lake" if theirs["format"] == "lake" else "body"],
                **visibility(doc),
            }
        )

    def _read_back(self, before: Doc, ours: int | None) -> tuple[Data, Version | None, bool]:
        """The document, the version that ours replaced unseen, and whether ours is the latest."""
        get = self._api.get
        answers = together(
            [partial(get, self._path), partial(get, "/doc_versions", doc_id=before.id)], 2
        )
        data, versions = read(answers[0].data, Data), read(answers[1].data, list[Version])
        ids = [version.id for version in versions]  # newest first
        at = ids.index(ours) if ours in ids else 0
        previous = next(iter(versions[at + 1 :]), None)
        if not previous or ours == before.latest_version_id is not None:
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
            body = patch_lake(lake, edited, self._api.host, data["id"], data.get("body") or "")
            return {"format": "lake", "body": body}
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
