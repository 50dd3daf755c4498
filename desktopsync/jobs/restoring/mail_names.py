"""What to call a mail folder or label where the server cannot take its name."""

import re
from collections.abc import Iterator

from desktopsync.core.codec import Codec
from desktopsync.formats.mail.folder_names import encode_name
from desktopsync.formats.mail.folder_roles import Names, role_of
from desktopsync.jobs.restoring.restorer import SUFFIX
from desktopsync.mirror.names import folded

_LONGEST = 200  # Gmail takes 225 characters, and many servers a name of 255 bytes
_NO_KEYWORD = re.compile(r"[^!#$&'+-\[^-z|}~]")


def spellings(path: Names, delimiter: str, codec: Codec, *, label: bool) -> Iterator[Names]:
    """The best first. A server may refuse a name for reasons that it alone knows."""
    plain = _without(delimiter, path)
    dotless = _without(f"{delimiter}./", path)
    if label and (role_of(plain) or codec.is_reserved(folded("/".join(plain)))):
        plain = dotless = (*plain[:-1], plain[-1] + SUFFIX)
    flat = " - ".join(dotless)
    short = re.sub(r"[^\w -]", "-", flat)[:40].strip()
    others = [(*plain[:-1], plain[-1] + SUFFIX)] if label else [dotless, (flat,)]
    fitting = (name for name in (plain, *others) if len("/".join(name)) <= _LONGEST)
    yield from dict.fromkeys([*fitting, (short + SUFFIX,)])


def keyword(label: str) -> str:
    """Other scripts are written as in folders' names, which is how Thunderbird does it."""
    return _NO_KEYWORD.sub("_", label if label.isascii() else encode_name(label).decode())[:50]


def _without(marks: str, path: Names) -> Names:
    return tuple(re.sub(f"[\0-\37{re.escape(marks)}]", "-", name).strip() or "-" for name in path)
