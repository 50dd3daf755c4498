"""Two small books for the demo."""

from functools import partial

from desktopsync.demo.yuque.bodies import card
from desktopsync.demo.yuque.simulator import YuqueSimulator

_WRITTEN_AT = 1_767_258_000  # fixed, so that a second demo in the same folder finds nothing new
_PICTURE = b"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 60">
<text x="100" y="35" text-anchor="middle">Sample picture</text></svg>
"""


def fill(simulator: YuqueSimulator, login: str) -> None:
    handbook = simulator.add_book(login, "Sample handbook", "handbook")
    add = partial(handbook.add_doc, at=_WRITTEN_AT)
    about = add("About these samples", "Everything in these books is sample data.\n")
    guides = handbook.add_group("Sample guides")
    picture = simulator.add_asset(_PICTURE, "picture.svg")
    blocks = (
        '<!doctype lake><h2 id="rich">Sample rich text</h2>',
        f'<p>A link to <a href="{handbook.url(about)}">another sample</a>, a formula ',
        card("math", inline=True, code="a^2 + b^2 = c^2"),
        " and a picture:</p><p>",
        card("image", inline=True, src=picture, name="picture.svg", size=len(_PICTURE)),
        "</p>",
        card("codeblock", mode="python", code='print("sample")'),
        card("diagram", type="mermaid", code="graph LR\n  Draft --> Published"),
    )
    add("Sample page", lake="".join(blocks), parent=guides, editor="sample-editor")
    rows = [["Code", "Item", "Amount"], ["001", "Sample service", "10.00"]]
    add("Sample budget", type="Sheet", rows=rows, parent=guides)

    notes = simulator.add_book(login, "示例笔记", "notes")
    for number in range(1, 4):
        notes.add_doc(f"示例周报 {number}", f"- 示例事项 {number}\n", at=_WRITTEN_AT + number)
