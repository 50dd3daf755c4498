"""Input far past each limit, read by a process that has little memory and processor time."""

import gzip
import json
import subprocess
import sys
import tarfile
import zlib
from contextlib import closing

from desktopsync.search.extract import Extractors
from desktopsync.search.extract.document import MB

READER = """
import json, resource, sys
from pathlib import Path
from desktopsync.config.file import load
from desktopsync.core.errors import BadInput
from desktopsync.importers.steps import Place
from desktopsync.importers.walk import walk

def read(path):
    if path.suffix == ".yaml":
        try:
            load(path)
        except BadInput as error:
            return error.message
    return next(getattr(x, "detail", "stored") for *_, x in walk(str(path), Place(), Path()) if x)

resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
print(json.dumps({path.name: read(path) for path in Path(sys.argv[1]).iterdir()}))
"""
START = b"From a@example.com Mon Jan  6 10:00:00 2020\nSubject: a\n"
ACCOUNT = b"accounts:\n a:\n  kind: yuque\n  user: "


def tgz(size, **described):
    """Only the start of it."""
    entry = tarfile.TarInfo("a.mbox")
    entry.size, entry.pax_headers = size, described
    return gzip.compress(entry.tobuf(), 1)


def test_each_is_refused_by_name(tmp_path):
    branches = b"".join(b"    b%d: *r\n" % number for number in range(101))
    cases = {
        "huge.yaml": (b"#" * 1_000_001, "larger than 1,000,000 bytes"),
        "deep.yaml": (b"[" * 999_000, "nested more than 20 deep"),
        "many.yaml": (b"a: [&a a," + b"*a," * 330_000 + b"]", "over 50,000 values"),
        "echo.yaml": (
            ACCOUNT + b"&s %b\n  books: {skip: [%b]}" % (b"x" * 50_000, b"*s," * 200),
            "over 50,000 values",
        ),
        "branches.yaml": (
            ACCOUNT + b"u\n  books:\n   branches:\n    b: &r {with_tags: a}\n" + branches,
            "over 100 branches",
        ),
        "line.mbox": (START + b"\n", "200 MB at most"),
        "lines.mbox": (START + b"\n" * 10_000_001, "stored"),
        "quoted.mbox": (START + b"\n>From " * 3_000_000, "stored"),
        "folded.mbox": (START + b"Status: R" + b"\n " * 5_000_000, "stored"),
        "bomb.tgz": (tgz(10**12), "over 200 times its size"),
        "described.tgz": (tgz(0, comment="1" * 1_000_000), "description is too long"),
    }
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    with open(tmp_path / "line.mbox", "ab") as file:
        file.truncate(450_000_000)
    said = json.loads(subprocess.check_output([sys.executable, "-c", READER, tmp_path]))
    assert {name: text for name, text in said.items() if cases[name][1] not in text} == {}
    assert said.keys() == cases.keys()


def test_a_pdf_that_swells_costs_only_its_own_text(tmp_path):
    packer = zlib.compressobj()
    first, more = (packer.compress(b" " * MB) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "ab")
    (bomb := tmp_path / "a.pdf").write_bytes(
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        b"2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]/Contents 4 0 R>>endobj\n"
        b"4 0 obj<</Filter/FlateDecode>>stream\n%b\nendstream endobj\n"
        b"trailer<</Root 1 0 R>>\n" % (first + more * 900)
    )
    with closing(Extractors(1, memory=100 * MB)) as pool:
        [found] = pool.map([(str(bomb), "file")])
    assert (found.title, found.problem) == ("a.pdf", "Reading it took more than 100 MB of memory.")
