"""The dialect: CommonMark with tables, strikethrough, alerts, footnotes and formulas."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.rules_inline import StateInline

_Rule = Callable[[StateInline, bool], bool]

DEEPEST = 60

# Pandoc's rule, by which "$5 and $6" are prices.
_FORMULA = re.compile(r"\$\$((?:\\.|[^\\$])+)\$\$|\$(?!\s)((?:\\.|[^\\$])+)(?<!\s)\$(?!\d)", re.S)
_GUARDED_FORMULA = re.compile(r"\$(`++)([^`].*?)\1\$")
# One that is only the path of a page or an attachment is an address, which has to be relinked.
_FOOTNOTE = re.compile(r"\[\^[^\s\[\]]+\]:(?! *(?:\.\./)*(?:[^\s:]+\.md|assets/)\S*$)", re.M)
_ALERT = re.compile(r"\[!([A-Za-z]+)\][ \t]*$", re.M)


class _Parser(MarkdownIt):
    """Leaves addresses as they were written."""

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link

    def validateLink(self, url: str) -> bool:
        return True


def _formula(state: StateInline, silent: bool) -> bool:
    where = state.src, state.pos, state.posMax
    if not (found := _GUARDED_FORMULA.match(*where) or _FORMULA.match(*where)):
        return False
    if not silent:
        state.push("math_inline", "", 0).content = found[2] or found[1]
    state.pos = found.end()
    return True


def _formula_block(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].strip()

    if state.is_code_block(first) or line(first) != "$$":
        return False
    for last in range(first + 1, end):
        if line(last) and state.sCount[last] < state.blkIndent:
            break
        if line(last) == "$$":
            if not silent:
                token = state.push("math_block", "", 0)
                token.content = state.getLines(first + 1, last, state.sCount[first], False)
                token.map = [first, last + 1]
                state.line = last + 1
            return True
    return False


def _alert(state: StateBlock, first: int, _end: int, _silent: bool) -> bool:
    """The `[!NOTE]` that opens a quote is no part of the paragraph below it."""
    found = _ALERT.match(state.src, state.bMarks[first] + state.tShift[first])
    if not found or not state.tokens or state.tokens[-1].type != "blockquote_open":
        return False
    token = state.push("alert", "", 0)
    token.info, token.map = found[1].upper(), [first, first + 1]
    state.line = first + 1
    return True


def _footnote(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """It is a paragraph of its own. CommonMark would take its text for a link's address."""
    start = state.bMarks[first] + state.tShift[first]
    if state.is_code_block(first) or not _FOOTNOTE.match(state.src, start):
        return False
    return silent or paragraph(state, first, end, silent)


def _placed(rule: _Rule, opening: str) -> _Rule:
    """Notes as `at` where a tag starts, or the "]" before a destination: tokens have no offsets."""

    def placing(state: StateInline, silent: bool) -> bool:
        at, count = state.pos, len(state.tokens) + bool(state.pending)
        if not state.src.startswith(opening, at) or not rule(state, silent):
            return False
        if silent:
            return True
        if opening != "<":
            at = state.md.helpers.parseLinkLabel(state, at + len(opening) - 1)
        if state.src[state.pos - 1] != "]":
            state.tokens[count].meta["at"] = at
        return True

    return placing


def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"inline_definitions": True, "maxNesting": DEEPEST})
    parser.enable(["table", "strikethrough"])
    parser.inline.ruler.before("escape", "math_inline", _formula)
    parser.inline.ruler.at("link", _placed(rules_inline.link, "["))
    parser.inline.ruler.at("image", _placed(rules_inline.image, "!["))
    parser.inline.ruler.at("html_inline", _placed(rules_inline.html_inline, "<"))
    interrupts = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.before("fence", "math_block", _formula_block, {"alt": interrupts})
    parser.block.ruler.before("fence", "alert", _alert)
    parser.block.ruler.before("fence", "footnote", _footnote, {"alt": interrupts})
    parser.parse("*a*")  # Compiles the rules, which is not safe for threads to do at once.
    return parser


PARSER = _parser()


def clean(text: str) -> str:
    """Without BOM and with LF line ends. The lines keep their numbers."""
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
