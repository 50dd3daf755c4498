"""Names a book's remote `origin`, so that plain `git pull` and `git push` work in its folder."""

from collections.abc import Mapping
from contextlib import suppress

from desktopsync.mirror.git.obstacles import BRANCH
from desktopsync.mirror.git.store import GitDirectory

_URL, _OURS = "remote.origin.url", "desktopsync.origin"
_UPSTREAM = {f"branch.{BRANCH}.remote": "origin", f"branch.{BRANCH}.merge": f"refs/heads/{BRANCH}"}


def name_origin(store: GitDirectory, url: str, *, with_main: bool) -> None:
    """An origin that the person has set, or changed, stays as it is.

    Without `with_main` our branch has no upstream, as a plain `git push` would publish all of it.
    """
    config = store.repo.config

    def value(key: str) -> str | None:
        with suppress(KeyError):
            return str(config[key])
        return None

    if (present := value(_URL)) not in (None, value(_OURS)):
        return
    wanted = {_OURS: url, _URL: url}
    if present is None:
        wanted["remote.origin.fetch"] = "+refs/heads/*:refs/remotes/origin/*"
    upstream = {key: value(key) for key in _UPSTREAM}
    if with_main and not any(upstream.values()):
        wanted |= _UPSTREAM
    elif not with_main and upstream == _UPSTREAM:
        for key in _UPSTREAM:
            del config[key]
    for key, text in wanted.items():
        if value(key) != text:
            config[key] = text


def note_tips(store: GitDirectory, url: str, tips: Mapping[str, str]) -> None:
    """For `git status`. If Git holds one of these references, it is setting that itself."""
    import pygit2

    if _URL in store.repo.config and store.repo.config[_URL] == url:
        for branch, tip in tips.items():
            found = store.repo.references.get(name := f"refs/remotes/origin/{branch}")
            if not found or str(found.target) != tip:
                with suppress(pygit2.GitError, OSError):
                    store.repo.references.create(name, tip, force=True)
