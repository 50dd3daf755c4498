# The PyInstaller recipe; packaging/build runs it. One folder, so that Qt stays replaceable.

import re
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

ROOT = Path(SPECPATH).parent

UNUSED = re.compile(
    r"""
      discovery_cache/documents/(?!calendar\.v3\.json|drive\.v3\.json|gmail\.v1\.json|oauth2\.v2\.json|people\.v1\.json)
    | PySide6/(Qt/)?translations/
    | plugins/(egldeviceintegrations|generic|tls)/
    | plugins/imageformats/(?!(lib)?q(svg|ico)\.)
    | plugins/platforms/libq(eglfs|linuxfb|minimal|vkkhrdisplay|vnc)
    | plugins/platformthemes/libqgtk3
    | libQt6EglFS
    | ^lib(gtk-3|gdk|atk|atspi|cairo|pango|epoxy|pixman|thai|datrie)
    """,
    re.VERBOSE,
)


def used(entries):
    return [entry for entry in entries if not UNUSED.search(Path(entry[0]).as_posix())]


migrations = [
    (str(path), str(path.parent.relative_to(ROOT)))
    for path in ROOT.glob("desktopsync/state/**/*.sql")
]
analysis = Analysis(
    [str(ROOT / "desktopsync" / "__main__.py")],
    pathex=[str(ROOT)],
    datas=[
        (str(ROOT / "resources"), "desktopsync/resources"),
        *migrations,
        *copy_metadata("desktopsync"),
        *collect_data_files("publicsuffixlist", includes=["*.dat"]),
        *collect_data_files("tzdata"),
    ],
    # These are loaded by name.
    hiddenimports=[
        "_cffi_backend",  # by pygit2
        "tomllib",
        *collect_submodules("dns.rdtypes"),
        *collect_submodules("markdown_it"),
        *collect_submodules("selectolax"),
        *collect_submodules("tzdata"),
    ],
    runtime_hooks=[str(ROOT / "packaging" / "restore_environment.py")],
    excludes=["hypothesis", "mypy", "pygments", "pytest", "setuptools", "tkinter"],
)
program = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="desktopsync")
COLLECT(program, used(analysis.binaries), used(analysis.datas), name="desktopsync")

# Python's own libraries often carry debug symbols. Those from wheels are left alone: strip can
# break a library that the wheel's builder has patched.
if sys.platform == "linux":
    import subprocess

    inner = Path(DISTPATH, "desktopsync", "_internal")
    libraries = [*inner.glob("libpython*"), *inner.glob("**/lib-dynload/*.so")]
    if libraries:
        subprocess.run(["strip", *libraries], check=True)
