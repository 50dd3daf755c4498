"""Markdown that Yuque holds or made, without Yuque's private markup."""

import base64
import json
import re
from collections.abc import Iterator
from functools import partial
from urllib.parse import unquote

from desktopsync.connectors.yuque.render import blocks, limits, syntax, tree
from desktopsync.connectors.yuque.render.context import LakeContext
from desktopsync.connectors.yuque.render.shield import Shield
from desktopsync.formats.markdown import syntax as dialect
from desktopsync.formats.markdown.links import relink

_PRIVATE = re.compile(
    r"<a name=|<font|:::|lake[-_]|ne-image|cdn\.nlark\.com|__latex|语雀卡片|源码为"
)
_HEADING = re.compile(r'(?:<a name="([\w-]++)"></a>\n|^)(#{1,6} (.*))', re.M)
_FONT = re.compile(r"<font style=[^<>]*+>((?:(?!</?font).)*+)</font>", re.S)
_RICH = re.compile(r'<details class="lake-collapse".*+|<img [^<>]*+>')
_CARD = re.compile(r"\[此处为语雀卡片，点击链接查看\]\([^()\s]*+\)")
# The source in this comment has arrows, so only the picture after it shows where it ends.
_DRAWING = re.compile(
    r"<!-- 这是一个文本绘图，源码为：((?:(?!<!--|-->\s*+!\[).)*+)-->\s*+!\[\]\([^()\s]*+\)", re.S
)
_PICTURE = re.compile(r"!\[[^\[\]\n]*+\]\((https?://(?:[^()\s]|\([^()\s]*+\))++)\)")
_CALLOUT = re.compile(r"^:::(\w++) *+\n((?:(?!:::).*+\n)*+)::: *+$", re.M)
_CALLOUT_KINDS = re.compile(r"info|tips|success|warning|danger|color\d")
_TYPED_CALLOUT = re.compile(
    rf"^::: ?({_CALLOUT_KINDS.pattern}|note|tip|caution|important)((?: .*+)?)\n"
    r"((?:(?!:::).*+\n)*+)::: *+$",
    re.M,
)
_ALIASES = {"tip": "tips", "caution": "danger"}
_PADDED_FORMULA = re.compile(r"(?<!\$)\$ ([^$\n]++)(?<= )\$(?![$\d])")
_BOLD = re.compile(r"\*\*([^*\n]++)\*\*")
_BREAKS = re.compile(r"(?:<br />)++")
_NOT_A_PARAGRAPH = re.compile(r"[\s|>#]|(?:[-+*]|\d++[.)]) ")
_EDITOR_FRAGMENT = re.compile(r"(?:^|&)(?:averageHue|clientId|originHeight)=")
_MAY_EMBED = re.compile(r"!\[|<img|/attachments/")
_IMAGES = frozenset({"img"})


def clean(body: str, page: LakeContext, *, exported: bool) -> str:
    """`exported` says that Yuque made the text from lake, so that no person chose its spelling."""
    limits.check_markdown(body)
    if exported or _PRIVATE.search(body):
        original = dialect.clean(body)
        cleaned = relink(_tidied(original, page, exported), lambda url: _url(url, page, exported))
        body = body if cleaned == original else cleaned
    list_assets(body, page)
    return body


def list_assets(markdown: str, page: LakeContext) -> None:
    if _MAY_EMBED.search(markdown):
        for url in _embedded(markdown, page):
            page.asset(url)


def _tidied(markdown: str, page: LakeContext, exported: bool) -> str:
    shield = Shield(markdown)

    apart = partial(_apart, shield)

    def rich(found: re.Match[str]) -> str:
        if found[0].startswith("<details"):
            return apart(found, blocks.to_markdown(shield.restore(found[0]), page))
        if "ne-image" in found[0]:
            return blocks.to_markdown(shield.restore(found[0]), page)
        return found[0]

    def drawing(found: re.Match[str]) -> str:
        code = shield.restore(found[1]).strip()
        return apart(found, syntax.fence(code, "plantuml" if "@start" in code else "mermaid"))

    def picture(found: re.Match[str]) -> str:
        fragment = shield.restore(found[1]).partition("#")[2]
        if fragment.startswith("card=math&"):
            tex = unquote(fragment.partition("&code=")[2].partition("&")[0])
            return shield.hide(syntax.formula(tex)) if tex.strip() else found[0]
        return apart(found, fence) if (fence := _diagram(fragment)) else found[0]

    text = _RICH.sub(rich, shield.text)
    text = _FONT.sub(r"\1", text)
    text = _DRAWING.sub(drawing, text)
    text = _PICTURE.sub(picture, text)
    text = _CARD.sub(lambda _: page.mark("card"), text)
    titles = ((found[1], _plain(shield.restore(found[3]))) for found in _HEADING.finditer(text))
    page.slugs |= syntax.slugs(titles)
    if exported:
        text = _PADDED_FORMULA.sub(
            lambda found: shield.hide(syntax.formula(shield.restore(found[1]))),
            text.replace("\u200b", ""),
        )
        text = "\n".join(map(_broken, _BOLD.sub(_bold, text).split("\n")))
    text = _HEADING.sub(lambda found: _gap(found) + found[2] if found[1] else found[0], text)
    return shield.restore(_CALLOUT.sub(partial(_callout, shield), text))


def with_alerts(markdown: str) -> str:
    """In place of `:::` callouts, as Yuque and as site generators spell them."""
    if ":::" not in markdown:
        return markdown
    shield = Shield(markdown)

    def alert(found: re.Match[str]) -> str:
        title = found[2].strip() and f"**{found[2].strip()}**\n\n"
        text = shield.restore(title + found[3].strip("\n"))
        return _apart(shield, found, syntax.callout(_ALIASES.get(found[1], found[1]), text))

    return shield.restore(_TYPED_CALLOUT.sub(alert, shield.without_comments()))


def _callout(shield: Shield, found: re.Match[str]) -> str:
    if not _CALLOUT_KINDS.fullmatch(found[1]):
        return found[0]
    return _apart(shield, found, syntax.callout(found[1], shield.restore(found[2].strip("\n"))))


def _apart(shield: Shield, found: re.Match[str], block: str) -> str:
    """A block in place of `found`, with the blank lines that it lacks."""
    after = found.string[found.end() : found.end() + 2]
    below = 2 - after.startswith("\n") if after.strip("\n") else 0
    return _gap(found) + shield.hide(block) + "\n" * below


def _gap(found: re.Match[str]) -> str:
    """What is missing for a blank line above. An anchor can be glued to the line before it."""
    before = found.string[max(0, found.start() - 2) : found.start()]
    return "\n" * (2 - before.endswith("\n")) if before.strip("\n") else ""


def _diagram(fragment: str) -> str:
    if not fragment.startswith("lake_card_v2="):
        return ""
    packed = unquote(fragment.partition("=")[2].partition("&")[0])
    try:
        card = json.loads(base64.urlsafe_b64decode(f"{packed}=="))
        return syntax.fence(card["code"], card["type"])
    except (ValueError, TypeError, KeyError, RecursionError):
        return ""


def _plain(title: str) -> str:
    tokens = dialect.PARSER.parseInline(title)[0].children or ()
    return "".join(token.content for token in tokens if token.type in ("text", "code_inline"))


def _bold(found: re.Match[str]) -> str:
    text, (start, end), content = found.string, found.span(), found[1]
    before, after = text[max(0, start - 1) : start] or " ", text[end : end + 1] or " "
    if "*" in (before, after) or (
        content == content.strip()
        and syntax.can_delimit(content[0], before)
        and syntax.can_delimit(content[-1], after)
    ):
        return found[0]
    return f"<strong>{content}</strong>"


def _broken(line: str) -> str:
    """Until 2024, consecutive paragraphs came as one line."""
    if "<br />" not in line or _NOT_A_PARAGRAPH.match(line):
        return line
    parts = [syntax.line(part.strip(" ")) for part in _BREAKS.split(line) if part.strip()]
    # Bold that spans a break would not survive the end of its paragraph.
    return ("\\\n" if any(part.count("**") % 2 for part in parts) else "\n\n").join(parts)


def _url(url: str, page: LakeContext, exported: bool) -> str:
    if exported and url.startswith(("/", "undefined/")):
        return page.address(url.removeprefix("undefined"))
    if url.startswith("https://cdn.nlark.com/") or _EDITOR_FRAGMENT.search(url.partition("#")[2]):
        url = url.partition("#")[0]
    return page.tidy(url)


def _embedded(markdown: str, page: LakeContext) -> Iterator[str]:
    for block in dialect.PARSER.parse(markdown):
        for token in block.children or (block,):
            if token.type == "image":
                yield str(token.attrs["src"])
            elif token.type == "link_open" and page.is_attachment(str(token.attrs["href"])):
                yield str(token.attrs["href"])
            elif token.type.startswith("html_") and "<img" in token.content:
                for image in tree.parse(token.content)[0].find(_IMAGES):
                    yield image.get("src")
