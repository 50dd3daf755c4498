"""The app's own settings, for before an engine answers."""

from contextlib import suppress

import msgspec

from desktopsync.config.file import load
from desktopsync.config.profile import Profile
from desktopsync.core.errors import BadInput
from desktopsync.core.settings import App


def app_choices(profile: Profile) -> App:
    """Remembered until config.yaml changes: the YAML parser would stay in memory all day."""
    cache_file = profile.data_dir / "app.json"
    try:
        status = profile.config_file.stat()
        stamp = status.st_mtime_ns, status.st_size
        with suppress(OSError, msgspec.DecodeError):
            then, chosen = msgspec.json.decode(
                cache_file.read_bytes(), type=tuple[tuple[int, int], App]
            )
            if then == stamp:
                return chosen
        chosen = load(profile.config_file).app
    except (OSError, BadInput):  # the engine will say what is wrong with the file
        return App()
    with suppress(OSError):
        cache_file.write_bytes(msgspec.json.encode((stamp, chosen)))
    return chosen
