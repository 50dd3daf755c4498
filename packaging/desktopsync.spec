# The PyInstaller recipe; packaging/build runs it. One folder, so that Qt stays replaceable.

import os
import re
import sys
from importlib.metadata import version
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

sys.path.append(SPECPATH)
import icons
import notices

ROOT = Path(SPECPATH).parent

UNUSED = re.compile(
    r"""
      discovery_cache/documents/(?!admin\.directory_v1\.json|calendar\.v3\.json|drive\.v3\.json|gmail\.v1\.json|oauth2\.v2\.json|people\.v1\.json)
    | PySide6/(Qt/)?translations/(?!qtbase_zh_CN\.qm)
    | ^selectolax/.*\.(c|pxd|pxi|pyi|pyx)$
    | plugins/(egldeviceintegrations|generic|tls)/
    | plugins/imageformats/(?!(lib)?q(svg|ico|jpeg|gif)\.)
    | plugins/platforms/libq(eglfs|linuxfb|minimal|vkkhrdisplay|vnc)
    | plugins/platformthemes/libqgtk3
    | libQt6EglF[Ss]
    | ^lib(gtk-3|gdk|atk|atspi|cairo|pango|epoxy|pixman|thai|datrie|fribidi|harfbuzz|graphite2)
    | ^lib(jpeg|webp|X(composite|cursor|damage|fixes|i|inerama|randr|render)\.)
    """,
    re.VERBOSE,
)

# Tracing and the fleet come with pip's extras. Metrics are small enough to stay.
SERVER_ONLY = "opentelemetry", "procrastinate", "psycopg", "psycopg_binary", "psycopg_pool"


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
        "desktopsync.gui.pdf",
        "tomllib",
        *collect_submodules("chardet"),
        *collect_submodules("desktopsync.cli"),
        *collect_submodules("desktopsync.connectors"),
        *collect_submodules("dns.rdtypes"),
        *collect_submodules("isal"),
        *collect_submodules("markdown_it"),
        *collect_submodules("selectolax"),
        *collect_submodules("tzdata"),
    ],
    runtime_hooks=[str(ROOT / "packaging" / "restore_environment.py")],
    # It is under the LGPL, so it stays a folder of source files that can be replaced.
    module_collection_mode={"tnefparse": "py"},
    # readline is under the GPL.
    excludes=[
        *("hypothesis", "mypy", "pygments", "pytest", "readline", "setuptools", "tkinter"),
        *SERVER_ONLY,
    ],
)
binaries = used(analysis.binaries)

notice = Path(workpath, "NOTICES.txt")
modules = [entry[0] for entry in analysis.pure] + [Path(entry[0]).parts[0] for entry in binaries]
modules += "pypff", "tnefparse"
notice.write_text(notices.text(modules, [entry[1] for entry in binaries]), "utf-8")
datas = [*used(analysis.datas), (notice.name, str(notice), "DATA")]
if clients := os.environ.get("CLIENTS_TO_BUNDLE"):
    for path in Path(clients).iterdir():
        datas.append((f"desktopsync/resources/clients/{path.name}", str(path), "DATA"))

code = PYZ(analysis.pure)


def program(name, **options):
    return EXE(code, analysis.scripts, exclude_binaries=True, name=name, **options)


if sys.platform == "win32":
    # A Windows program either opens a console or cannot print to one, so there are two.
    icon = icons.draw(Path(workpath, "app.ico"), 256)
    programs = program("desktopsync", icon=icon), program("desktopsyncw", icon=icon, console=False)
else:
    programs = (program("desktopsync", console=sys.platform != "darwin"),)
folder = COLLECT(*programs, binaries, datas, name="desktopsync")

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="DesktopSync.app",
        icon=icons.draw(Path(workpath, "app.icns"), 1024),
        bundle_identifier="app.desktopsync.DesktopSync",
        version=version("desktopsync"),
        # It lives in the menu bar, and has no icon in the Dock.
        info_plist={"LSUIElement": True, "CFBundleLocalizations": ["en", "zh-Hans"]},
    )

inner = Path(DISTPATH, "desktopsync", "_internal")
(inner / notice.name).rename(inner.parent / notice.name)

# These carry megabytes of symbols. The rest are left alone: strip can break a library that the
# wheel's builder has patched.
if sys.platform == "linux":
    import subprocess

    patterns = "libpython*", "**/lib-dynload/*.so", "cryptography/**/*.so", "pypdfium2_raw/*.so"
    libraries = [path for pattern in patterns for path in inner.glob(pattern)]
    if libraries:
        subprocess.run(["strip", *libraries], check=True)
