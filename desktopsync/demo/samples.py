"""Sample mail. The same number always gives the same message."""

import math
import random
import struct
import zlib
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formataddr, formatdate

from desktopsync.demo.google import Mailbox

_NEWEST = 1_796_000_000  # fixed, so that a second run finds the same mail
_SPACING_S = 31_000
_FOOTER = "This is sample mail, made up by the DesktopSync demo."

# sender, subject, text, label
_TOPICS = (
    ("Billing", "Invoice {n}", "The invoice for this month is ready. Nothing is due.", "Receipts"),
    ("Shop", "Order {n} has shipped", "Your parcel should arrive within two days.", "Receipts"),
    ("Travel desk", "Booking {n} is confirmed", "The train leaves at 08:15.", "Travel"),
    ("Builds", "Build {n} passed", "All checks passed on the main branch.", "Projects/Website"),
    ("Design team", "Mock-up {n} for review", "Comments are welcome.", "Projects/Website"),
    ("Newsletter", "Weekly digest {n}", "Five things worth reading this week.", None),
    ("Library", "Loan {n} is due soon", "You can renew it once more.", None),
    ("Support", "Ticket {n} is resolved", "Reply if the problem comes back.", None),
    ("财务部", "第 {n} 号发票", "请查收本月发票和合同。", "发票"),
    ("総務部", "会議のお知らせ {n}", "来週の会議は午後三時からです。", None),
    ("고객센터", "주문 {n} 배송 안내", "주문하신 상품이 발송되었습니다.", "Receipts"),
    ("Bücherei", "Rückgabe {n} bestätigt", "Vielen Dank und schöne Grüße.", None),
)
_CONVERSATION = (
    "Shall we take the early train to Porto on Friday? It leaves at 08:15.",
    "The early one suits me. Could you book two seats by the window?",
    "Done: coach 4, seats 21 and 22. The plan for the weekend is attached.",
)
_INVOICE = """\
<img src="cid:banner@example.org" alt="Hills at sunrise" width="480">
<h2>Thank you for staying with us</h2>
<p>Here is the invoice for your weekend in <b>Porto</b>. It is paid in full.</p>
<table>
<tr><th align="left">Item</th><th align="right">Nights</th><th align="right">Amount</th></tr>
<tr><td>Room with a river view</td><td align="right">2</td><td align="right">€ 184.00</td></tr>
<tr><td>Breakfast</td><td align="right">2</td><td align="right">€ 28.00</td></tr>
<tr><td><b>Total</b></td><td></td><td align="right"><b>€ 212.00</b></td></tr>
</table>
<p><a href="https://example.org/stay">Manage your booking</a></p>
"""
_PLACES = {
    ("INBOX",): 30,
    ("INBOX", "UNREAD"): 10,
    ("INBOX", "STARRED", "IMPORTANT"): 5,
    (): 35,
    ("SENT",): 12,
    ("DRAFT",): 2,
    ("SPAM", "UNREAD"): 3,
    ("TRASH",): 3,
}


def fill(box: Mailbox, count: int) -> None:
    chance = random.Random(box.address)
    labels = {name: box.create_label(name) for name in sorted({t[3] for t in _TOPICS if t[3]})}
    stories = _stories(box.address, labels)[:count]
    for number in range(1, count - len(stories) + 1):
        age = count - number
        when = _NEWEST - age * _SPACING_S * (1 + min(age // 6, 40))  # over some years
        (place,) = chance.choices(list(_PLACES), list(_PLACES.values()))
        outgoing, label = place in (("SENT",), ("DRAFT",)), _TOPICS[number % len(_TOPICS)][3]
        own = (labels[label],) if label and not outgoing else ()
        box.deliver(message(box.address, number, when, outgoing=outgoing), place + own, when)
    for raw, place, when in stories:
        box.deliver(raw, place, when)


def message(address: str, number: int, when: float, *, outgoing: bool = False) -> bytes:
    role, subject, text, _ = _TOPICS[number % len(_TOPICS)]
    other = formataddr((role, f"sample{number % len(_TOPICS)}@example.org"))
    subject = f"[Sample] {'Re: ' if outgoing else ''}{subject.format(n=number)}"
    lines = (
        f"From: {address if outgoing else other}",
        f"To: {other if outgoing else address}",
        "Subject: " + Header(subject).encode(linesep="\r\n"),
        f"Date: {formatdate(when, usegmt=True)}",
        f"Message-ID: <{number}.{int(when)}.{address}>",
        "MIME-Version: 1.0",
        "Content-Type: text/plain; charset=utf-8",
        "Content-Transfer-Encoding: 8bit",
        "",
        "Thank you, noted." if outgoing else text,
        "",
        "-- ",
        _FOOTER,
        "",
    )
    return "\r\n".join(lines).encode()


def _stories(address: str, labels: dict[str, str]) -> list[tuple[bytes, tuple[str, ...], int]]:
    """A conversation, and an invoice in HTML with a picture: each with its labels and its time."""
    found: list[tuple[bytes, tuple[str, ...], int]] = []

    def begin(sender: str, to: str, subject: str) -> EmailMessage:
        mail = EmailMessage(SMTP)
        mail["From"], mail["To"], mail["Subject"] = sender, to, f"[Sample] {subject}"
        mail["Message-ID"] = f"<story{len(found)}.{address}>"
        return mail

    def finish(mail: EmailMessage, *place: str) -> None:
        when = _NEWEST - (len(_CONVERSATION) - len(found)) * _SPACING_S
        mail["Date"] = formatdate(when, usegmt=True)
        for number, part in enumerate(mail.walk()):
            if part.is_multipart():
                part.set_boundary(f"part-{number}")  # or it would be random
        found.append((mail.as_bytes(), place, when))

    desk, earlier = "Travel desk <travel@example.org>", ""
    for turn, words in enumerate(_CONVERSATION):
        people = (address, desk) if turn % 2 else (desk, address)
        mail = begin(*people, f"{'Re: ' if turn else ''}A weekend in Porto")
        if turn:
            mail["References"] = " ".join(f"<story{n}.{address}>" for n in range(turn))
        earlier = f"{words}\n\n" + "".join(f"> {line}\n" for line in earlier.splitlines())
        mail.set_content(f"{earlier}\n-- \n{_FOOTER}\n")
        if words is _CONVERSATION[-1]:
            mail.add_attachment("Friday: the train\nSaturday: the old town\n", filename="Plan.txt")
        finish(mail, "SENT" if turn % 2 else "INBOX", labels["Travel"])

    mail = begin("Riverside Hotel <hotel@example.org>", address, "Your invoice from Porto")
    mail.set_content(f"{_INVOICE}<p><small>{_FOOTER}</small></p>", subtype="html")
    mail.add_related(_picture(480, 90), "image", "png", cid="<banner@example.org>")
    mail.add_attachment("Item,Amount\nRoom,184\nBreakfast,28\n", "csv", filename="Invoice.csv")
    mail.add_attachment(_picture(640, 400), "image", "png", filename="The view.png")
    finish(mail, "INBOX", "STARRED", labels["Receipts"])
    return found


def _picture(width: int, height: int) -> bytes:
    """Hills before a sky, as a PNG."""
    colors = bytes.fromhex("cfe3fb 7fa6e8 3f6fc4")
    far, near = (
        [height * (level + 0.14 * math.sin(x / width * waves)) for x in range(width)]
        for level, waves in ((0.45, 11), (0.72, 7))
    )
    rows = (
        bytes([0, *((y > a) + (y > b) for a, b in zip(far, near, strict=True))])
        for y in range(height)
    )
    chunks = (
        b"IHDR" + struct.pack(">II5B", width, height, 8, 3, 0, 0, 0),
        b"PLTE" + colors,
        b"IDAT" + zlib.compress(b"".join(rows)),
        b"IEND",
    )
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
