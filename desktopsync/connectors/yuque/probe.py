"""What is assumed of Yuque, in few enough calls for a plan with 50 a day."""

from datetime import UTC, datetime
from html import escape

from msgspec.structs import replace

from desktopsync.connectors.yuque.api import Api, read, refusable
from desktopsync.connectors.yuque.bodies import Bodies, Data
from desktopsync.connectors.yuque.books import BookList
from desktopsync.connectors.yuque.entries import facts_of, version_of
from desktopsync.connectors.yuque.replies import PUBLIC, Doc, seconds
from desktopsync.connectors.yuque.routes import write
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Entry, Failed
from desktopsync.core.probing import Assumption, NotChecked, Probe, Stage, Trial, expect

_COLOUR = "#DF2A3F"
_LARGEST_ATTACHMENT = 5_000_000


class YuqueProbe(Probe):
    omits = frozenset({"change-noticed"})  # its tokens also move for reasons of our own
    write_calls = 28

    def __init__(self, trial: Trial, api: Api, books: BookList, bodies: Bodies) -> None:
        super().__init__(trial)
        self._api, self._books, self._bodies = api, books, bodies
        self._is_lake = False

    def assumptions(self) -> list[Assumption]:
        made, changed, trashed = Stage.MADE, Stage.CHANGED, Stage.TRASHED
        return [
            Assumption(
                "quota",
                msg("Replies say how many calls are left."),
                self._quota,
                needed=False,
                costly=True,
            ),
            Assumption(
                "filter", msg("Documents can be filtered by time."), self._filter, needed=False
            ),
            Assumption(
                "attachment", msg("The token opens attachments."), self._attachment, needed=False
            ),
            Assumption(
                "book-time",
                msg("A book's time follows its documents."),
                self._book_time,
                made,
                needed=False,
            ),
            Assumption("lake-write", msg("A document can be written as lake."), self._lake, made),
            Assumption(
                "lake-edit",
                msg("An edit leaves the rest of its rich text as it is."),
                self._lake_kept,
                changed,
            ),
            Assumption(
                "recycle-bin",
                msg("The view of deleted documents has it."),
                self._in_bin,
                trashed,
                needed=False,
            ),
        ]

    def ranked(self, collections: list[Collection]) -> list[Collection]:
        """A small one, which others do not see."""

        def rank(each: Collection) -> tuple[bool, bool, bool, int]:
            book = self._books.book(each.id)
            size = book.items_count or 0
            return not self._books.is_own(each), book.public == PUBLIC, not size, size

        return sorted(collections, key=rank)

    def suits(self, entry: Entry) -> bool:
        return facts_of(entry).kind == "page"

    def check_writing(self) -> None:
        if not self._books.is_own(self.trial.collection):
            raise NotChecked(msg("The account has no calendar or book of its own."))

    @property
    def _docs(self) -> str:
        return f"/repos/{self.trial.collection.id}/docs"

    def _quota(self) -> None:
        headers = self._api.send("GET", "/user").headers
        expect(all(headers.get(f"X-RateLimit-{name}") for name in ("Limit", "Remaining")))

    def _filter(self) -> None:
        if not any(map(self.suits, self.trial.entries.values())):
            raise NotChecked(msg("There is no item to try it on."))
        expect(not self._api.get(self._docs, limit=1, changed_at_gte=self._in(86_400)).data)

    def _attachment(self) -> None:
        linked = (each for each in self.trial.sample[0].attachments if isinstance(each, Entry))
        files = [each for each in linked if facts_of(each).needs_login]
        if not (small := [each for each in files if each.size <= _LARGEST_ATTACHMENT]):
            raise NotChecked(msg("The document that was tried has no small attachment."))
        outcome = self._bodies.fetch(self.trial.collection.id, small[0], self.trial.sink)
        if isinstance(outcome, Failed):
            raise outcome.error

    def _book_time(self) -> None:
        file = self.trial.item.file
        assert file
        book = self._books.read(self.trial.collection.id)
        expect(seconds(book.content_updated_at) >= file.created_at - 1)

    def _lake(self) -> None:
        """The general check's edit then goes into lake, as one of a page from the editor would."""
        item, path = self.trial.item, f"{self._docs}/{self.trial.item.id}"
        *others, last = self.trial.own_text.decode().strip().split("\n\n")
        texts = [f'<span style="color: {_COLOUR}">{escape(text)}</span>' for text in others]
        blocks = (
            f'<p data-lake-id="p{n}" id="p{n}">{text}</p>'
            for n, text in enumerate([*texts, f"<span>{escape(last)}</span>"])
        )
        fields = {"format": "lake", "body": "<!doctype lake>" + "".join(blocks), "public": 0}
        write(self._api, "PUT", path, fields)
        data = self._read()
        self.trial.own = replace(item, version=version_of(read(data, Doc), item.version))
        self._bodies.keep(item.id, data)
        expect(data.get("format") == "lake" and _is_coloured(data))
        self._is_lake = True

    def _lake_kept(self) -> None:
        item = self.trial.item
        if not (self._is_lake and self.trial.edited):
            raise NotChecked(msg("The step before it failed."))
        expect(item and _is_coloured(self._read()))

    def _in_bin(self) -> None:
        id, query = self.trial.item.id, {"deleted": "true", "changed_at_gte": self._in(-3600)}
        rows = refusable(lambda: self._api.get(self._docs, backlog=False, **query)).data
        expect(any(str(doc.id) == id and doc.deleted_at for doc in read(rows, list[Doc])))

    def _read(self) -> Data:
        return read(self._api.get(f"{self._docs}/{self.trial.item.id}").data, Data)

    def _in(self, seconds: float) -> str:
        when = datetime.fromtimestamp(self._api.meter.clock.now() + seconds, UTC)
        return f"{when:%Y-%m-%dT%H:%M:%S}.000Z"


def _is_coloured(data: Data) -> bool:
    lake = (data.get("body_lake") or "").upper()
    return _COLOUR in lake or "RGB(223, 42, 63)" in lake
