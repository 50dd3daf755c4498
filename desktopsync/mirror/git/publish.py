"""Derived branches, with a history of their own.

Our commits on one hold the chosen files and nothing else. Once the person has added commits, each
of ours is merged into theirs, so that the history itself says which files are whose.
"""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.git import is_branch_name
from desktopsync.core.messages import msg, sentences
from desktopsync.mirror.git.objects import Objects
from desktopsync.mirror.git.obstacles import BRANCH
from desktopsync.mirror.git.revision import EMAIL, NAME, BlobId, commit_object, split_path
from desktopsync.mirror.git.store import GitDirectory
from desktopsync.mirror.git.tree import Tree

if TYPE_CHECKING:
    import pygit2

PUBLIC_ONLY = "Private documents are left out."
_RENAME = msg("Give the publishing branch another name in the settings.")


def check_name(branch: str) -> None:
    if not is_branch_name(branch):
        raise ItemRejected(
            msg("Git allows no branch named {branch!r}.", branch=branch[:200]), remedy=_RENAME
        )


def publish(
    store: GitDirectory,
    objects: Objects,
    branch: str,
    files: Mapping[str, bytes],
    public_only: bool,
) -> None:
    check_name(branch)
    _check_room(store, branch)
    old = store.tip(branch)
    ours = old and last_published(store, branch, old)
    tree = Tree(store)
    for path, blob in files.items():
        tree.put(split_path(path), objects.blob(BlobId(blob)))
    chosen = tree.write(objects)
    if chosen == store.tree_of(ours) or not (old or files):
        store.flush(objects.save())
        return
    message = _message(branch) + (f"\n{PUBLIC_ONLY}" if public_only else "")
    new = _commit(objects, message, chosen, [ours] if ours else [])
    folders = objects.save()
    if ours != old:
        tree = Tree(store, store.tree_of(old))
        for change in store.changes(ours, new):
            file = change.new_file
            if file.mode:
                tree.put(split_path(file.path), file.id.raw)
            else:
                tree.remove(split_path(file.path))
        new = _commit(objects, message, tree.write(objects), [old, new])
        folders |= objects.save()
    move_branch(store, branch, old, new, folders)


def move_branch(
    store: GitDirectory, branch: str, old: bytes, new: bytes, folders: set[Path]
) -> None:
    """`folders` hold the new objects, and are flushed first."""
    name = f"refs/heads/{branch}"
    folders = folders | store.make_folder((store.git / name).parent)
    with store.locked("HEAD", name):
        _check_not_checked_out(store, branch)
        if store.tip(branch) != old:
            raise Transient(
                msg(
                    "The branch {branch} in {root} moved while it was published.",
                    branch=branch,
                    root=store.root,
                )
            )
        tip = store.stage([f"{new.hex()}\n".encode()])
        store.flush({*folders, tip})
        store.disk.rename(tip, str(store.git / name))
    store.flush([(store.git / name).parent])


def is_published(commit: "pygit2.Commit", branch: str) -> bool:
    """Whether we made it, for this branch."""
    is_ours = commit.author.raw_email == EMAIL.encode()
    return is_ours and commit.raw_message.startswith(_message(branch).encode())


def _message(branch: str) -> str:
    return f"Publish the documents chosen for {branch}\n"


def _commit(objects: Objects, message: str, tree: bytes, parents: list[bytes]) -> bytes:
    content = commit_object(tree, parents, NAME, EMAIL, time.time(), message)
    return objects.add(b"commit", content)


def last_published(store: GitDirectory, branch: str, tip: bytes) -> bytes:
    import pygit2

    commit = store.repo[tip.hex()].peel(pygit2.Commit)
    while not is_published(commit, branch):
        if not commit.parent_ids:
            raise ItemRejected(
                msg(
                    "The branch {branch} in {root} was not made by DesktopSync.",
                    branch=branch,
                    root=store.root,
                ),
                remedy=sentences(_RENAME, msg("Or rename that branch.")),
            )
        commit = commit.parents[0]
    return (commit.parent_ids[1] if len(commit.parent_ids) > 1 else commit.id).raw


def _check_room(store: GitDirectory, branch: str) -> None:
    """Branches are files, on disks that may ignore letter case."""
    if branch == BRANCH:
        raise ItemRejected(
            msg("The branch {branch} holds every document.", branch=BRANCH), remedy=_RENAME
        )
    _check_not_checked_out(store, branch)
    wanted = f"{branch.casefold()}/"
    for other in {BRANCH, *store.repo.branches.local} - {branch}:
        taken = f"{other.casefold()}/"
        if taken.startswith(wanted) or wanted.startswith(taken):
            raise ItemRejected(
                msg(
                    "The branch {branch} cannot exist beside {other!r} in {root}.",
                    branch=branch,
                    other=other,
                    root=store.root,
                ),
                remedy=_RENAME,
            )


def _check_not_checked_out(store: GitDirectory, branch: str) -> None:
    name = f"refs/heads/{branch}".encode()
    for git in (store.git, *store.git.glob("worktrees/*")):
        for file in (git / "HEAD", *git.glob("rebase-*/head-name")):
            if file.exists() and file.read_bytes().strip().removeprefix(b"ref: ") == name:
                raise ItemRejected(
                    msg(
                        "The branch {branch} of {root} is checked out, so it is not updated.",
                        branch=branch,
                        root=store.root,
                    ),
                    remedy=msg("Switch that work tree to another branch, or remove it."),
                )
