"""Where a profile keeps its files."""

import os
from pathlib import Path
from typing import Self

from msgspec import Struct

_PACKAGE = Path(__file__).parent.parent
# Inside the package once installed or bundled; beside it in a checkout.
RESOURCES = next(p for p in (_PACKAGE / "resources", _PACKAGE.parent / "resources") if p.is_dir())


class Profile(Struct, frozen=True):
    config_dir: Path
    data_dir: Path
    """History, quota use, the engine's lock and its socket."""
    log_dir: Path

    @classmethod
    def at(cls, home: Path) -> Self:
        home = home.expanduser().resolve()
        return cls(home, home, home / "logs")

    @classmethod
    def current(cls) -> Self:
        """The profile in `DESKTOPSYNC_HOME`, or else in this system's usual places."""
        if home := os.environ.get("DESKTOPSYNC_HOME"):
            return cls.at(Path(home))
        from platformdirs import PlatformDirs

        dirs = PlatformDirs("desktopsync", appauthor=False)
        return cls(dirs.user_config_path, dirs.user_data_path, dirs.user_log_path)

    @property
    def config_file(self) -> Path:
        return self.config_dir / "config.yaml"

    @property
    def fleet_file(self) -> Path:
        """Holds the address of the fleet's database, if the profile is a fleet's."""
        return self.config_dir / "fleet"

    def create(self) -> None:
        for directory in (self.config_dir, self.data_dir, self.log_dir):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
