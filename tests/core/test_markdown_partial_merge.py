"""Whatever clashes, the words that a side added are in the version that keeps that side's."""

import random
import re
from itertools import count

import pytest

from desktopsync.formats.markdown.merge import merge_around

STARTS = ["", "", "", "- ", "- ", "- ", "  - ", "1. ", "> ", "> - ", "## "]


def words(text):
    return set(re.findall(r"w\d+x", text))


def versions(seed):
    """No word is written twice, so each can be traced."""
    dice, numbers = random.Random(seed), count()

    def phrase():
        return " ".join(f"w{next(numbers)}x" for _ in range(dice.randint(1, 4)))

    def block():
        start = dice.choice([*STARTS, "|"])
        if start == "|":
            return ["", f"| {phrase()} |", "| - |", f"| {phrase()} |", f"| {phrase()} |"]
        return ["", *(start + phrase() for _ in range(dice.randint(1, 3)))]

    def edited(lines):
        lines = list(lines)
        for _ in range(dice.randint(1, 4)):
            at = dice.randrange(len(lines))
            line = lines[at]
            lines[at : at + 1] = dice.choice(
                [
                    [re.sub(r"w\d+x", phrase(), line, count=1)],
                    [re.sub(r"x\b", f"x {phrase()}", line, count=1)],
                    [line, re.sub(r"w.*x", phrase(), line)],
                    [line, *block(), ""],
                    line.replace("x w", "x\n\nw", 1).split("\n"),
                    [dice.choice(STARTS) + line.lstrip(" ->#1.")],
                    [],
                    [line],
                ]
            )
            if dice.random() < 0.2:
                lines.insert(dice.randrange(len(lines)), lines.pop(dice.randrange(len(lines))))
        return lines

    base = [line for _ in range(dice.randint(3, 5)) for line in block()]
    return ["\n".join(lines).strip() + "\n" for lines in (base, edited(base), edited(base))]


def lost(sides, merged):
    base, local, remote = map(words, sides)
    kept, ours, theirs = base & local & remote, local - base, remote - base
    named = [
        words(" ".join(each))
        for each in zip(*((c.local, c.remote) for c in merged.clashes), strict=True)
    ]
    our_clash, their_clash = named or (set(), set())
    return (
        (kept | ours | (theirs - their_clash)) - words(merged.local),
        (kept | theirs | (ours - our_clash)) - words(merged.remote),
        (kept | ours | theirs) - words(merged.both) if merged.both else set(),
    )


def test_no_word_is_lost_that_a_side_added_or_that_both_kept():
    merges = [(sides, merge_around(*sides)) for sides in map(versions, range(500))]
    assert [sides for sides, merged in merges if merged and any(lost(sides, merged))] == []
    assert sum(merged is None for _, merged in merges) < 25
    assert sum(bool(merged and merged.clashes) for _, merged in merges) > 100


@pytest.mark.parametrize(
    ("one", "two", "edited"),
    [
        ("Ask the cat, and feed it.", "feed the cat", "Ask the cat, or feed it."),
        ("今天下雨。", "记得带伞。", "今天下雪。"),
    ],
)
def test_a_paragraph_that_was_joined_to_a_clash_stays_on_the_other_side(one, two, edited):
    base, joined = f"{one}\n\n{two}\n\nEnd\n", f"{one} {two}\n\nEnd\n"
    other = base.replace(one, edited)
    merged = merge_around(base, joined + "\nNew\n", other)
    assert (merged.local, merged.remote) == (joined + "\nNew\n", other + "\nNew\n")
