"""The events or contacts in a copy, which show whether a new address is for the same account."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from desktopsync.core.accounts import Account
from desktopsync.core.codec import LARGEST_RECORD
from desktopsync.core.registry import Content


def copied(account: Account, content: Content) -> Iterator[bytes]:
    root = Path.home() / Path(account.folder).expanduser()
    for path in root.glob(f"{content.value}/*/*.[iv]c[sf]") if account.folder else ():
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= LARGEST_RECORD:
                yield path.read_bytes()
