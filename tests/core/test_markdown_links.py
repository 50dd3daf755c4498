import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktopsync.formats.markdown.links import destinations, relink

LINKED = [
    "[a](@) ![b](@ 'title') [![c](@)](@)",
    "\ufeff# [a](@) #\r\n\r\n> 1. one\r\n>    [two\r\n>    lines](\r\n>    @)\r\n",
    "[a][r] [r]\n\n[r]: @ 'title'\n> [s\\]]:\n>   @\n",
    "| [a](@) | `]` \\| < [b](@) |\n|-|-|\n| x] | ![c](@) |\n",
    '<IMG alt="src=old" SRC="@"> and <a title=x href="@">a</a> <b href="old">',
    '<div>\n<!-- <img src="old"> -->\n<img\n src="@">[a](old)</div>',
    "`[a](old)` [b](@) ``<img src=old>`` \\[c](old) <https://old> old](old)",
    "```\n[a](old)\n```\n\n    [a](old)\n\n- ~~~\n  [r]: old\n  ~~~\n\n[b](@)",
    "$f[a](old)$ costs $5 [b](@) or $6\n\n$$\n[a](old)\n\n[r]: old\n$$\n",
    "[see]:\n```\n[a](old)\n```\n[b](@) [c]()",
]


@pytest.mark.parametrize("page", LINKED)
def test_only_destinations_change(page):
    old = page.replace("@", "old")
    assert destinations(old) == ["old"] * page.count("@")
    assert relink(old, lambda _: "new") == page.replace("@", "new")


def test_escapes_are_undone_and_an_unchanged_destination_stays_as_written():
    page = "[a](<x y>) [b](x\\(%20&amp;) <img src='u?a&amp;b&copy=1'>"
    assert destinations(page) == ["x y", "x(%20&", "u?a&b&copy=1"]
    assert relink(page, str) == page


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from(LINKED), st.text(" ()<>\\|&amp;#\"'`$[]%文\n", min_size=1))
def test_any_destination_reads_back(page, new):
    assert destinations(relink(page, lambda _: new)) == [new] * page.count("@")


def test_a_page_without_links_loads_no_parser():
    code = (
        "import sys; from desktopsync.formats.markdown.links import relink;"
        "print(relink('[x] a', str.upper), 'markdown_it' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[x] a False\n"
