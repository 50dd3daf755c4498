import base64
import json

import pytest

from desktopsync.connectors.yuque.render import Asset, render

HOST = "https://team.example.com"
CDN = "https://cdn.nlark.com/yuque"
DIAGRAM = base64.urlsafe_b64encode(json.dumps({"type": "puml", "code": "A -> B"}).encode()).decode()
PRIVATE = f'<a name="x"></a>\n# T\n:::info\n<font style="a">b</font><br />\n:::\n![]({CDN}/a#b)'


def cleaned(body, format_="lake"):
    return render({"id": 7, "format": format_, "body": body}, HOST)


@pytest.mark.parametrize(
    ("body", "markdown"),
    [
        ('[go](#Ab1)<a name="Ab1"></a>\n## A `b`\n', "[go](#a-b)\n\n## A `b`\n"),
        ("one<br />- two\n", "one\n\n\\- two\n"),
        ("| a<br />b |\n| --- |\n", "| a<br />b |\n| --- |\n"),
        (f"![a]({CDN}/a.png#averageHue=%23fff&id=u1)", f"![a]({CDN}/a.png)"),
        (f"[f]({HOST}/attachments/f?_lake_card=%7B%7D)", f"[f]({HOST}/attachments/f)"),
        (f"![]({CDN}/__latex/a.svg#card=math&code=f(x)%2B1&id=a)", "$f(x)+1$"),
        (f"![]({CDN}/__puml/a.svg#lake_card_v2={DIAGRAM})", "```plantuml\nA -> B\n```"),
        (r"So $ \sum_i x $ is", r"So $\sum_i x$ is"),
        ('**<font style="color:red">标题：</font>**正文', "<strong>标题：</strong>正文"),
        (":::warning\na\n```\n:::\n```\n\n:::\nb", "> [!WARNING]\n> a\n> ```\n> :::\n> ```\n\nb"),
        (
            '<details class="lake-collapse"><summary>T</summary><p>a</p></details>\n# H',
            "<details>\n<summary>T</summary>\n\na\n\n</details>\n\n# H",
        ),
        (
            f"<!-- 这是一个文本绘图，源码为：graph\nA --> B -->\n![]({CDN}/__mermaid_v3/a.svg)",
            "```mermaid\ngraph\nA --> B\n```",
        ),
        (f'<img src="{CDN}/a.png" width="3" class="ne-image">', f"![]({CDN}/a.png)"),
        (
            f"[此处为语雀卡片，点击链接查看]({HOST}/a/b/c#d)",
            "[Yuque card: see the raw source](yuque:7/raw)",
        ),
        ("[@Billing](undefined/billing)", f"[@Billing]({HOST}/billing)"),
    ],
)
def test_private_markup_of_either_year_is_cleaned(body, markdown):
    assert cleaned(body).markdown == markdown


def test_a_bom_and_crlf_change_nothing_in_the_result():
    assert cleaned("\ufeff" + PRIVATE.replace("\n", "\r\n")) == cleaned(PRIVATE)


@pytest.mark.parametrize("format_", ["lake", "markdown"])
@pytest.mark.parametrize(
    "code",
    [
        f"```\n{PRIVATE}\n```\n",
        "- a\n\n      " + PRIVATE.replace("\n", "\n      "),
        "``" + PRIVATE.replace("\n", " ") + "``",
        '| a |\n| - |\n| `<font style="a">b</font>` |',
        f"<pre>\n{PRIVATE}\n</pre>",
    ],
)
def test_code_is_never_touched(code, format_):
    assert cleaned(code, format_) == (code, [], [])


def test_plain_markdown_is_unchanged_and_its_images_are_listed():
    body = (
        f"T\r\n=\r\n+ a<br />$ 5 or 6 $ **注：**b\r\n\r\n![x][i] ![](a.png)\r\n\r\n[i]: {CDN}/i.png"
    )
    assert cleaned(body, "markdown") == (body, [Asset(f"{CDN}/i.png", "i.png", None, False)], [])
