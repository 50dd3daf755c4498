"""New objects, gathered so that they reach the disk together."""

import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from desktopsync.core.errors import FileChanged, SyncError
from desktopsync.core.messages import msg
from desktopsync.mirror.git.pack import delta_entry, pack_files, whole_entry
from desktopsync.mirror.git.revision import BlobId
from desktopsync.mirror.git.store import GitDirectory

_WORTH_A_PACK = 100  # as in Git: a pack for every small change would slow each look-up
_PACK_BYTES = 64 << 20
_LONGEST_CHAIN = 50


class Objects:
    def __init__(self, store: GitDirectory) -> None:
        self._store = store
        self._entries: dict[bytes, bytes] = {}
        self._plain: dict[bytes, bytes] = {}  # only while they are too few for a pack
        self._depths: dict[bytes, int] = {}
        self._size = 0
        self._blobs: set[bytes] = set()
        self._staged: dict[Path, str] = {}

    def blob(self, content: bytes | Path) -> BlobId:
        if isinstance(content, Path):
            return BlobId(self._stream(content))
        if isinstance(content, BlobId):
            if content not in self._blobs and not self._store.has(content):
                raise SyncError(
                    msg(
                        "The Git repository in {root} lacks the object {hex}.",
                        root=self._store.root,
                        hex=content.hex(),
                    ),
                    remedy=msg("Run `git fsck` there."),
                )
            return content
        id = id_of_blob(content)
        if id not in self._blobs and not self._store.has(id):
            self._blobs.add(self.add(b"blob", content))
        return id

    def add(
        self, kind: bytes, content: bytes, like: tuple[bytes, int, int, int] | None = None
    ) -> bytes:
        """`like` is an earlier object's id and size, and the bytes shared at its start and end."""
        id = _id(kind, len(content), [content])
        if id in self._entries:
            return id
        if like and (depth := self._depths.get(like[0], _LONGEST_CHAIN)) < _LONGEST_CHAIN:
            entry, self._depths[id] = delta_entry(like[0], like[1], content, *like[2:]), depth + 1
        else:
            entry, self._depths[id] = whole_entry(kind, content), 0
        self._entries[id] = entry
        if len(self._entries) < _WORTH_A_PACK:
            self._plain[id] = _header(kind, len(content)) + content
        self._size += len(entry)
        if self._size > _PACK_BYTES:
            self._stage()
        return id

    def save(self) -> set[Path]:
        """Gives the folders that have to be flushed before a branch may point at the objects."""
        self._stage()
        disk, folders = self._store.disk, set()
        # A torn file under an object's name would pass for that object ever after.
        disk.flush(list(self._staged.values()))
        for target, temporary in self._staged.items():
            folders |= self._store.make_folder(target.parent)
            if not target.exists():
                disk.rename(temporary, str(target))
        self._staged.clear()
        return folders

    def _stage(self) -> None:
        if len(self._entries) < _WORTH_A_PACK:
            for id, plain in self._plain.items():
                self._staged[self._loose(id)] = self._store.stage([zlib.compress(plain, 1)])
        else:
            name, pack, index = pack_files(self._entries)
            for ending, content in ("pack", pack), ("idx", index):  # Git looks for the index
                target = self._store.git / "objects/pack" / f"{name}.{ending}"
                self._staged[target] = self._store.stage([content])
        self._entries, self._plain, self._depths, self._size = {}, {}, {}, 0

    def _loose(self, id: bytes) -> Path:
        return self._store.git / "objects" / id[:1].hex() / id[1:].hex()

    def _stream(self, path: Path) -> bytes:
        changed = FileChanged(msg("{path} changed while it was being recorded in Git.", path=path))
        if not path.is_file():
            raise changed
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size

            def chunks() -> Iterator[bytes]:
                file.seek(0)
                while chunk := file.read(1 << 20):
                    yield chunk
                if file.tell() != size:
                    raise changed

            def deflated(id: bytes) -> Iterator[bytes]:
                digest, deflater = hashlib.sha1(), zlib.compressobj(1)
                for chunk in chain([_header(b"blob", size)], chunks()):
                    digest.update(chunk)
                    yield deflater.compress(chunk)
                if digest.digest() != id:
                    raise changed
                yield deflater.flush()

            id = _id(b"blob", size, chunks())
            if not self._store.has(id) and self._loose(id) not in self._staged:
                self._staged[self._loose(id)] = self._store.stage(deflated(id))
        return id


def id_of_blob(content: bytes) -> BlobId:
    return BlobId(_id(b"blob", len(content), [content]))


def _header(kind: bytes, size: int) -> bytes:
    return b"%s %d\0" % (kind, size)


def _id(kind: bytes, size: int, chunks: Iterable[bytes]) -> bytes:
    digest = hashlib.sha1(_header(kind, size))
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()
