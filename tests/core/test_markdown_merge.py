import random
from collections import Counter

import pytest

from desktopsync.formats.markdown.blocks import blocks, same_meaning
from desktopsync.formats.markdown.diff import in_place, origins
from desktopsync.formats.markdown.merge import merge_markdown

TABLE = "| a | b |\n| - | - |\n| one | 1 |\n| two | 2 |\n"


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("- a\n- b\n", "* a\n\n* b"),
        ("1. a\n2. b", "1) a\n1) b"),
        ("*a* **b** ***c***", "_a_ __b__ **_c_**"),
        ("one two three", "one\ntwo  three"),
        ("中文换行", "中文\n换行"),
        (TABLE, "a|b\n---|---\none    |1\ntwo|2"),
        ("# a\n\nb\n", "\ufeffa\r\n===\r\n\r\n\r\nb"),
        ("[a](u) \\#", "[a][r] #\n\n[r]: <u>"),
        ("```\nx\n```\n---", "    x\n\n***"),
        ("a\\\nb", "a<br />b"),
        ("$$\nx + y\n$$", "$`x + y`$"),
        ("> [!NOTE]\n> a", "> [!note]\n>\n> a"),
    ],
)
def test_formatting_is_no_change(a, b):
    assert same_meaning(a, b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("*a*", "**a**"),
        ("# a", "## a"),
        ("- a", "1. a"),
        ("1. a", "2. a"),
        ("- a\n- b", "- a\n  - b"),
        ("- [ ] a", "- [x] a"),
        ("[a](u)", "[a](v)"),
        ("![a](u)", "![b](u)"),
        ("`a b`", "`a  b`"),
        ("```\na\n```", "```\n a\n```"),
        ("```c\na\n```", "```d\na\n```"),
        ("$a*b*c$", "$a_b_c$"),
        (TABLE, TABLE.replace("| - |", "| -: |")),
        ("a b", "a\n\nb"),
        (TABLE, TABLE.replace("2 |", "2 | past the last column |")),
        ("- " * 40 + "a", "- " * 40 + "b"),
    ],
)
def test_content_is_a_change(a, b):
    assert not same_meaning(a, b)


def test_moved_edited_and_new_blocks_are_told_apart():
    old = blocks("first words\n\n# Title\n\nsecond thought\n\nthird\n\nfourth")
    found = origins(old, blocks("# Title\n\n---\n\nsecond thoughts\n\nfourth\n\nfirst words"))
    assert (found, in_place(found)) == ([1, None, 2, 4, 0], {1, 2, 4})


@pytest.mark.parametrize(
    ("base", "local", "remote", "merged"),
    [
        ("a\n\nb\n\nc", "b\n\nc\n\na", "A\n\nb\n\nc", "b\n\nc\n\nA\n"),
        ("*a*\n\nb", "\ufeff_a_\r\n\r\nb\r\n", "*a*\n\nB", "\ufeff_a_\r\n\r\nB\r\n"),
        ("- a\n- b", "* A\n* b", "- a\n- B", "* A\n* B\n"),
        ("1. a", "1. a\n2. mine", "1. a\n2. theirs", "1. a\n2. theirs\n3. mine\n"),
        ("- a\n  - b\n  - c", "- a\n  - B\n  - c", "- a\n  - b\n  - C", "- a\n  - B\n  - C\n"),
        ("> a\n>\n> b", "> A\n>\n> b", "> a\n>\n> B", "> A\n>\n> B\n"),
        (
            TABLE,
            TABLE.replace("1", "5"),
            TABLE.replace("2", "6"),
            TABLE.replace("1", "5").replace("2", "6"),
        ),
    ],
)
def test_separate_changes_merge(base, local, remote, merged):
    assert merge_markdown(base, local, remote) == merged


@pytest.mark.parametrize(
    ("base", "local", "remote"),
    [
        ("one two", "ONE two", "one TWO"),
        ("a\n\nb", "a", "a\n\nb!"),
        ("a", "# mine", "- theirs"),
        ("a\n\nb", "a", "a\n\n# b"),
        ("", "mine", "theirs"),
        ("- a\n- b", "- x\n- b", "- y\n- b"),
        (TABLE, TABLE.replace("1", "5"), TABLE.replace("1", "6")),
        (TABLE, "|a|\n|-|\n|one|\n|two|", TABLE + "| three | 3 |"),
        ("a\n\nb\n\nc\n\nd\n\ne", "b\n\nc\n\na\n\nd\n\ne", "b\n\nc\n\nd\n\ne\n\na"),
    ],
)
def test_changes_to_one_block_do_not_merge(base, local, remote):
    assert merge_markdown(base, local, remote) is None
    assert merge_markdown(base, remote, local) is None


FORMS = ["{} *text*", "## {}", "> {}", "```\n{}\n```", "| {} |\n| - |", "$$\n{}\n$$"]


def _word(rng):
    return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=12))


def _page(parts):
    return "\n\n".join(form.format(word) for form, word in parts) + "\n"


@pytest.mark.parametrize("seed", range(40))
def test_a_move_on_one_side_carries_the_edits_of_the_other(seed):
    rng = random.Random(seed)
    base = [(rng.choice(FORMS), _word(rng)) for _ in range(8)]
    edited = [(form, word + "!" * (rng.random() < 0.4)) for form, word in base]
    order = rng.sample(range(8), 8)
    moved, both = (_page([side[index] for index in order]) for side in (base, edited))
    assert merge_markdown(_page(base), moved, _page(edited)) == both
    assert merge_markdown(_page(base), _page(edited), moved) == both


def test_a_merge_keeps_what_either_side_wrote_and_nothing_that_either_removed():
    merges = 0
    for seed in range(150):
        rng = random.Random(seed)
        base = [(rng.choice(FORMS), _word(rng)) for _ in range(8)]
        sides = [base.copy(), base.copy()]
        for side in sides * 2:
            part = side.pop(rng.randrange(len(side)))
            for new in rng.choice([[], [part], [part, (rng.choice(FORMS), _word(rng))]]):
                side.insert(rng.randrange(len(side) + 1), new)
        if merged := merge_markdown(_page(base), *map(_page, sides)):
            merges += 1
            was, ours, theirs = (set(blocks(_page(side))) for side in (base, *sides))
            expected = (ours & theirs) | ((ours | theirs) - was)
            assert Counter(blocks(merged)) == Counter(expected)
    assert merges > 60
