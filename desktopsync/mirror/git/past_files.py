"""Finds what a file of a repository used to hold. It only reads."""

import hashlib
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pygit2


class PastFiles:
    def __init__(self, root: Path) -> None:
        self._by_size = defaultdict[int, list[pygit2.Oid]](list)
        with suppress(pygit2.GitError, OSError):
            flags = pygit2.enums.RepositoryOpenFlag.NO_SEARCH
            self._odb = pygit2.Repository(str(root), flags).odb
            for id in self._odb:
                self._by_size[self._odb.read_header(id)[1]].append(id)

    def find(self, sha256: str, size: int) -> bytes | None:
        with suppress(pygit2.GitError, OSError, KeyError):
            for id in self._by_size[size]:
                if hashlib.sha256(content := self._odb.read(id)[1]).hexdigest() == sha256:
                    return content
        return None
