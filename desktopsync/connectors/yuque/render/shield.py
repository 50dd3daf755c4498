"""Takes the code out of a page of Markdown, so that no clean-up can touch it."""

import re
from collections import defaultdict, deque

from markdown_it import MarkdownIt
from markdown_it.token import Token

from desktopsync.connectors.yuque.render import limits

# Without HTML blocks: a `<details>` or `<img>` line would swallow the fence under it.
_BLOCKS = MarkdownIt("commonmark", {"html": False, "maxNesting": limits.DEPTH}).enable("table")
_BLOCKS.parse("a")  # Compiles the rules, which is not safe for threads to do at once.
_TICKS = re.compile(r"`+")
_OPENER = re.compile(r"\\.|`+")
_HTML_CODE = re.compile(r"<(pre|code)[\s>].*?(?:</\1>|\Z)", re.S)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.S)
_PLACEHOLDER = re.compile(r"\0(\d+)\0")


class Shield:
    """`text` is the page with a placeholder for each line of code, code span and escape."""

    def __init__(self, markdown: str) -> None:
        self._hidden: list[str] = []
        lines = markdown.replace("\0", "\ufffd").split("\n")
        tokens: list[Token] = []
        _BLOCKS.block.parse("\n".join(lines), _BLOCKS, {}, tokens)
        done = 0
        for token in tokens:
            # Deeper down the parser gives up, and code there would go unnoticed.
            limits.check(token.level + 2, limits.DEPTH)
            # The cells of a table's row all have the row's line.
            if not token.map or token.map[0] < done:
                continue
            first, last = token.map
            if token.type in ("fence", "code_block"):
                lines[first:last] = map(self.hide, lines[first:last])
                done = last
            elif token.type == "inline":
                lines[first:last] = self._spans("\n".join(lines[first:last])).split("\n")
                done = last
        self.text = _HTML_CODE.sub(lambda found: self.hide(found[0]), "\n".join(lines))

    def restore(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: self._hidden[int(found[1])], text)

    def without_comments(self) -> str:
        """`text`, with placeholders for them too."""
        return _COMMENT.sub(lambda found: self.hide(found[0]), self.text)

    def hide(self, code: str) -> str:
        first = len(self._hidden)
        self._hidden += self.restore(code).split("\n")
        return "\n".join(f"\0{at}\0" for at in range(first, len(self._hidden)))

    def _spans(self, text: str) -> str:
        runs: defaultdict[str, deque[int]] = defaultdict(deque)
        for run in _TICKS.finditer(text):
            runs[run[0]].append(run.end())
        out: list[str] = []
        at = 0
        while found := _OPENER.search(text, at):
            end, closers = found.end(), runs[found[0]]
            while closers and closers[0] <= end:
                closers.popleft()
            end = closers[0] if closers else end
            out += (text[at : found.start()], self.hide(text[found.start() : end]))
            at = end
        return "".join(out) + text[at:]
