import socket
from pathlib import Path

import pytest
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QColor, QDesktopServices, QImage, QPainter, QTextDocument
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

from desktopsync.core.shown import Section, Shown
from desktopsync.formats.mail.message import parse_mail
from desktopsync.gui.reader import links, pictures
from desktopsync.gui.reader.pane import ReadingPane
from desktopsync.gui.reader.paper import paper_document
from desktopsync.gui.reader.prepared import prepare
from desktopsync.gui.reader.view import Reader
from desktopsync.search.reading.mail import show_mail
from tests.search.copies import MARCH_2024, Copies
from tests.search.letters import HEAVY, letter, pdf, png


def painted(document, colour):
    """Whether a good patch of the document has this colour."""
    image = QImage(300, 600, QImage.Format.Format_RGB32)
    image.fill(Qt.GlobalColor.white)
    with QPainter(image) as painter:
        document.drawContents(painter)
    return bytes(image.constBits()).count(QColor(colour).rgb().to_bytes(4, "little")) > 500


def shown(data):
    return show_mail(parse_mail(data), as_text=False)


def click(reader, text):
    cursor = reader.document().find(text, 0, QTextDocument.FindFlag.FindCaseSensitively)
    cursor.setPosition(cursor.selectionStart() + 1)
    reader.setTextCursor(cursor)
    spot = reader.cursorRect(cursor).center()
    QTest.mouseClick(reader.viewport(), Qt.MouseButton.LeftButton, pos=spot)


@pytest.fixture
def reader(desktop, qtbot):
    qtbot.addWidget(reader := Reader())
    reader.resize(400, 500)
    reader.show()
    return reader


@pytest.fixture
def loading(tmp_path):
    """HTML that names a red picture on the disk, and a listener that nothing may call."""
    (red := tmp_path / "red.png").write_bytes(png())
    (sheet := tmp_path / "red.css").write_text("p { background-color: red }")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = f"http://127.0.0.1:{listener.getsockname()[1]}/a"
        styles = "<style>a {display: none}</style>"
        local = [
            f'<img src="{red}">',
            f'<img src="{red.as_uri()}">',
            f'<table background="{red}" width="90" cellpadding="30"><tr><td>a</td></tr></table>',
            f'<link type="text/css" href="{sheet}">{styles}<p>{"a " * 40}',
        ]
        yield local, f'<link rel="stylesheet" href="{web}">{styles}<img src="{web}">'
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def bare(html):
    document = QTextDocument()
    document.setHtml(html)
    return document


def test_cleaning_alone_loads_nothing(reader, loading):
    local, remote = loading
    assert all(painted(bare(html), "red") for html in local[:3])
    for html in *local, remote:
        assert not painted(bare(shown(letter(html=html)).html), "red")


def test_the_documents_for_screen_and_paper_alone_load_nothing(reader, loading):
    local, remote = loading
    for html in *local, remote:
        raw = Shown(sections=[Section(html)])
        reader.present(prepare(raw))
        assert not painted(reader.document(), "red")
        assert not painted(paper_document(raw), "red")
    own = shown(letter(html='<img src="cid:a">', inline={"a": png()}))
    reader.present(prepare(own))
    assert painted(reader.document(), "red")
    assert painted(paper_document(own), "red")


def test_a_picture_past_the_limit_or_an_svg_is_not_decoded(reader, monkeypatch):
    monkeypatch.setattr(pictures, "MOST_PIXELS", 60 * 60)
    svg = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    decoded = pictures.decode_all([png(), png(width=61), svg, png()[:40]])
    assert [image.isNull() for image in decoded] == [False, True, True, True]


def test_a_quote_is_folded_unless_it_has_a_match(reader, qtbot):
    item = shown(letter("Yes 🙂.\n\n" + "> Old café\n" * 6))
    reader.present(prepare(item))
    assert "Old" not in reader.toPlainText()
    click(reader, "Show quoted")
    qtbot.waitUntil(lambda: "Old" in reader.toPlainText())
    reader.present(prepare(item, ["cafe"]))
    assert [mark.cursor.selectedText() for mark in reader.extraSelections()] == ["café"] * 6


def test_a_long_message_opens_at_its_match_and_its_pages_hold_it_all(reader, qtbot):
    item = shown(letter("".join(f"line{number}\n" for number in range(1000))))
    reader.present(prepare(item, ["line999"]))
    assert "Page 3 of 3" in reader.toPlainText()
    seen = set(reader.toPlainText().split())
    for page in 2, 1:
        click(reader, "Previous page")
        qtbot.waitUntil(lambda page=page: f"Page {page} of" in reader.toPlainText())
        seen |= set(reader.toPlainText().split())
    assert seen >= set(item.text.split())


@pytest.mark.parametrize("name", ["nested tables", "many attachments", "a huge picture"])
def test_a_heavy_message_gives_a_light_document(reader, name):
    reader.present(prepare(shown(HEAVY[name]())))
    assert "needle" in reader.toPlainText()
    assert reader.document().blockCount() < 100


@pytest.mark.parametrize(
    ("address", "text", "leads_to", "misleads"),
    [
        ("https://www.example.com/a", "Example.com", "https://www.example.com/a", False),
        ("https://example.com/a", "Pay 1.50 now", "https://example.com/a", False),
        (
            "https://example.com/a.pdf",
            "https://example.com/a.pdf",
            "https://example.com/a.pdf",
            False,
        ),
        ("https://notbank.example", "https://bank.example/", "https://notbank.example", True),
        ("https://x.example", "bank\u200b.example", "https://x.example", True),
        ("https://bank.example@x.example/", "Sign in", "https://x.example/", True),
        ("https://b\u0430nk.example", "bank.example", "https://xn--bnk-6cd.example", True),
        ("mailto:a@x.example?attach=/a&subject=b", "Write", "mailto:a@x.example?subject=b", False),
        ("file:///tmp/a", "a", "", False),
    ],
)
def test_a_link_gives_its_real_address(address, text, leads_to, misleads):
    link = QUrl(address)
    assert (links.destination(link), links.misleads(link, text)) == (leads_to, misleads)


def test_a_conversation_and_its_attachments_are_read_saved_and_opened(
    configured, launch, monkeypatch, tmp_path
):
    handed = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: handed.append(url) and False)
    copies = Copies(configured, "home")
    asked = letter("The question", From="Me <me@example.com>", Message_ID="<a@x>")
    answer = letter(
        html='<a href="https://x.example/">bank.example</a>',
        files=[("scan.pdf", pdf()), ("run.exe", b"MZ")],
        subject="Re: Hello",
        References="<a@x>",
        Date="2 Mar 2024 10:00 +0000",
    )
    copies.message("home/Mail/Sent", asked, MARCH_2024)
    copies.message("home/Mail/Inbox", answer, MARCH_2024)
    [hit] = copies.hits("subject:re ")
    person = launch()
    person.until(lambda: person.app.bridge.view.connected)
    pane, news = ReadingPane(person.app.bridge), []
    pane.setParent(person.window)
    pane.resize(400, 500)
    pane.show()
    pane.noticed.connect(lambda fault, _: fault and news.append(fault.message))
    reader = pane.reader

    def reads(text):
        person.until(lambda: text in reader.toPlainText())

    pane.choose(hit, [])
    reads("bank.example")
    assert reader.toPlainText().count("Open") == 1
    click(reader, "bank.example")
    person.sees("x.example")
    assert not handed
    person.click("Open")
    assert [url.toString() for url in handed] == ["https://x.example/"]

    click(reader, "Open")
    person.until(lambda: "No program on this computer is set up to open “scan.pdf”." in news)
    assert Path(handed[-1].toLocalFile()).read_bytes() == pdf()
    click(reader, "Save all")
    chooser = person.until(lambda: pane.findChild(QFileDialog))
    chooser.fileSelected.emit(str(tmp_path / "saved"))
    chooser.close()
    person.until(lambda: "Saved: 2 files" in news)
    assert (tmp_path / "saved/run.exe").read_bytes() == b"MZ"

    click(reader, "scan.pdf")
    person.until(lambda: painted(reader.document(), "blue"))
    for to, said in (
        (copies.top / "home/Mail/Lease.pdf", "That folder is part of an account's copy."),
        (tmp_path / "saved/Lease.pdf", "Saved: Lease.pdf"),
    ):
        person.until(lambda: not pane.findChild(QFileDialog))
        person.click("Save", pane)
        chooser = person.until(lambda: pane.findChild(QFileDialog))
        assert Path(chooser.selectedFiles()[0]).name == "scan.pdf"
        chooser.fileSelected.emit(str(to))
        chooser.close()
        person.until(lambda said=said: said in news)
    assert to.read_bytes() == pdf()
    assert sorted(file.name for file in to.parent.iterdir()) == ["Lease.pdf", "run.exe", "scan.pdf"]
    person.click("Go back", pane)
    reads("bank.example")
    click(reader, "Me")
    reads("The question")
    person.click("Source", pane)
    reads("Message-ID: <a@x>")
