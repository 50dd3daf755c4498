"""The words of HTML, Markdown and plain text, as a reader sees them."""

from selectolax.lexbor import LexborHTMLParser

from desktopsync.search.extract.document import MOST_MARKUP, MOST_TEXT

# Other tags may stand in the middle of a word, and part nothing.
_BLOCKS = (
    "p,div,br,td,th,li,h1,h2,h3,h4,h5,h6,hr,dd,dt,blockquote,title,option,caption,figcaption,"
    "section,article,header,footer,center,address,summary,button,nav,main,aside,figure,"
    "details,dialog,form,fieldset,legend,hgroup,menu,search,table,ul,ol,dl,textarea"
)
_BREAK = "\u2029"


def html_text(html: str) -> str:
    tree = LexborHTMLParser(html[:MOST_MARKUP])
    tree.strip_tags(["script", "style"])
    for node in tree.css("pre:not(pre pre)"):
        node.replace_with(_BREAK.join(["", *node.text().splitlines(), ""]))
    for node in tree.css(_BLOCKS):
        node.insert_before(_BREAK)
        node.insert_after(_BREAK)
    lines = (" ".join(line.split()) for line in tree.text().split(_BREAK))
    return "\n".join(filter(None, lines))


def markdown_text(source: str) -> str:
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return html_text(markdown.render(source[: 2 * MOST_TEXT]))


def plain_text(text: str) -> str:
    return text.replace("\r\n", "\n").strip()
