"""Messages and pictures for the tests of reading."""

import struct
import zlib
from email.message import EmailMessage

RED, BLUE = b"\xff\0\0", b"\0\0\xff"


def png(colour=RED, width=60, height=60, claimed=None):
    def chunk(data):
        return (len(data) - 4).to_bytes(4) + data + zlib.crc32(data).to_bytes(4)

    head = b"IHDR" + struct.pack(">IIBB3x", *(claimed or (width, height)), 8, 2)
    pixels = b"IDAT" + zlib.compress((b"\0" + colour * width) * height)
    return b"\x89PNG\r\n\x1a\n" + chunk(head) + chunk(pixels) + chunk(b"IEND")


def pdf(pages=1):
    """Each page is blue."""
    kids = "".join(f"{4 + number} 0 R " for number in range(pages))
    paint = "0 0 1 rg 0 0 200 100 re f"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {pages}/Kids[{kids}]>>",
        f"<</Length {len(paint)}>>stream\n{paint}\nendstream",
        *["<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 100]/Contents 3 0 R>>"] * pages,
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()


def letter(text=None, html=None, inline=None, files=(), subject="Hello", **headers):
    message = EmailMessage()
    headers = {"From": "Billing <billing@example.com>", "To": "me@example.com"} | headers
    for name, value in {"Subject": subject, "Date": "1 Mar 2024 10:00 +0000", **headers}.items():
        message[name.replace("_", "-")] = value
    message.set_content(html or text or "", "html" if html else "plain", cte="base64")
    for cid, data in (inline or {}).items():
        message.add_related(data, "image", "png", cid=f"<{cid}>")
    for name, data in files:
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message.as_bytes()


HEAVY = {
    "nested tables": lambda: letter(html="<table><tr><td>a<td>" * 30 + "needle"),
    "deep nesting": lambda: letter(html="<div><b>" * 3000 + "needle"),
    "nested quotes": lambda: letter(html="<blockquote>a " * 150 + "needle"),
    "a long table": lambda: letter(html="<table>" + "<tr><td>needle<td>1<td>2" * 3000),
    "a wide table": lambda: letter(html="<table>" + ("<tr>" + "<td>needle" * 2000) * 2),
    "wide spans": lambda: letter(
        html="<table>" + "<tr><td colspan=99999 rowspan=99999>needle<td>b" * 300
    ),
    "a giant word": lambda: letter("needle " + "x" * 900_000),
    "a giant line": lambda: letter(html="needle " + "字" * 300_000),
    "stacked accents": lambda: letter("needle a" + "\u0301" * 50_000),
    "many scripts": lambda: letter("needle " + "".join(map(chr, range(0x370, 0x3000)))),
    "many lines": lambda: letter("needle\n" * 40_000),
    "many links": lambda: letter(html='<a href="https://example.com"><b>needle</b></a> ' * 8000),
    "many pictures": lambda: letter(
        html="needle" + '<img src="cid:a">' * 3000, inline={"a": png()}
    ),
    "a huge picture": lambda: letter(
        html='needle<img src="cid:a">', inline={"a": png(claimed=(30_000, 30_000))}
    ),
    "many attachments": lambda: letter("needle", files=[(f"{n}.txt", b"x") for n in range(300)]),
    "broken MIME": lambda: b"Subject: x\nContent-Type: multipart/mixed; boundary=a\n\n--b\nneedle",
}
"""Each says "needle", and would hold up a window that laid it out as it is."""
