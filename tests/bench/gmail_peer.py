"""lieer, and the batch requests that only it needs of the simulator. To install it on Debian:

apt-get install notmuch python3-notmuch2
uv venv --system-site-packages -p /usr/bin/python3 /tmp/lieer
uv pip install -p /tmp/lieer/bin/python --no-deps lieer==1.6
uv pip install -p /tmp/lieer/bin/python google-api-python-client google-auth-oauthlib tqdm

LIEER_PYTHON names another interpreter that has it.
"""

import gzip
import os
import re
import subprocess
from http import HTTPStatus
from pathlib import Path
from urllib.parse import parse_qs

from desktopsync.demo.google import GoogleSimulator
from desktopsync.demo.server import Reply, Request

PYTHON = Path(os.environ.get("LIEER_PYTHON", "/tmp/lieer/bin/python"))
_LAUNCHER = Path(__file__).with_name("lieer_launcher.py")
_PART = re.compile(r"Content-ID: <(.*?)>.*?GET ([^ ?]+)\?(\S*) HTTP", re.S)
_LOCK_OUT_S, _MINUTE_S = 901, 61
_MOST_RUNS = 5000


class Google(GoogleSimulator):
    """Each part of a batch is a call of its own. None counts as concurrent, which is lenient."""

    def answer(self, request):
        reply = self._batch(request) if request.path == "/batch" else super().answer(request)
        self.clock.carry(len(request.body) * request.path.startswith("/upload/") + len(reply.body))
        return reply

    def _batch(self, request):
        parts = []
        for id, path, query in _PART.findall(request.body.decode()):
            asked = Request(
                "GET", path, parse_qs(query), request.authorization, b"", request.headers
            )
            reply = super().answer(asked)
            packed = "Content-Encoding" in reply.headers
            head = (
                f"--batch\r\nContent-Type: application/http\r\nContent-ID: <response-{id}>\r\n\r\n"
                f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}\r\n"
                "Content-Type: application/json\r\n\r\n"
            )
            parts += [head.encode(), gzip.decompress(reply.body) if packed else reply.body, b"\r\n"]
        kind = {"Content-Type": "multipart/mixed; boundary=batch"}
        return Reply(200, b"".join([*parts, b"--batch--\r\n"]), kind)


def pull(google, home, token):
    """Into home/mail, as a patient user: after each exit, again as soon as Google allows.

    Returns how many runs it took.
    """
    (home / "mail").mkdir()
    (home / "config").write_text(f"[database]\npath={home / 'mail'}\n[new]\ntags=new\n")
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "NOTMUCH_CONFIG": str(home / "config")}
    subprocess.run(["notmuch", "new", "--quiet"], env=env, check=True)

    def succeeds(*arguments):
        command = [PYTHON, "-I", _LAUNCHER, google.url, *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, cwd=home / "mail", env=env, text=True, **pipes) as lieer:
            for line in lieer.stdout:
                match line.split():
                    case ["BENCH", "token"]:
                        print(token(), file=lieer.stdin, flush=True)
                    case ["BENCH", "sleep", seconds]:
                        google.clock.advance(float(seconds))
                        print(file=lieer.stdin, flush=True)
        refused = "BatchException" in line or "HttpError 4" in line
        assert refused or not lieer.returncode, line
        return not refused

    assert succeeds("init", "--no-auth", "me")
    for run in range(1, _MOST_RUNS):
        lock_outs = google.refusals["bytes"]
        if succeeds("pull", "--resume"):
            return run
        google.clock.advance(_LOCK_OUT_S if google.refusals["bytes"] > lock_outs else _MINUTE_S)
    raise AssertionError("lieer never finishes")
