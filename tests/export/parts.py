"""Messages to export, and ways to read what came out."""

import subprocess
from email.message import EmailMessage
from urllib.parse import quote

INBOX = "work/Mail/INBOX"
PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de"
    "0000000c49444154789c63f8cfc0000003010100c9fe92ef0000000049454e44ae426082"
)


def with_files(subject, *files):
    """Each is a name and its content. It has a logo too, as a signature does."""
    message = EmailMessage()
    message["Subject"] = subject
    message.set_content('<p>Enclosed.</p><img src="cid:logo">', subtype="html")
    message.add_related(PIXEL, "image", "png", cid="<logo>", filename="logo.png")
    for name, content in files:
        message.add_attachment(content, "application", "pdf")
        disposition = f"attachment; filename*=utf-8''{quote(name, safe='')}"
        part = message.get_payload()[-1]
        del part["Content-Disposition"]
        part.set_raw("Content-Disposition", disposition)
    return message.as_bytes()


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def pdf_pages(path, *, strict=True):
    done = subprocess.run(["pdftotext", path, "-"], capture_output=True, text=True, check=True)
    assert not (strict and done.stderr), done.stderr
    return [" ".join(page.split()) for page in done.stdout.split("\f")[:-1]]
