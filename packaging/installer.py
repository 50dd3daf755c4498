"""Wrap the bundle for this system, as a .deb, a .dmg or a .zip: installer.py DIST"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import metadata
from pathlib import Path

import icons

PROJECT = metadata("desktopsync")
VERSION = PROJECT["Version"]
MAINTAINER = "DesktopSync maintainers <maintainers@desktopsync.invalid>"

# PyInstaller leaves these to the system, whose graphics driver they must match.
PROVIDERS = {
    r"ld-linux.*|lib(c|dl|m|pthread|resolv|rt|util)": f"libc6 (>= {platform.libc_ver()[1]})",
    "libEGL": "libegl1",
    "libGL": "libgl1",
    "libdrm": "libdrm2",
    "libwayland-client": "libwayland-client0",
    "libwayland-cursor": "libwayland-cursor0",
    "libwayland-egl": "libwayland-egl1",
    "libxcb": "libxcb1",
    "libxcb-dri3": "libxcb-dri3-0",
}
DATA_PACKAGES = "ca-certificates", "fontconfig-config", "libx11-data", "xkb-data"


def deb(dist, stage):
    bundle = stage / "opt/desktopsync"
    shutil.copytree(dist / "desktopsync", bundle, symlinks=True, copy_function=os.link)
    share = stage / "usr/share"
    _link(stage / "usr/bin/desktopsync", bundle / "desktopsync")
    _link(share / "doc/desktopsync/copyright", bundle / "NOTICES.txt")
    _copy(Path(__file__).with_name("desktopsync.desktop"), share / "applications")
    _copy(Path(__file__).with_name("desktopsync.service"), stage / "usr/lib/systemd/system")
    _copy(Path(__file__).with_name("sysusers.conf"), stage / "usr/lib/sysusers.d")
    _copy(icons.SVG, share / "icons/hicolor/scalable/apps")
    for side in (16, 24, 32, 48, 64, 128, 256):
        icons.draw(share / f"icons/hicolor/{side}x{side}/apps/desktopsync.png", side)
    architecture = _output("dpkg", "--print-architecture")
    control = {
        "Package": "desktopsync",
        "Version": VERSION,
        "Architecture": architecture,
        "Maintainer": MAINTAINER,
        "Section": "net",
        "Priority": "optional",
        "Installed-Size": _output("du", "-sk", stage).split()[0],
        "Depends": ", ".join(sorted({*_providers(bundle), *DATA_PACKAGES})),
        "Recommends": "gnome-keyring | kwalletmanager | keepassxc, xdg-utils",
        "Suggests": "fonts-noto-cjk, git, gnome-shell-extension-appindicator",
        "Description": f"{PROJECT['Summary'].rstrip('.')}\n"
        " A tray app and a command line that keep a live copy of your mail, your Google\n"
        " Calendar, Contacts and Drive, and your Yuque books.",
    }
    (stage / "DEBIAN").mkdir()
    (stage / "DEBIAN/control").write_text("".join(f"{k}: {v}\n" for k, v in control.items()))
    _output("chmod", "-R", "u=rwX,go=rX", stage)  # whatever the builder's umask
    package = dist / f"desktopsync_{VERSION}_{architecture}.deb"
    _output("dpkg-deb", "--root-owner-group", "--build", stage, package)
    return package


def dmg(dist, stage):
    _output("ditto", dist / "DesktopSync.app", stage / "DesktopSync.app")
    (stage / "Applications").symlink_to("/Applications")
    image = dist / f"DesktopSync-{VERSION}-{platform.machine()}.dmg"
    _output("hdiutil", "create", "-ov", "-volname", "DesktopSync", "-srcfolder", stage, image)
    return image


def archive(dist, _):
    name = f"DesktopSync-{VERSION}-{platform.machine().lower()}"
    return shutil.make_archive(str(dist / name), "zip", dist, "desktopsync")


def _providers(bundle):
    libraries = list(bundle.rglob("*.so*"))
    headers = _output("objdump", "--private-headers", bundle / "desktopsync", *libraries)
    for name in set(re.findall(r"NEEDED +(\S+)", headers)) - {path.name for path in libraries}:
        stem = name.partition(".so")[0]
        found = [package for names, package in PROVIDERS.items() if re.fullmatch(names, stem)]
        if not found:
            sys.exit(f"The bundle lacks {name}. Install it and build again, or list its package.")
        yield from found


def _copy(file, folder):
    folder.mkdir(parents=True)
    shutil.copyfile(file, folder / f"desktopsync{file.suffix}")


def _link(path, target):
    path.parent.mkdir(parents=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def _output(*command):
    return subprocess.check_output(command, text=True).strip()


if __name__ == "__main__":
    if sys.platform == "linux" and not shutil.which("dpkg-deb"):
        print("No .deb was made, since dpkg-deb is not installed.")
    else:
        dist = Path(sys.argv[1]).resolve()
        with tempfile.TemporaryDirectory(dir=dist) as stage:
            print({"linux": deb, "darwin": dmg, "win32": archive}[sys.platform](dist, Path(stage)))
