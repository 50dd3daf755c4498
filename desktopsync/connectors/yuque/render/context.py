"""What the conversion of a page knows beyond its lake."""

import base64
import hashlib
import re
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

from desktopsync.connectors.yuque.render import syntax
from desktopsync.connectors.yuque.render.page import PageContext

_PICTURE = re.compile(r"\s*data:image/(png|jpe?g|gif|webp|bmp|avif|svg)([^,]{0,99}),", re.I)
_FOOTNOTE = re.compile(r"\\\[\^([\w-]+)\\\](?!\()")


@dataclass
class LakeContext(PageContext):
    fallbacks: dict[str, str] = field(default_factory=dict)
    """Yuque's own Markdown for the cards that we do not know, by `cards.key`."""
    earlier: bool = False
    """As earlier versions rendered: a link to the raw source for an older table or an inline
    picture, and no comments. People still have such files, and edit them."""
    comments: bool = True
    pictures: dict[str, str] = field(default_factory=dict)
    """The `data:` address of each inline picture, by the name of its file."""
    unknown: list[str] = field(default_factory=list)
    footnotes: set[str] = field(default_factory=set)

    def anew(self) -> "LakeContext":
        return LakeContext(self.host, self.doc_id, fallbacks=self.fallbacks, earlier=self.earlier)

    def image(self, src: str, name: str, title: str = "") -> str:
        if self.earlier or not (content := picture(src)):
            return super().image(src, name, title)
        kind = src.partition("/")[2].partition(",")[0].partition(";")[0].partition("+")[0]
        file = f"image-{hashlib.sha256(content).hexdigest()[:12]}.{kind.lower()}"
        self.pictures[file] = src
        return "!" + syntax.link(syntax.escape(name), self.file(file), title)

    def text(self, text: str) -> str:
        """Lake has no footnotes, so they are text there."""
        escaped = syntax.escape(text)
        if self.earlier or not self.footnotes:
            return escaped
        return _FOOTNOTE.sub(lambda m: f"[^{m[1]}]" if m[1] in self.footnotes else m[0], escaped)


def picture(src: str) -> bytes:
    """What a `data:` address holds. Empty if that is no picture."""
    if not (found := _PICTURE.match(src)) or found[2].removeprefix("+xml")[:1] not in ("", ";"):
        return b""
    try:
        content = unquote_to_bytes(src[found.end() :])
        return base64.b64decode(content + b"==") if "base64" in found[2].lower() else content
    except ValueError:
        return b""
