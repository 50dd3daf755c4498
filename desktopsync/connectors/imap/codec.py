"""What a restore must know about the names of IMAP's folders."""

from collections.abc import Iterable

from desktopsync.core.codec import Codec
from desktopsync.core.model import Collection
from desktopsync.formats.mail.folder_names import encode_name


class ImapCodec(Codec):
    def delimiter(self, collections: Iterable[Collection]) -> str:
        """A nested folder's id shows it."""
        for folder in collections:
            above = folder.id.removesuffix(encode_name(folder.path[-1]).decode())
            if above not in ("", folder.id):
                return above[-1]
        return "/"
