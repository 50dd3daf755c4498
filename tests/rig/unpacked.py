"""Debian's mail servers, unpacked into a cache: installing one would remove the others.

`packaging/run tests` fetches them, and so does `python3 tests/rig/unpacked.py`.
"""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

PACKAGES = {
    "cyrus": ("cyrus-common", "cyrus-imapd", "cyrus-pop3d", "cyrus-caldav", "sasl2-bin"),
    "courier": ("courier-imap", "courier-pop", "gamin"),
    "mailutils": ("mailutils-imap4d", "mailutils-pop3d"),
}
# Not in the checkout or at home: root's mail belongs to `nobody`, who must reach the programs.
_CACHE = Path(tempfile.gettempdir(), f"desktopsync-servers-{os.geteuid()}")


def top_of(name: str) -> Path:
    """Where its files are, once fetched. Another list of packages is another folder."""
    if _CACHE.exists() and _CACHE.lstat().st_uid != os.geteuid():
        raise RuntimeError(f"{_CACHE} is another user's, so its programs are not run")
    return _CACHE / f"{name}-{hashlib.sha256(ascii(PACKAGES[name]).encode()).hexdigest()[:8]}"


def missing() -> list[str]:
    return [name for name in PACKAGES if not top_of(name).exists()]


def fetch_missing() -> None:
    _CACHE.mkdir(exist_ok=True)
    for name in missing():
        _CACHE.chmod(0o755)
        with tempfile.TemporaryDirectory(dir=_CACHE) as scratch:
            wanted = *PACKAGES[name], *_missing_libraries(PACKAGES[name])
            subprocess.run(["apt-get", "-qq", "download", *wanted], cwd=scratch, check=True)
            for archive in list(Path(scratch).glob("*.deb")):
                subprocess.run(["dpkg", "--extract", archive, "tree"], cwd=scratch, check=True)
            Path(scratch, "tree").rename(top_of(name))


def _missing_libraries(packages: tuple[str, ...]) -> list[str]:
    """Those that an installation would add to this machine."""
    command = ["apt-get", "--simulate", "--no-install-recommends", "install", *packages]
    plan = subprocess.check_output(command, text=True).splitlines()
    added = (line.split()[1] for line in plan if line.startswith("Inst "))
    return [name for name in added if name.startswith("lib") or name.endswith("-authlib")]


if __name__ == "__main__":
    fetch_missing()
