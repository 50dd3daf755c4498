"""The licence notices of what a bundle really holds."""

import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

_NOTICE = re.compile(r"(?i)(^|/)(licen[cs]es?|copying|notice)")
_SHARED_TEXT = re.compile(r"/usr/share/common-licenses/[\w.-]*\w")


def text(modules, libraries):
    """`modules` are names as they are imported, and `libraries` paths on this machine."""
    ours = sorted(Path(__file__).with_name("licenses").iterdir())
    sections = [
        *((path.stem, _read(path)) for path in ours),
        _python(),
        *_distributions(modules),
        *_debian_packages(libraries),
    ]
    return "".join(f"{'=' * 79}\n{title}\n{'=' * 79}\n\n{body}\n\n" for title, body in sections)


def _python():
    places = Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)
    path = next(path for place in places if (path := place / "LICENSE.txt").exists())
    return f"Python {platform.python_version()}", _read(path)


def _distributions(modules):
    owners = metadata.packages_distributions()
    names = {name for module in modules for name in owners.get(module.partition(".")[0], ())}
    for name in sorted(names - {"desktopsync"}, key=str.lower):
        found = metadata.distribution(name)
        files = [file for file in found.files if _NOTICE.search(file.as_posix())]
        texts = [_read(file.locate()) for file in files if file.suffix not in (".py", ".pyc")]
        fields = "License-Expression", "License", "Author", "Home-page", "Project-URL"
        stated = [f"{key}: {value}" for key in fields for value in found.metadata.get_all(key, ())]
        yield f"{name} {found.version}", "\n\n".join(texts) or "\n".join(stated)


def _debian_packages(libraries):
    patterns = [f"*/{Path(p).name}" for p in libraries if p.startswith(("/lib", "/usr/lib"))]
    if not (patterns and shutil.which("dpkg-query")):
        return
    owned = subprocess.run(["dpkg-query", "--search", *patterns], capture_output=True, text=True)
    packages = sorted({line.partition(":")[0] for line in owned.stdout.splitlines()})
    files = {package: Path("/usr/share/doc", package, "copyright") for package in packages}
    texts = {package: _read(file) for package, file in files.items() if file.exists()}
    yield from texts.items()
    for path in sorted(set(_SHARED_TEXT.findall("\n".join(texts.values())))):
        if Path(path).exists():
            yield path, _read(path)


def _read(path):
    return Path(path).read_text("utf-8", "replace")
